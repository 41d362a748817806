"""Tests for regression in compare, validate, explain, the plots, the report, model files and the CLI."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from helpers import make_hospital_stays, make_nash_regressor, make_regression_data, make_regression_visits
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import linregress
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import mean_absolute_error, r2_score, root_mean_squared_error
from sklearn.neighbors import KNeighborsRegressor

import nash_stacking
from nash_stacking import (
    NashStackingRegressor,
    compare,
    explain,
    importance,
    load_model,
    read_table,
    save_model,
    validate,
    write_predictions,
    write_report,
)
from nash_stacking.cli import main
from nash_stacking.learners.linear import LinearLearner
from nash_stacking.metrics.intervals import PooledPredictions
from nash_stacking.metrics.registry import METRICS, compute_metric_with_interval

pytestmark = pytest.mark.filterwarnings("ignore::nash_stacking.NewValueWarning")
REFERENCE_METRICS = {"rmse": root_mean_squared_error, "mae": mean_absolute_error, "r2": r2_score}


def make_pooled_predictions(y, y_pred, cluster_size=1):
    row_indices = np.arange(len(y))
    return PooledPredictions(y, y_pred[:, None], y_pred, row_indices, row_indices // cluster_size, None)


@pytest.fixture(scope="module")
def regression_study():
    X, y = make_hospital_stays()
    return (
        X,
        y,
        compare(
            {"nash": make_nash_regressor(), "line": LinearRegression()}, X, y, cv=3, repeats=2, members=True, by="text"
        ),
    )


def test_metrics_match_out_of_fold_predictions(regression_study):
    _, y, result = regression_study
    for model_name in result.models:
        predictions = result.out_of_fold(model_name)
        assert np.array_equal(predictions["outcome"], y.iloc[predictions["position"]])
        expected = [
            metric_function(predictions["outcome"], predictions["prediction"])
            for metric_function in REFERENCE_METRICS.values()
        ]
        assert np.allclose(result.metrics(model_name)["value"], expected)
    predictions = result.out_of_fold()
    expected_calibration = [
        (predictions["prediction"] - predictions["outcome"]).mean(),
        linregress(predictions["prediction"], predictions["outcome"]).slope,
    ]
    assert np.allclose(result.calibration()["value"], expected_calibration)
    assert (
        result.coverage()["value"]
        == predictions["outcome"].between(predictions["low_90"], predictions["high_90"]).mean()
    )
    assert result.summary()["rmse"].is_monotonic_increasing
    assert result.summary("r2")["r2"].is_monotonic_decreasing
    assert result.baselines().loc[("mean", "rmse"), "baseline"] == pytest.approx(y.std(), rel=0.02)


@given(st.integers(3, 60), st.integers(1, 3), st.sampled_from([1e-30, 1.0, 1e30]), st.integers(0, 999))
def test_confidence_interval_contains_estimate_and_is_scale_equivariant(row_count, cluster_size, scale, seed):
    y, y_pred = np.random.default_rng(seed).normal(size=(2, row_count))
    for metric in REFERENCE_METRICS:
        value, low, high = compute_metric_with_interval(
            metric, make_pooled_predictions(scale * y, scale * y_pred, cluster_size)
        )
        unscaled_interval = compute_metric_with_interval(metric, make_pooled_predictions(y, y_pred, cluster_size))
        assert low <= value < high or (metric == "r2" and low < value <= high)
        assert np.allclose(np.array([value, low, high]) / (1 if metric == "r2" else scale), unscaled_interval)


@pytest.mark.parametrize("metric", REFERENCE_METRICS)
def test_influence_matches_leave_one_out_difference(metric):
    rng = np.random.default_rng(0)
    y = rng.normal(size=2000)
    y_pred = 0.7 * y + 0.5 * rng.normal(size=2000)
    estimate = METRICS[metric](make_pooled_predictions(y, y_pred))
    leave_one_out_scores = [
        REFERENCE_METRICS[metric](np.delete(y, row_index), np.delete(y_pred, row_index)) for row_index in range(20)
    ]
    assert np.allclose(estimate.value - np.array(leave_one_out_scores), estimate.influence[:20], rtol=0.02, atol=1e-7)


def test_r2_lower_bound_is_positive_for_skewed_target():
    lower_bounds = []
    for seed in range(40):
        signal, noise = np.random.default_rng(seed).normal(size=(2, 1000))
        lower_bounds.append(
            compute_metric_with_interval(
                "r2", make_pooled_predictions(np.exp(0.6 * signal + 0.5 * noise), 1.13 * np.exp(0.6 * signal))
            )[1]
        )
    assert np.quantile(lower_bounds, 0.1) > 0.2


def test_summary_does_not_round_small_scale_to_zero():
    X, y = make_regression_data()
    result = compare({"line": LinearRegression()}, X, y * 1e-9, cv=3)
    assert result.summary()["rmse"].item() == pytest.approx(result.metrics().loc["rmse", "value"], rel=1e-2)
    assert "e-09" in repr(result).split("\n\n")[1] + result._repr_html_()


def test_compare_respects_groups_and_reports_target_leakage():
    X, y, patient_ids = make_regression_visits(100, 4, signal=0)
    assert compare({"near": KNeighborsRegressor(2)}, X, y, cv=5, groups=patient_ids).metrics().loc["r2", "value"] < 0
    table = pd.DataFrame(X, columns=list("abc")).assign(bill=np.exp(y))
    (leakage_message,) = [
        message for message in compare({"line": LinearRegression()}, table, y, cv=3).notes if "leak" in message
    ]
    assert "'bill' (rank correlation 1.000)" in leakage_message
    assert "'a'" not in leakage_message


def test_temporal_validation_detects_target_drift():
    rng = np.random.default_rng(0)
    day = rng.integers(1500, size=600)
    X = pd.DataFrame({"seen": pd.Timestamp("2019-01-01") + pd.to_timedelta(day, "D"), "age": rng.normal(size=600)})
    noise = rng.normal(size=600)
    drift_result, stationary_result = (
        compare({"near": KNeighborsRegressor(20)}, X, y, cv=3) for y in (day / 200 + noise, noise)
    )
    assert drift_result.notes[0].startswith("Later rows are predicted clearly worse")
    assert any(message.startswith("Later rows are not") for message in stationary_result.notes)


@pytest.mark.parametrize(
    ("operation", "message"),
    [
        (
            lambda X, y, result: compare({"a": LinearRegression(), "b": LogisticRegression()}, X, y),
            "must be a regressor",
        ),
        (lambda X, y, result: compare({"a": LinearRegression()}, X, y, metric="auc"), "must be one of .'rmse'"),
        (lambda X, y, result: compare({"a": LinearRegression()}, X, y, pos_label=1), "pos_label must be None"),
        (lambda X, y, result: result.thresholds(), "two classes"),
        (lambda X, y, result: result.net_benefit(), "two classes"),
        (lambda X, y, result: result.coverage("line"), "must be a NashStackingRegressor"),
        (lambda X, y, result: nash_stacking.plot_roc(result), "plot_predictions"),
        (lambda X, y, result: nash_stacking.plot_calibration(result), "plot_predictions"),
        (lambda X, y, result: nash_stacking.plot_confusion(result), "plot_predictions"),
        (lambda X, y, result: explain(make_nash_regressor().fit(X, y), X[:1], label=1), "label must be None .* 1"),
    ],
)
def test_classification_only_operations_raise_for_regression(operation, message, regression_study):
    with pytest.raises(ValueError, match=message):
        operation(*regression_study)
    plt.close("all")


def test_validate_detects_target_shift_and_rejects_training_rows():
    X, y = make_regression_data(900)
    model = make_nash_regressor([("lr", LinearLearner("regression"))]).fit(X[:400], y[:400])
    result = validate(model, X[400:], y[400:] + 3)
    assert result.metrics().loc["rmse", "value"] == pytest.approx(
        root_mean_squared_error(y[400:] + 3, model.predict(X[400:]))
    )
    assert result.calibration().loc["bias", "ci_low"] < -3 < result.calibration().loc["bias", "ci_high"]
    assert result.population()["difference"].abs().idxmax()[0] == "outcome"
    assert np.allclose(result.out_of_fold("baseline: mean")["prediction"], y[:400].mean())
    assert any("cannot be relied on" in message for message in result.notes)
    with pytest.raises(ValueError, match="fitted on 100 of these"):
        validate(model, X[300:], y[300:])
    with pytest.raises(ValueError, match="missing-value sentinel"):
        validate(model, X[400:], np.append(y[401:], -999))
    assert validate(LinearRegression().fit(X[:400], y[:400]), X[400:], y[400:]).metrics().loc["r2", "ci_low"] > 0.6


def test_absolute_error_payoff_defaults_to_mae_metric():
    X, y = make_regression_data()
    model = make_nash_regressor(payoff="absolute_error")
    assert compare({"line": LinearRegression(), "median": model}, X, y, cv=2).metric == "mae"
    assert validate(model.fit(X[:60], y[:60]), X[60:], y[60:]).metric == "mae"


def test_linear_model_attributions_equal_linear_terms():
    X, y = make_regression_data()
    model = make_nash_regressor([("line", LinearRegression())]).fit(X, y)
    attributions = explain(model, X[:5], background=X[5:9])
    linear_terms = model.sharpness_ * model.named_estimators_["line"].coef_ * (X[:5] - X[5:9].mean(axis=0))
    assert np.allclose(attributions, linear_terms)
    assert np.allclose(attributions.sum(axis=1) + attributions.attrs["baseline"], model.predict(X[:5]))


def test_importance_matches_scikit_learn_r2_decrease():
    X, y = make_regression_data(900)
    model = make_nash_regressor().fit(X[:300], y[:300])
    expected = permutation_importance(model, X[300:], y[300:], n_repeats=20, random_state=0).importances_mean
    assert np.allclose(importance(model, X[300:], y[300:])["importance"].sort_index(), expected, rtol=0.06, atol=0.01)
    assert importance(model, X[:300], y[:300]).index[0] == 0  # Training rows, so clones are cross-validated.


def test_regression_plots_show_predictions(regression_study):
    X, y, result = regression_study
    pooled = result.get_pooled_predictions()
    for plot_name, y_values in [("plot_predictions", pooled.y), ("plot_residuals", pooled.y - pooled.y_pred)]:
        points = getattr(nash_stacking, plot_name)(result).collections[0].get_offsets()
        assert np.allclose(np.sort(points, axis=0), np.sort(np.column_stack([pooled.y_pred, y_values]), axis=0))
    model = make_nash_regressor().fit(X, y)
    assert nash_stacking.plot_effect(model, X, "a").get_ylabel() == "mean predicted stay"
    assert nash_stacking.plot_reasons(model, X.iloc[0]).get_title().endswith(f"to {model.predict(X[:1])[0]:.2f}")
    assert nash_stacking.plot_weights(model).get_xlabel() == "weight"
    plt.close("all")


def test_regression_report_omits_classification_terms(regression_study, tmp_path):
    X, y, result = regression_study
    write_report(result, X, y, tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    text = " ".join(fragment.split('src="data:')[0] for fragment in page.split("</style>")[1].split("<figcaption>"))
    assert f"its R² is {result.metrics().loc['r2', 'value']:.3f}" in text
    assert page.count("<img") == 3
    assert all(phrase in text for phrase in ("MAE", "the mean alone", "linear regression", "Subgroups", "Later rows"))
    assert not [term for term in ("AUC", "risk", "logistic", "sensitivity", "prevalence", "class imb") if term in text]


@pytest.mark.parametrize(("effort", "payoff"), [("normal", "absolute_error"), ("high", "squared_error")])
def test_loaded_regressor_matches_fitted_regressor(effort, payoff, tmp_path):
    X, y = make_hospital_stays()
    model = NashStackingRegressor(effort=effort, payoff=payoff, cv=2, random_state=0).fit(X, y)
    save_model(model, tmp_path / "stay.nash")
    loaded_model = load_model(tmp_path / "stay.nash")
    X_new, y_new = make_hospital_stays(5000, seed=1)  # Enough rows to use the compiled tree traversal.
    for X_batch in (X_new, X_new[:3]):
        assert np.allclose(
            loaded_model.predict_interval(X_batch, 0.8), model.predict_interval(X_batch, 0.8), rtol=0, atol=1e-9
        )
        assert np.allclose(
            *(list(estimator.member_predictions(X_batch).values()) for estimator in (loaded_model, model)),
            rtol=0,
            atol=1e-9,
        )
    pd.testing.assert_frame_equal(loaded_model.summary(), model.summary())
    assert loaded_model.describe_model() == model.describe_model()
    assert loaded_model.get_params(deep=False) == model.get_params(deep=False)
    pd.testing.assert_frame_equal(
        *(validate(estimator, X_new[:200], y_new[:200]).population()[:3] for estimator in (loaded_model, model))
    )
    save_model(loaded_model, tmp_path / "again.nash")
    assert (tmp_path / "again.nash").read_bytes() == (tmp_path / "stay.nash").read_bytes()


def test_write_predictions_omits_intervals_for_small_training_set(tmp_path, caplog):
    X, y = make_regression_data(12)
    write_predictions(make_nash_regressor().fit(X, y), X, tmp_path / "p.csv")
    assert pd.read_csv(tmp_path / "p.csv").columns.tolist() == ["row", "prediction"]
    assert "coverage must be at most 0.846" in caplog.text


@pytest.fixture
def study_table(tmp_path, monkeypatch):
    X, y = make_hospital_stays(260)
    table = X[["a", "b", "text"]].round(3).assign(stay=y.round(2))
    table[:200].to_csv(tmp_path / "train.csv", index=False)
    table[200:].to_csv(tmp_path / "new.csv", index=False, sep=";", decimal=",")
    monkeypatch.chdir(tmp_path)
    return table


def test_cli_runs_regression_workflow(study_table, capsys, caplog):
    assert main("evaluate train.csv --folds 2 --by text --report a.html --predictions held.csv".split()) == 0
    assert "Inferred regression for target 'stay'" in caplog.text
    assert "rmse" in capsys.readouterr().out
    assert np.array_equal(pd.read_csv("held.csv")["outcome"], study_table["stay"][:200])
    assert main("fit train.csv --payoff absolute_error --output stay.nash".split()) == 0
    assert main("predict stay.nash new.csv --coverage 0.8 --reasons 1 --output p.csv".split()) == 0
    model = NashStackingRegressor(payoff="absolute_error", random_state=0).fit(*read_table("train.csv"))
    output_table = pd.read_csv("p.csv")
    assert np.allclose(output_table[["low_80", "high_80"]], model.predict_interval(study_table.iloc[200:, :3], 0.8))
    assert output_table["reason_1"].str.contains("the predicted stay by").all()
    assert main("validate stay.nash new.csv --report b.html --predictions v.csv".split()) == 0
    assert np.allclose(
        pd.read_csv("v.csv")[["outcome", "prediction"]].T, [study_table["stay"][200:], output_table["prediction"]]
    )
    assert main("predict stay.nash new.csv --threshold 0.2 --output q.csv".split()) == 1
    assert "--threshold applies only to classification" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("target_name", "target_values", "flags", "expected_message"),
    [
        ("y", ["ill", "well"], [], "Inferred classification"),
        ("y", [0, 1, 2, 3, 4], [], "Inferred classification"),
        ("days", [0, 1], [], "Inferred classification"),
        ("y", np.arange(200) / 7, [], "Inferred regression"),
        ("y", [f"{value} days" for value in range(100)], [], "Inferred regression"),
        ("y", [f"${value * 900:,}.50" for value in range(100)], [], "Inferred regression"),
        ("y", ["<0.5", *np.arange(1, 60) / 2], [], "such as '<0.5' are replaced by their bound"),
        ("y", range(15), [], "--task classification or --task regression"),
        ("y", range(3, 9), [], "--task classification or --task regression"),
        ("Length of stay", range(1, 10), [], "--task classification or --task regression"),
        ("DRG code", [*range(101, 400, 8), *[470] * 161], [], "--task classification or --task regression"),
        ("y", np.arange(14) * 31.1, [], "--task classification or --task regression"),
        ("y", [*range(1, 19), "12-13", "3/4"], [], "--task classification or --task regression"),
        ("y", [*np.arange(190) / 7, *["ND"] * 10], [], "treated as missing: 'ND'"),
        ("y", [*np.arange(199) / 7, "inf"], [], "infinite at line 201"),
        ("days", range(4), [], "--task classification or --task regression"),
        ("y", [0, 1, 2, 3, 4] * 39 + [5, 5, 6, 7, 0], [], "--task classification or --task regression"),
        ("y", [250.1, 401.9, 428], [], "--task classification or --task regression"),
        ("y", [250.1, 401.9, 428], ["--task", "classification"], "'250.1', '401.9'"),
        ("y", range(15), ["--task", "regression"], "It predicts the mean of 'y'"),
        ("y", range(15), ["--task", "classification"], "Its classes of 'y' are 0, 1, 2"),
        ("y", ["ill", "well"], ["--task", "regression"], "line 2: 'ill' is not a number"),
        ("y", [*np.arange(199) / 7, "died"], [], "line 201: 'died' is not a number"),
        ("y", [*np.arange(199) / 7, -999], [], "missing-value sentinel"),
        ("y", [*np.arange(199) / 7, -999], ["--missing", "-999"], "Dropped 1 row"),
        ("y", ["ill", "well"], ["--payoff", "absolute_error"], "--payoff applies only to regression"),
    ],
)
def test_cli_infers_task_or_requires_task_option(
    target_name, target_values, flags, expected_message, study_table, capsys, caplog
):
    study_table[:200][["a", "b"]].assign(**{target_name: np.resize(np.array(target_values, dtype=object), 200)}).to_csv(
        "t.csv", index=False
    )
    main(["fit", "t.csv", "--output", "m.nash", "--time-limit", "0.001", *flags])
    assert expected_message in "".join(capsys.readouterr()) + caplog.text
