"""Tests for target validation and pos_label inference."""

import numpy as np
import pandas as pd
import pytest
from helpers import make_multilevel_classifier, make_nash_classifier, make_numeric_data
from sklearn.naive_bayes import GaussianNB

from nash_stacking import compare


@pytest.mark.parametrize(
    ("negative_label", "positive_label"),
    [
        ("alive", "dead"),
        ("0_no", "1_yes"),
        ("2 = No", "1 = Yes"),
        ("1_alive", "0_dead"),
        ("Survived", "Died"),
        ("survivor", "non-survivor"),
        ("healthy", "unhealthy"),
        ("notckd", "ckd"),
        ("no-recurrence-events", "recurrence-events"),
        ("disease-free", "relapse"),
        ("tested_negative", "tested_positive"),
        ("Control", "AD"),
        ("normal", "abnormal"),
        ("B", "M"),
        ("Recovery", "No recovery"),
        ("Responder", "Non-responder"),
        ("Improved", "Not improved"),
        ("2=non", "1=oui"),
        ("controlled", "uncontrolled"),
        ("low risk", "high risk"),
        ("NoStroke", "Stroke"),
    ],
)
@pytest.mark.parametrize("positive_fraction", [0.3, 0.7])
def test_pos_label_is_inferred_from_label_text(negative_label, positive_label, positive_fraction):
    X, _ = make_numeric_data(40)
    y = np.where(np.arange(40) < 40 * positive_fraction, positive_label, negative_label)
    result = compare({"nb": GaussianNB()}, X, y, cv=2)
    assert result.pos_label == positive_label
    assert "ambiguous" not in str(result)


@pytest.mark.parametrize("make_estimator", [make_nash_classifier, make_multilevel_classifier])
@pytest.mark.parametrize("threshold", ["sensitivity", "f1", 0.2])
def test_ambiguous_pos_label_raises(make_estimator, threshold):
    X, y = make_numeric_data()
    labels = np.array(["left", "right"])[y]
    with pytest.raises(ValueError, match="pos_label='left' or pos_label='right'"):
        make_estimator(threshold=threshold).fit(X, labels)
    assert make_estimator(threshold=threshold, pos_label="right").fit(X, labels).pos_index_ == 1


@pytest.mark.parametrize(
    "label_pair",
    [
        ("1_stroke", "2_fit"),
        ("intact", "mild impairment"),
        ("Died without transplant", "Transplanted"),
        ("Non-Hodgkin lymphoma", "Reactive"),
        ("low", "preserved"),
        ("responsive", "unresponsive"),
    ],
)
def test_weak_polarity_labels_require_pos_label(label_pair):
    with pytest.raises(ValueError, match="pos_label"):
        make_nash_classifier(threshold="f1").fit(make_numeric_data()[0], np.resize(label_pair, 120))


def test_compare_reports_inferred_pos_label_and_propagates_explicit_one():
    X, y = make_numeric_data()
    labels = np.array(["left", "right"])[y]
    assert "ambiguous" in str(compare({"nash": make_nash_classifier(threshold="g_mean")}, X, labels, cv=2))
    threshold_params = {"threshold": "sensitivity", "min_sensitivity": 0.99}
    compare_label_result = compare(
        {"nash": make_nash_classifier(**threshold_params)}, X, labels, cv=2, pos_label="left"
    )
    estimator_label_result = compare(
        {"nash": make_nash_classifier(**threshold_params, pos_label="left")}, X, labels, cv=2
    )
    assert compare_label_result.pos_label == estimator_label_result.pos_label == "left"
    assert compare_label_result.scores["sensitivity"].equals(estimator_label_result.scores["sensitivity"])
    assert estimator_label_result.scores["sensitivity"].mean() > 0.9


@pytest.mark.parametrize(("row_count", "low", "high"), [(300, 100, 260), (3000, 18, 90), (60, 0, 50)])
def test_continuous_integer_target_raises(row_count, low, high):
    with pytest.raises(ValueError, match="continuous"):
        make_nash_classifier().fit(
            make_numeric_data(row_count)[0], np.random.default_rng(0).integers(low, high, row_count)
        )


@pytest.mark.parametrize("labels", [np.arange(260) % 26, pd.Series(np.arange(260) % 60 * 7, dtype="category")])
def test_high_cardinality_class_target_is_accepted(labels):
    model = make_nash_classifier([("nb", GaussianNB())], cv=2).fit(make_numeric_data(260)[0], labels)
    assert set(model.classes_) == set(labels)


def test_label_case_and_whitespace_variants_are_merged():
    X, y = make_numeric_data()
    labels = np.array(["ckd", "notckd"], dtype=object)[y]
    labels[np.flatnonzero(y == 0)[:2]] = ["ckd\t", "CKD"]
    assert make_nash_classifier().fit(X, labels).classes_.tolist() == ["ckd", "notckd"]
