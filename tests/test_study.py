"""Tests for compare and validate, against out-of-fold predictions and references from R, scikit-learn and pandas."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import (
    FixedLogisticModel,
    SpyClassifier,
    make_drifting_data,
    make_hospital_data,
    make_messy_data,
    make_multilevel_classifier,
    make_nash_classifier,
    make_numeric_data,
    make_repeated_visits,
)
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from nash_stacking import compare, load_dataset, load_model, save_model, validate
from nash_stacking.learners.forest import ExtraTreesLearner
from nash_stacking.learners.linear import LinearLearner
from nash_stacking.metrics.calibration import estimate_calibration_curve
from nash_stacking.metrics.classification import CLASSIFICATION_METRICS
from nash_stacking.metrics.intervals import PooledPredictions
from nash_stacking.metrics.registry import METRICS, compute_metric_with_interval
from nash_stacking.metrics.significance import estimate_difference


def compute_sklearn_metrics(predictions):
    y_true, y_pred = predictions["outcome"], predictions["prediction"]
    y_proba = predictions.filter(like="probability").to_numpy()
    is_binary = y_proba.shape[1] == 2
    average_params = {"average": "binary" if is_binary else "macro", "zero_division": np.nan}
    return {
        "auc": metrics.roc_auc_score(y_true, y_proba[:, 1] if is_binary else y_proba, multi_class="ovr"),
        "log_loss": metrics.log_loss(y_true, y_proba),
        "brier": metrics.brier_score_loss(y_true, y_proba),
        "accuracy": metrics.accuracy_score(y_true, y_pred),
        "sensitivity": metrics.recall_score(y_true, y_pred, **average_params),
        "precision": metrics.precision_score(y_true, y_pred, **average_params),
        "f1": metrics.f1_score(y_true, y_pred, **average_params),
        "g_measure": np.prod(metrics.recall_score(y_true, y_pred, average=None)) ** (1 / y_proba.shape[1]),
    }


@pytest.mark.parametrize("scenario", ["rare", "uneven", "repeated", "classes"])
def test_metrics_match_out_of_fold_predictions(scenario):
    X, y = make_numeric_data(602, class_count=3 if scenario == "classes" else 2)
    options = {"repeated": {"repeats": 3}, "uneven": {"groups": np.repeat([0, 1, 2], [435, 164, 3]), "cv": 3}}
    if scenario == "rare":
        y = (X[:, 0] + np.random.default_rng(0).normal(size=602) > 3.3).astype(int)
    result = compare({"nb": GaussianNB()}, X, y, **options.get(scenario, {}))
    expected = compute_sklearn_metrics(result.out_of_fold())
    assert result.metrics()["value"][list(expected)].to_dict() == pytest.approx(expected)
    assert result.summary(also=list(expected), digits=9).iloc[0][list(expected)].to_dict() == pytest.approx(expected)
    assert scenario != "rare" or result.scores["precision"].isna().any()


def test_auc_and_calibration_match_r_packages():
    """The expected values are from pROC 1.19.1 (roc, var, ci.auc, roc.test) and rms 8.1.1 (val.prob, lrm on rcs)."""
    X, y = load_dataset("pima")
    result = validate(FixedLogisticModel(-7, [0, 0.04, 0, 0, 0, 0.05, 0, 0]), X, y)
    other_pooled = validate(FixedLogisticModel(-2, [0, 0, 0, 0, 0, 0, 0, 0.04]), X, y).get_pooled_predictions()
    pooled = result.get_pooled_predictions()
    auc = METRICS["auc"](pooled)
    assert (auc.value, pooled.compute_variance(auc.influence)) == pytest.approx((0.8074589552, 0.0002665291), rel=0.005)
    assert np.allclose(result.metrics().loc["auc"], [0.8074590, 0.7754611, 0.8394568], atol=0.004)
    auc_difference = estimate_difference("auc", pooled, other_pooled)
    assert np.allclose(auc_difference[1:3], [0.0730994, 0.1679379], atol=2e-4)
    assert 5e-7 < auc_difference.p_value < 1e-6
    assert result.metrics().loc["brier", "value"] == pytest.approx(0.1669339369)
    assert result.calibration().loc["slope", "value"] == pytest.approx(0.9496187355, abs=1e-6)
    curve = estimate_calibration_curve(pooled)
    interpolated = np.interp([0.1, 0.3, 0.5, 0.8], curve.index, curve["observed"])
    assert np.allclose(interpolated, [0.0983600, 0.2341344, 0.4531343, 0.7457044], atol=1e-3)


def test_net_benefit_matches_dcurves():
    """The expected values are those of dca in dcurves 1.1.7: the model, treat all, and treat none."""
    X, y = load_dataset("pima")
    result = validate(FixedLogisticModel(-7, [0, 0.04, 0, 0, 0, 0.05, 0, 0]), X, y)
    expected = [
        [0.3131853070, 0.3146929825, 0],
        [0.2314453125, 0.1861979167, 0],
        [0.1145833333, -0.3020833333, 0],
        [0.0273437500, -2.2552083333, 0],
    ]
    assert np.allclose(result.net_benefit(["model"], at=[0.05, 0.2, 0.5, 0.8]), expected, rtol=0, atol=1e-9)


@given(st.integers(2, 40), st.integers(2, 4), st.integers(1, 3), st.sampled_from([0, 1, 50]), st.integers(0, 999))
def test_confidence_interval_contains_estimate_and_has_positive_width(
    row_count, class_count, cluster_size, signal_strength, seed
):
    rng = np.random.default_rng(seed)
    y = rng.integers(class_count, size=row_count)
    y_proba = rng.dirichlet(np.ones(class_count), row_count) + signal_strength * np.eye(class_count)[y]
    y_proba /= y_proba.sum(axis=1, keepdims=True)
    pooled = PooledPredictions(
        y,
        y_proba,
        y_proba.argmax(axis=1),
        np.arange(row_count),
        np.arange(row_count) // cluster_size,
        1 if class_count == 2 else None,
    )
    for metric in CLASSIFICATION_METRICS:
        value, low, high = compute_metric_with_interval(metric, pooled)
        assert np.isnan(value) or (0 <= low <= value + 1e-12 and value <= high and high > low)


def test_duplicated_rows_do_not_narrow_intervals():
    X, y, _ = make_repeated_visits(300, 1)
    model = FixedLogisticModel(-1, [1, 0, 0])
    original_result = validate(model, X, y)
    duplicated_result = validate(model, X.repeat(5, axis=0), y.repeat(5), groups=np.arange(300).repeat(5))
    assert np.allclose(original_result.metrics(), duplicated_result.metrics(), atol=0.01)
    assert np.allclose(original_result.calibration(), duplicated_result.calibration(), atol=0.02)


def test_interval_width_is_stable_across_seeds_and_repeats():
    X, y = load_dataset("cleveland")
    configurations = [{"random_state": seed} for seed in range(4)] + [{"repeats": 3}]
    tables = [compare({"lr": LinearLearner()}, X, y, cv=5, **options).metrics() for options in configurations]
    widths = np.array([table["ci_high"] - table["ci_low"] for table in tables])
    assert (widths.max(axis=0) < 1.3 * widths.min(axis=0)).all()


def test_identical_fold_scores_do_not_give_zero_variance():
    y = np.arange(20) % 2
    X = y[:, None] + np.linspace(0, 0.1, 20)[:, None]
    result = compare(
        {"perfect": GaussianNB(), "same": GaussianNB(), "coin": SpyClassifier()}, X, y, cv=5, metric="accuracy"
    )
    assert result.intervals().loc["perfect", "ci_low"] < 0.85
    assert result.p_values()["same"] == 1
    assert 1e-4 < result.p_values()["coin"] < 0.05


def test_p_values_control_familywise_error_rate():
    models = {str(column): FixedLogisticModel(0, np.eye(9)[column]) for column in range(9)}
    false_positive_count = 0
    for seed in range(30):
        rng = np.random.default_rng(seed)
        y = np.arange(100) % 2
        X = rng.normal(size=(100, 9)) + y[:, None] - 0.5
        false_positive_count += compare(models, X, y, cv=[(np.arange(10), np.arange(10, 100))]).p_values().min() < 0.05
    assert false_positive_count <= 3


def test_baselines_are_cross_validated_and_excluded_from_ranking():
    X, y = make_numeric_data()
    result = compare({"nb": GaussianNB()}, X, y, cv=4)
    folds = StratifiedKFold(4, shuffle=True, random_state=0)
    y_proba = cross_val_predict(
        make_pipeline(StandardScaler(), LogisticRegression()), X, y, cv=folds, method="predict_proba"
    )
    table = result.baselines()
    assert table.loc[("logistic regression", "log_loss"), "baseline"] == pytest.approx(metrics.log_loss(y, y_proba))
    assert table.loc[("prevalence", "log_loss"), "baseline"] == pytest.approx(np.log(2))
    assert np.allclose(table["model"] - table["baseline"], table["difference"])
    assert list(result.summary().index) == ["nb"] == list(result.scores["model"].unique())


def test_threshold_is_tuned_on_training_fold_only():
    X, y = make_numeric_data()
    folds = list(StratifiedKFold(3).split(X, y))
    result = compare({"stack": make_nash_classifier(threshold="f1")}, X, y, cv=folds)
    assert [fold_predictions.threshold for fold_predictions in result.predictions] == [
        make_nash_classifier(threshold="f1").fit(X[train], y[train]).threshold_ for train, _ in folds
    ]


def test_out_of_fold_preserves_index_and_identifier_columns():
    X, y = make_hospital_data(120)
    result = compare({"lr": LinearLearner()}, X.rename_axis("visit"), y, cv=3)
    predictions = pickle.loads(pickle.dumps(result)).out_of_fold()
    assert predictions.index.equals(X.index)
    assert predictions.index.name == "visit"
    assert predictions["record"].equals(X["record"])
    assert (predictions["outcome"] == y).all()


@pytest.mark.parametrize("by", ["text", ["text"], "series", "array", "index"])
def test_subgroups_match_pandas_groupby(by):
    X, y = make_messy_data(300)
    text = X["text"].fillna("(missing)")
    X = X.set_index("text", append=True) if by == "index" else X
    by = {"series": X.get("text"), "array": np.asarray(X.get("text")), "index": "text"}.get(str(by), by)
    result = compare({"nb": GaussianNB()}, X, y.to_numpy(), cv=3, by=by)
    table = result.subgroups().droplevel("column")
    for level, subgroup in result.out_of_fold().groupby(text.to_numpy()):
        is_positive = subgroup["outcome"] == "ill"
        expected = [
            len(subgroup),
            is_positive.sum(),
            metrics.roc_auc_score(is_positive, subgroup["probability_ill"]),
            is_positive.sum() / subgroup["probability_ill"].sum(),
        ]
        assert np.allclose(table.loc[level, ["rows", "events", "auc", "observed/expected"]], expected)
    with pytest.raises(ValueError, match="by must name a column .* got 'sex'"):
        compare({"nb": GaussianNB()}, X, y.to_numpy(), by="sex")


def test_cohort_table_matches_pandas():
    X, y = make_messy_data(301)
    table = compare({"nb": GaussianNB()}, X, y, cv=2).cohort()["outcome ill"]
    X_positive = X[y == "ill"]
    assert table["b", "median (quartiles)"] == "{1:.3g} ({0:.3g} to {2:.3g})".format(
        *np.nanquantile(X_positive["b"], [0.25, 0.5, 0.75], method="inverted_cdf")
    )
    assert table["b", "(missing)"] == f"{X_positive['b'].isna().sum()} ({X_positive['b'].isna().mean():.0%})"
    assert (
        table["text", "red"]
        == f"{(X_positive['text'] == 'red').sum()} ({(X_positive['text'].dropna() == 'red').mean():.0%})"
    )


FOREST_MODELS = {"forest": RandomForestClassifier(20, min_samples_leaf=5)}


@pytest.mark.parametrize("date_source", ["column", "text", "index", "named"])
def test_temporal_drift_is_detected_and_reported_first(date_source, caplog):
    X, y = make_drifting_data()
    X_day_offsets = X.assign(seen=(X["seen"] - X["seen"].min()).dt.days)
    X = {
        "column": X,
        "text": X.astype({"seen": str}),
        "index": X_day_offsets.set_axis(pd.DatetimeIndex(X["seen"].to_numpy())),
        "named": X_day_offsets,
    }[date_source]
    result = compare(FOREST_MODELS, X, y, cv=3, date="seen" if date_source == "named" else None)
    assert result.summary()["auc"].item() > 0.75
    assert result.later.summary()["auc"].item() < 0.65
    assert str(result).startswith("Later rows are predicted clearly worse")
    assert "clearly worse" in caplog.text


def test_temporal_validation_without_drift_or_usable_date():
    X, y = make_drifting_data(strength=0)
    assert "not predicted clearly worse" in str(compare(FOREST_MODELS, X, y, cv=3))
    assert compare(FOREST_MODELS, X, y, cv=2, date=False).later is None
    assert compare(FOREST_MODELS, X.rename(columns={"seen": "date_of_birth"}), y, cv=2).later is None
    assert "Skipped temporal validation" in str(compare(FOREST_MODELS, X.assign(seen=X["seen"][0]), y, cv=2))


def test_temporal_split_separates_dates_and_groups(spy):
    patient_ids = np.arange(100).repeat(4)
    day = np.random.default_rng(0).integers(30, size=400)
    X = np.column_stack([day, patient_ids]).astype(float)
    compare({"spy": spy}, X, np.arange(400) % 2, groups=patient_ids, cv=2, date=0)
    X_train, X_test, _ = SpyClassifier.log[-1]
    assert X_train[:, 0].max() < X_test[:, 0].min()
    assert not np.isin(X_test[:, 1], X_train[:, 1]).any()
    assert len(X_train) > 150
    assert len(X_test) > 25


@pytest.mark.parametrize(
    "make_model",
    [
        make_nash_classifier,
        make_multilevel_classifier,
        lambda: make_nash_classifier([("lr", LinearLearner())], threshold=0.2),
        LinearLearner,
    ],
)
def test_validate_does_not_refit_model(make_model):
    X, y = make_messy_data(300)
    model = make_model().fit(X[:150], y[:150])
    expected_proba = model.predict_proba(X[150:])
    predictions = validate(model, X[150:].iloc[:, ::-1], y[150:].str.upper()).out_of_fold()
    assert np.allclose(predictions.filter(like="probability"), expected_proba)
    assert (model.predict_proba(X[150:]) == expected_proba).all()
    assert (predictions["prediction"] == model.predict(X[150:])).all()
    assert predictions.index.equals(X.index[150:])


def test_validate_rejects_training_rows_unknown_labels_and_unfitted_model(caplog):
    X, y = make_numeric_data()
    model = make_nash_classifier().fit(X[:80], y[:80])
    with pytest.raises(ValueError, match="fitted on 10 of these 50 rows"):
        validate(model, X[70:], y[70:])
    with pytest.raises(ValueError, match="unknown labels: 2"):
        validate(model, X[80:], y[80:] + 1)
    with pytest.raises(NotFittedError, match="use compare"):
        validate(make_nash_classifier(), X, y)
    assert "use validate" in str(compare({"old": model}, X, y, cv=2))
    assert "use validate" in caplog.text
    assert "use validate" not in str(compare({"new": make_nash_classifier()}, X, y, cv=2))


def test_loaded_model_reports_population_shift(tmp_path):
    X, y = make_messy_data(600)
    X_development, X_validation = (
        X[:300],
        X[300:].assign(a=X["a"][300:] + 1, text=X["text"][300:].replace("red", "mauve")),
    )
    save_model(make_nash_classifier([("lr", LinearLearner())]).fit(X_development, y[:300]), tmp_path / "risk.nash")
    result = validate(load_model(tmp_path / "risk.nash"), X_validation, y[300:])
    table = result.population()
    expected = (X_validation["a"].mean() - X_development["a"].mean()) / np.sqrt(
        (X_validation["a"].var() + X_development["a"].var()) / 2
    )
    assert table.loc[("a", "median (quartiles)"), "difference"] == pytest.approx(expected)
    assert table.loc[("text", "(other)"), "validation"].startswith(f"{(X_validation['text'] == 'mauve').sum()} (")
    assert table.loc[("text", "(missing)"), "development"].startswith(f"{X_development['text'].isna().sum()} (")
    assert "'text' is unknown" in str(result)


def test_validate_detects_identifier_repeated_only_in_new_rows():
    X, y, _ = make_repeated_visits(100, 1)
    model = make_nash_classifier().fit(pd.DataFrame(X, columns=list("abc")).assign(patient_id=np.arange(100)), y)
    X, y, patient_ids = make_repeated_visits(50, 4, seed=1)
    assert (
        validate(model, pd.DataFrame(X, columns=list("abc")).assign(patient_id=500 + patient_ids), y)
        .get_pooled_predictions()
        .count_clusters()
        == 50
    )


def test_few_large_groups_are_not_used_as_variance_clusters():
    X, y = make_drifting_data(4000, strength=0)
    result = compare({"nb": GaussianNB()}, X, y, groups=np.arange(4000) % 4, cv=4)
    assert "Too few events" not in str(result)
    assert "only 4 groups" in str(result)
    assert result.later is None
    assert "the test set needs at least 3 groups" in str(result)
    assert result.calibration().loc["observed/expected", "ci_high"] < 1.15
    assert result.metrics().loc["log_loss", "ci_high"] < 1.25 * result.metrics().loc["log_loss", "value"]


def test_inferred_pos_label_matches_in_compare_and_validate():
    X, y = make_numeric_data(300)
    labels = np.where(X[:, 0] > 2, "A", "B")
    model = make_nash_classifier().fit(X[:150], labels[:150])
    validation_indices = np.flatnonzero((X[:, 0] > 1.7) & (np.arange(300) >= 150))  # A is the majority class here.
    for result in (
        compare({"stack": make_nash_classifier()}, X[:150], labels[:150], cv=2),
        validate(model, X[validation_indices], labels[validation_indices]),
    ):
        assert result.pos_label == "A"
        assert "positive class is ambiguous" in str(result.study.warnings[0])


def test_threshold_is_reported_for_pos_label():
    X, y = make_messy_data(300)
    result = validate(make_nash_classifier(threshold=0.2).fit(X[:150], y[:150]), X[150:], y[150:], pos_label="well")
    sensitivity = result.thresholds(at=[0.8])["sensitivity"].item()
    assert "At a threshold of 80%" in str(result)
    assert sensitivity == result.metrics().loc["sensitivity", "value"]


def test_loaded_model_warns_of_possible_training_overlap(tmp_path):
    X, y = make_numeric_data(300)
    save_model(make_nash_classifier([("rf", ExtraTreesLearner())]).fit(X, y), tmp_path / "risk.nash")
    result_text = str(validate(load_model(tmp_path / "risk.nash"), X[:200], y[:200]))
    assert "cannot tell whether" in result_text
    assert "Check whether X shares patients with the training data." in result_text


@pytest.mark.parametrize("model", [make_nash_classifier(), GaussianNB()])
def test_validate_accepts_subgroup_column_absent_from_training(model):
    X, y = make_numeric_data()
    X = pd.DataFrame(X, columns=list("abcd"))
    result = validate(model.fit(X[:60], y[:60]), X[60:].assign(site=["north", "south"] * 30), y[60:], by="site")
    assert result.subgroups()["rows"].tolist() == [30, 30]
    with pytest.raises(ValueError, match="at least two distinct values, got only '0'"):
        validate(model, X[60:], 0 * y[60:])
