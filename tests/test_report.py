"""Tests for the text of write_report, on synthetic data with known properties."""

import html
import re

import numpy as np
import pandas as pd
import pytest
from helpers import (
    FixedLogisticModel,
    make_drifting_data,
    make_hospital_data,
    make_messy_data,
    make_multilevel_classifier,
    make_nash_classifier,
    make_numeric_data,
    make_repeated_visits,
)
from scipy.special import expit
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from nash_stacking import NashStackingClassifier, compare, validate, write_report
from nash_stacking.learners.linear import LinearLearner


@pytest.fixture
def render_sections(tmp_path):
    def render_report(result, X, y, **options):
        write_report(result, X, y, tmp_path / "report.html", **options)
        page = (tmp_path / "report.html").read_text(encoding="utf-8")
        anchors = re.findall(r'<section id="(\w+)"', page)
        assert set(re.findall(r'href="(.*?)"', page)) <= {f"#{anchor}" for anchor in anchors}
        assert "<script" not in page
        texts = [
            " ".join(html.unescape(re.sub(r"<.*?>", " ", section_html, flags=re.S)).split())
            for section_html in re.findall(r"<section.*?</section>", page, re.S)
        ]
        assert not re.search(r"\b(nan|inf|None)\b", " ".join(texts[:-2]))
        return dict(zip(anchors, texts))

    return render_report


def make_logistic_data(row_count, compute_log_odds):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(row_count, 2))
    return X, (rng.random(row_count) < expit(compute_log_odds(X))).astype(int)


@pytest.mark.parametrize(
    ("row_count", "model_params", "expected_phrase"),
    [
        (3000, (-1, [1, 0]), "can be taken at face value, for"),
        (3000, (-1, [2.5, 0]), "too extreme"),
        (3000, (-1, [0.4, 0]), "too close to the average"),
        (3000, (0, [1, 0]), "they are too high on the whole."),
        (3000, (-2, [1, 0]), "they are too low on the whole."),
        (80, (-1, [1, 0]), "too few to tell whether"),
        (3000, (-1, [0, 1]), "do not show that the model separates"),
        (3000, (-1, [1, 1]), "It does worse than a logistic regression that had only these rows"),
        (3000, (-1, [1, 0]), "cannot tell it from a logistic"),
    ],
)
def test_summary_text_matches_true_calibration_and_discrimination(
    row_count, model_params, expected_phrase, render_sections
):
    X, y = make_logistic_data(row_count, lambda X: X[:, 0] - 1)
    summary = render_sections(validate(FixedLogisticModel(*model_params), X, y), X, y)["summary"]
    assert expected_phrase in summary
    assert ("Too few events" in summary) == (row_count == 80)


def test_imbalanced_summary_reports_sensitivity_instead_of_accuracy(render_sections):
    X, y = make_logistic_data(3000, lambda X: X[:, 0] ** 2 / 2 - 3.8)
    result = compare({"tree": DecisionTreeClassifier(max_depth=3, min_samples_leaf=60)}, X, y, cv=5)
    sections = render_sections(result, X, y, left_out=17)
    predictions = result.out_of_fold()
    assert (
        f"finds {(predictions['outcome'] & predictions['prediction']).sum()} of the {y.sum()} cases"
        in sections["summary"]
    )
    assert "a risk of 50%" in sections["summary"]
    assert "ccuracy" not in sections["summary"]
    assert "rows read 3,017" in sections["cohort"]
    assert "It clearly leans on 0." in sections["variables"]


def test_summary_starts_with_drift_warning(render_sections):
    X, y = make_drifting_data()
    sections = render_sections(compare({"forest": RandomForestClassifier(20, min_samples_leaf=5)}, X, y, cv=3), X, y)
    assert sections["summary"].startswith("In short Later rows are predicted clearly worse")
    assert "later" in sections
    assert "As a check in time" in sections["methods"]


def test_methods_section_describes_study_configuration(render_sections):
    X, y, patient_ids = make_repeated_visits(60, 3)
    models = {
        "other": LogisticRegression(),
        "stack": make_nash_classifier([("lr", LinearLearner())], threshold="f1"),
        "levels": make_multilevel_classifier(),
    }
    result = compare(models, X, y, groups=patient_ids, cv=3, repeats=2, members=True)
    sections = render_sections(result, X, y)
    for phrase in (
        "3 folds, or parts, each held out in turn, 2 times over",
        "each group's rows kept together",
        "ridge logistic regression",
        "the group as the unit",
    ):
        assert phrase in sections["methods"]
    assert "boosted" not in sections["methods"]
    assert "inside each training fold" in sections["summary"]
    assert "stack: lr" in sections["appendix"]
    assert not any("stack: lr" in sections[name] for name in sections if name != "appendix")
    assert "14. Fairness not here" in sections["tripod"]
    assert "20c" not in sections["tripod"]
    assert "resampled for class imbalance by ADASYN" in render_sections(result, X, y, model="levels")["methods"]
    with pytest.raises(ValueError, match="model must be one of"):
        render_sections(result, X, y, model="stack: lr")
    with pytest.raises(ValueError, match="must have the 180 rows"):
        render_sections(result, X[:5], y[:5])


def test_validation_report_compares_populations(render_sections):
    X, y = make_hospital_data(400, class_count=3)
    model = NashStackingClassifier(random_state=0).fit(X[:200], y[:200])
    X = X[200:].assign(c=X["c"][200:] + 1)
    sections = render_sections(validate(model, X, y[200:], by="text"), X, y[200:])
    assert "above all in 'c'" in sections["summary"]
    assert "20c. Comparison with the development data How the" in sections["tripod"]
    assert "Each class against the rest" in sections["calibration"]
    assert "Decision curve" not in sections["decisions"]
    assert "Xylophonist" not in str(sections)
    assert "MRN" not in str(sections)


@pytest.mark.parametrize(
    "model", [SVC(), DummyClassifier(), DecisionTreeClassifier(), NashStackingClassifier()], ids=repr
)
@pytest.mark.parametrize("scenario", ["tiny", "parted", "lone", "many", "wide"])
def test_report_renders_for_degenerate_datasets(model, scenario, render_sections):
    X, y = {"tiny": make_messy_data(10), "many": make_numeric_data(150, class_count=25)}.get(
        scenario
    ) or make_numeric_data(40)
    X = {"parted": lambda: X + 50 * y[:, None], "wide": lambda: np.random.default_rng(0).normal(size=(40, 130))}.get(
        scenario, lambda: X
    )()
    y = np.arange(40) == 0 if scenario == "lone" else y
    sections = render_sections(compare({"it": model}, X, y, cv=2, by=pd.DataFrame(X).columns[0]), X, y)
    assert "Too few events" in sections["summary"]
    assert ("calibration" in sections) == hasattr(model, "predict_proba")
