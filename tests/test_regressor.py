"""Tests for NashStackingRegressor: the game, default learners, prediction intervals and target validation."""

import logging
import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import make_hospital_stays, make_nash_regressor, make_regression_data, make_regression_visits
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog, minimize
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator, RegressorMixin, clone, is_regressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import BayesianRidge, LinearRegression, LogisticRegression, PoissonRegressor, Ridge
from sklearn.metrics import get_scorer, mean_absolute_error, mean_poisson_deviance, r2_score, root_mean_squared_error
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import TargetEncoder as SklearnTargetEncoder

from nash_stacking import NashStackingClassifier, NashStackingRegressor, NewValueWarning, PSOSearchCV, default_learners
from nash_stacking.cross_fitting.specs import clone_with_seed
from nash_stacking.games.regression import RegressionGame, solve_regression_game
from nash_stacking.learners.target_encoding import TargetEncoder
from nash_stacking.solvers.ridge import fit_ridge
from nash_stacking.stacking.nash.conformal import ConformalCalibrator
from nash_stacking.tasks.dataset import check_dataset
from nash_stacking.tasks.output_layers import RegressionOutput
from nash_stacking.tasks.regression import Regression

pytestmark = pytest.mark.filterwarnings("ignore::nash_stacking.NewValueWarning")
DEFAULT_LEARNERS = dict(default_learners("high", "regression"))


def make_member_predictions(row_count, player_count, seed):
    rng = np.random.default_rng(seed)
    y = rng.gamma(2, size=row_count)
    member_predictions = (
        y[:, None] * rng.random(player_count)
        + rng.normal(size=(row_count, player_count))
        + rng.normal(size=player_count)
    )
    return member_predictions[:, :, None], y, rng.random(row_count) + 0.2


@given(st.integers(5, 60), st.integers(1, 5), st.sampled_from([0.0, 3.0]), st.integers(0, 999))
def test_equilibrium_minimizes_squared_error(row_count, player_count, penalty, seed):
    member_predictions, y, weights = make_member_predictions(row_count, player_count, seed)
    game = RegressionGame(member_predictions, y, sample_weight=weights, penalty=penalty)
    centred = member_predictions[:, :, 0] - np.average(member_predictions[:, :, 0], axis=0, weights=weights)

    def compute_potential(alpha):
        r2 = r2_score(y, np.average(y, weights=weights) + centred @ alpha, sample_weight=weights)
        return r2 - 1 - penalty / row_count * ((alpha - 1 / player_count) ** 2).sum()

    reference = minimize(
        lambda alpha: -compute_potential(alpha), np.ones(player_count), bounds=[(0, None)] * player_count
    )
    strategies = solve_regression_game(game)
    assert np.isclose(game.potential(strategies), compute_potential(strategies))
    assert compute_potential(strategies) >= -reference.fun - 1e-9
    assert game.nash_gap(strategies) < 1e-10


@pytest.mark.parametrize("seed", range(4))
def test_absolute_error_equilibrium_matches_linear_program(seed):
    member_predictions, y, weights = make_member_predictions(300, 4, seed)
    game, strategies = Regression().solve_game(
        RegressionGame(member_predictions, y, "absolute_error", sample_weight=weights), None
    )
    design_matrix = np.column_stack(
        [member_predictions[:, :, 0], np.ones(300), -np.ones(300), np.eye(300), -np.eye(300)]
    )
    reference = linprog(np.concatenate([np.zeros(6), weights, weights]) / weights.sum(), A_eq=design_matrix, b_eq=y)
    assert mean_absolute_error(y, game.blend(strategies), sample_weight=weights) < 1.001 * reference.fun
    assert game.nash_gap(strategies) < 1e-8


def test_fit_ridge_matches_bayesian_ridge():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 30))
    y = 0.1 * X @ rng.normal(size=30) + 0.8 * rng.normal(size=150) + 2
    weights = rng.uniform(0.5, 1.5, 150)
    coef = fit_ridge(X, y[:, None], weights / weights.mean())[:, 0]
    reference = BayesianRidge().fit(X, y, sample_weight=weights / weights.mean())
    assert np.allclose(coef, np.append(reference.coef_, reference.intercept_), atol=0.01)


def test_target_encoding_matches_scikit_learn():
    rng = np.random.default_rng(0)
    codes = rng.integers(30, size=(600, 1))
    y = codes[:, 0] % 7 + rng.normal(size=600)
    encoder = TargetEncoder.fit(csr_array(np.eye(30)[codes[:, 0]]), y[:, None], np.ones(600), False, RegressionOutput())
    assert np.allclose(
        encoder.log_ratios[:, 0] + y.mean(), SklearnTargetEncoder(smooth=4).fit(codes, y).encodings_[0], atol=1e-5
    )


@pytest.mark.parametrize("name", DEFAULT_LEARNERS)
def test_default_learner_predicts_identically_standalone_and_stacked(name):
    X, y = make_hospital_stays(400)
    learner = clone_with_seed(DEFAULT_LEARNERS[name], 0)
    standalone = clone(learner).fit(X[:300], y[:300])
    stacked_predictions = (
        make_nash_regressor([(name, learner)], cv="in_sample").fit(X[:300], y[:300]).member_predictions(X[300:])[name]
    )
    assert np.allclose(standalone.predict(X[300:]), stacked_predictions)
    assert is_regressor(standalone)
    assert not hasattr(standalone, "predict_proba")
    assert not hasattr(standalone, "classes_")
    assert name == "normalized_lr" or standalone.score(X[300:], y[300:]) > 0.25


@pytest.mark.parametrize("name", DEFAULT_LEARNERS)
def test_default_learner_uses_sample_weight(name):
    X, y = make_regression_data(300)
    X = X.round()  # Creates duplicate rows with different targets, so that even a deep tree has impure leaves.
    y = y + np.resize([0, 4], 300)
    learner = clone_with_seed(DEFAULT_LEARNERS[name], 0)
    unweighted, weighted = (
        clone(learner).fit(X, y, sample_weight).predict(X) for sample_weight in (None, np.resize([1, 20], 300))
    )
    assert weighted.mean() > unweighted.mean() + 0.5


def test_out_of_fold_predictions_match_cross_val_predict():
    X, y = make_regression_data()
    folds = KFold(4, shuffle=True, random_state=1)
    learners = {"line": LinearRegression(), "near": KNeighborsRegressor()}
    model = make_nash_regressor(list(learners.items()), cv=folds).fit(X, y)
    expected = np.column_stack([cross_val_predict(learner, X, y, cv=folds) for learner in learners.values()])
    assert np.allclose(model.oof_predictions_, expected)
    assert np.allclose(
        model.summary()["rmse"], [root_mean_squared_error(y, member_predictions) for member_predictions in expected.T]
    )


@pytest.mark.parametrize("payoff", ["squared_error", "absolute_error"])
@pytest.mark.parametrize(("scale", "offset"), [(2.0**-60, 0), (2.0**70, 0), (1, 2.0**30)])
def test_regressor_is_equivariant_to_affine_target_transform(payoff, scale, offset):
    X, y = make_hospital_stays()
    y = (y + 20).round()
    reference_model, transformed_model = (
        NashStackingRegressor(payoff=payoff, random_state=0).fit(X, target) for target in (y, scale * y + offset)
    )
    assert np.allclose(
        (transformed_model.predict_interval(X) - offset) / scale,
        reference_model.predict_interval(X),
        atol=0.01 * y.std(),
    )
    assert np.allclose(transformed_model.summary()["r2"], reference_model.summary()["r2"], atol=1e-3)
    assert transformed_model.nash_gap_ < 1e-6


def test_payoff_selects_mean_or_median_of_skewed_target():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(21_500, 3))
    y = np.exp(0.5 * X[:, 0] + rng.normal(size=len(X)))
    mean_model, median_model = (
        NashStackingRegressor(payoff=payoff, random_state=0).fit(X[:1500], y[:1500])
        for payoff in ("squared_error", "absolute_error")
    )
    assert mean_model.predict(X[1500:]).mean() == pytest.approx(y[:1500].mean(), rel=0.04)
    assert (y[1500:] > median_model.predict(X[1500:])).mean() == pytest.approx(0.5, abs=0.03)
    errors = [mean_absolute_error(y[1500:], model.predict(X[1500:])) for model in (median_model, mean_model)]
    assert errors[0] < 0.93 * errors[1]
    assert mean_model.predict_interval(3 * X[:500].clip(-2, 2)).min() >= 0


def test_target_outlier_is_logged_and_does_not_distort_fit(caplog):
    X, y = make_regression_data(1400)
    y_corrupted = y[:400].copy()
    y_corrupted[7] = 5000
    with caplog.at_level(logging.WARNING):
        y_pred = NashStackingRegressor(random_state=0).fit(X[:400], y_corrupted).predict(X[400:])
    assert "such as 5000" in caplog.text
    assert np.corrcoef(y_pred, y[400:])[0, 1] > 0.8
    assert y_pred.mean() == pytest.approx(y_corrupted.mean(), rel=0.02)
    assert (
        NashStackingRegressor(payoff="absolute_error", random_state=0).fit(X[:400], y_corrupted).score(X[400:], y[400:])
        > 0.7
    )


@pytest.mark.parametrize("scenario", ["flag", "code"])
def test_rare_predictable_extreme_target_is_not_shrunk(scenario):
    rng = np.random.default_rng(0)
    age = rng.normal(60, 10, 4000)
    procedure = rng.integers(70, size=4000)
    cause = procedure == 69 if scenario == "flag" else [chr(97 + code // 9) + chr(97 + code % 9) for code in procedure]
    X = pd.DataFrame({"age": age, "cause": cause})
    y = 2000 + 40 * (age - 60) + 1e5 * (procedure == 69) + rng.normal(0, 300, 4000)
    errors = NashStackingRegressor(random_state=0).fit(X[:2000], y[:2000]).predict(X[2000:]) - y[2000:]
    is_rare = procedure[2000:] == 69
    assert errors[~is_rare].std() < 360
    assert np.abs(errors[is_rare]).mean() < 5000


def test_repeated_measurements_are_detected_as_duplicates():
    rng = np.random.default_rng(0)
    patient_ids = np.arange(150).repeat(4)
    X = np.column_stack([rng.integers(40, 80, 150), rng.normal(27, 4, 150).round(), rng.integers(2, size=150)])
    model = make_nash_regressor([("near", KNeighborsRegressor(2))])
    model.fit(X[patient_ids], rng.normal(size=150)[patient_ids] + 0.01 * rng.normal(size=600))
    assert model.copied_rows_ >= 450
    assert model.summary()["r2"].item() < 0


@pytest.mark.parametrize("is_contiguous", [True, False])
def test_unnamed_patient_column_is_inferred_as_identifier(is_contiguous):
    rng = np.random.default_rng(0)
    patient_ids = np.arange(60).repeat(20) if is_contiguous else rng.integers(60, size=1200)
    codes = [
        chr(97 + patient_id // 8) + chr(97 + patient_id % 8) if is_contiguous else f"K{patient_id}"
        for patient_id in patient_ids
    ]
    X = pd.DataFrame({"v": codes, "pulse": rng.normal(size=1200)})
    model = make_nash_regressor().fit(X, rng.normal(size=60)[patient_ids] + 0.02 * rng.normal(size=1200))
    assert model.schema_["v"].kind == "identifier"
    assert model.summary()["r2"].max() < 0.05


def test_interval_covers_count_target_in_every_prediction_quintile():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(8000, 2))
    y = rng.poisson(np.exp(0.5 * X[:, 0] - 0.5))
    model = NashStackingRegressor(random_state=0).fit(X[:2000], y[:2000])
    y_pred = model.predict(X[2000:])
    low, high = model.predict_interval(X[2000:]).T
    is_covered = pd.Series((low <= y[2000:]) & (y[2000:] <= high))
    assert is_covered.groupby(pd.qcut(y_pred, 5), observed=True).mean().min() > 0.88
    assert ((low <= y_pred) & (y_pred <= high)).all()


def test_poisson_deviance_payoff():
    X, _ = make_regression_data(150)
    y = np.random.default_rng(0).poisson(np.exp(X[:, 0]))
    model = make_nash_regressor(payoff=lambda y, y_pred: -mean_poisson_deviance(y, y_pred)).fit(X, y)
    assert model.score(X, y) > 0.4
    assert model.predict(X).min() >= 0


def test_large_sample_weight_does_not_narrow_intervals():
    X, y = make_regression_data(3000)
    low, high = make_nash_regressor().fit(X[:1000], y[:1000], [1e4] + [1] * 999).predict_interval(X[1000:]).T
    assert ((low <= y[1000:]) & (y[1000:] <= high)).mean() > 0.88


def test_feature_outlier_gives_bounded_prediction():
    X, y = make_regression_data(300)
    X[5, 0] = 1e9
    model = NashStackingRegressor(random_state=0).fit(X, y)
    assert model.score(*make_regression_data(1000, seed=1)) > 0.75
    with pytest.warns(NewValueWarning):
        assert np.abs(model.predict([[0, 1e12, 0, 0]]) - y.mean()) < 2 * np.ptp(y)


def test_divergent_learner_does_not_degrade_ensemble():
    class DivergentRegressor(RegressorMixin, BaseEstimator):
        def fit(self, X, y):
            return self

        def predict(self, X):
            return 1e12 * X[:, 3]

    X, y = make_regression_data(400)
    model = make_nash_regressor([("line", Ridge()), ("wild", DivergentRegressor())]).fit(X[:200], y[:200])
    assert model.score(X[200:], y[200:]) > 0.7
    assert model.nash_gap_ < 1e-8


def test_noiseless_target_is_fitted_exactly():
    X, _ = make_regression_data(300)
    y = X @ [1, 2, 3, 4]
    model = make_nash_regressor([("line", LinearRegression()), ("near", KNeighborsRegressor())]).fit(X[:200], y[:200])
    assert np.allclose(model.predict_interval(X[200:]), y[200:, None], atol=1e-6)


def test_default_learners_match_least_squares_on_lognormal_features():
    rng = np.random.default_rng(0)
    X = rng.lognormal(size=(800, 8))
    y = X @ rng.normal(size=8) + 0.05 * rng.normal(size=800)
    models = (NashStackingRegressor(random_state=0), LinearRegression())
    stack_rmse, least_squares_rmse = (
        root_mean_squared_error(y[400:], model.fit(X[:400], y[:400]).predict(X[400:])) for model in models
    )
    assert stack_rmse < 1.05 * least_squares_rmse


def test_pinball_payoff_predicts_quantile():
    X, y = make_regression_data(2300)
    model = make_nash_regressor(payoff=lambda y, y_pred: -np.maximum(0.9 * (y - y_pred), 0.1 * (y_pred - y)).mean())
    y_pred = model.fit(X[:300], y[:300]).predict(X[300:])
    assert (y[300:] > y_pred).mean() == pytest.approx(0.1, abs=0.04)
    assert model.sharpness_ == pytest.approx(1)
    assert model.nash_gap_ < 1e-3


def test_out_of_fold_r2_is_near_zero_for_random_target():
    """High-cardinality categories, free text and duplicate rows can each leak the target of a row."""
    X = make_hospital_stays(400)[0].drop(columns="record")
    y = np.random.default_rng(5).normal(size=400)
    model = NashStackingRegressor(random_state=0).fit(pd.concat([X, X[:150]]), np.append(y, y[:150]))
    assert model.copied_rows_ == 150
    assert model.summary()["r2"].max() < 0.03


@pytest.mark.parametrize("scenario", ["groups", "patient_id", "unnamed", "index"])
def test_patient_rows_stay_in_same_fold(scenario):
    X, y, patient_ids = make_regression_visits(100, 4, signal=0)
    table = pd.DataFrame(X, columns=list("abc"))
    patient_codes = np.random.default_rng(0).permutation(100)[patient_ids]
    if scenario == "index":
        table.index = pd.Index(patient_codes, name="patient")
    elif scenario != "groups":
        table[scenario] = [f"K{patient_code}" for patient_code in patient_codes]
    model = make_nash_regressor([("near", KNeighborsRegressor(2))]).fit(
        table, y, groups=patient_ids if scenario == "groups" else None
    )
    leaky_predictions = cross_val_predict(KNeighborsRegressor(2), X, y, cv=KFold(shuffle=True, random_state=0))
    assert model.summary()["r2"].item() < r2_score(y, leaky_predictions) - 0.3


def test_predictive_category_is_not_inferred_as_group():
    rng = np.random.default_rng(0)
    airport_ids = rng.integers(60, size=3000)
    X = pd.DataFrame(
        {
            "airport": ["Port " + chr(97 + airport_id // 8) + chr(97 + airport_id % 8) for airport_id in airport_ids],
            "wind": rng.normal(size=3000),
        }
    )
    dataset = check_dataset(X, rng.uniform(30, 400, 60)[airport_ids] + X["wind"], task_type=Regression)
    assert dataset.table.schema["airport"].kind == "category"
    assert dataset.groups is None


def test_zero_weight_rows_are_ignored():
    X, y = make_regression_data(300)
    weights = np.resize([1, 1, 0], 300)
    models = [
        NashStackingRegressor(random_state=0).fit(X, np.where(weights, y, fill_value), weights)
        for fill_value in (-999, 1e6)
    ]
    assert np.array_equal(models[0].predict_interval(X), models[1].predict_interval(X))


def test_random_state_is_reproducible_across_n_jobs_and_pickling():
    X, y = make_hospital_stays()
    serial_model, parallel_model, reseeded_model = (
        NashStackingRegressor(random_state=seed, n_jobs=n_jobs).fit(X, y) for seed, n_jobs in [(0, 1), (0, 2), (1, 1)]
    )
    assert np.array_equal(serial_model.predict(X), pickle.loads(pickle.dumps(parallel_model)).predict(X))
    assert not np.array_equal(serial_model.predict(X), reseeded_model.predict(X))


def test_high_effort_adds_learners_and_time_limit_drops_learners():
    X, y = make_regression_data()
    model = NashStackingRegressor(effort="high", cv=2, random_state=0).set_params(rf__learner__n_estimators=2).fit(X, y)
    assert set(model.named_estimators_) == set(DEFAULT_LEARNERS) - {"normalized_lr"}
    assert model.nash_gap_ < 1e-10
    assert list(model.set_params(time_limit=1e-6).fit(X, y).named_estimators_) == ["lr"]


def test_custom_learners_receive_untransformed_target():
    X, y = make_hospital_stays()
    counts = y.round().astype(int) - y.round().min().astype(int)
    learners = [
        ("poisson", PoissonRegressor(max_iter=1000)),
        ("forest", RandomForestRegressor(10)),
        ("grid", GridSearchCV(Ridge(), {"alpha": [1e9, 1.0]})),
        (
            "swarm",
            PSOSearchCV(
                Ridge(), {"alpha": (1, 1e9, "log")}, scoring="neg_mean_absolute_error", swarm_size=4, max_iter=3
            ),
        ),
    ]
    table = X[["a", "b", "text"]]
    model = make_nash_regressor(learners).fit(table, counts)
    assert model.named_estimators_["grid"][-1].alpha == 1
    assert (model.summary()["r2"][:3] > 0.1).all()
    assert np.allclose(model.named_estimators_["poisson"].predict(table), model.member_predictions(table)["poisson"])


def test_pretrained_regressor_is_recalibrated():
    X, y = make_regression_data(900)
    miscalibrated_model = LinearRegression().fit(X[:300], 0.5 * y[:300] - 40)
    for model in (
        make_nash_regressor([("old", FrozenEstimator(miscalibrated_model))]),
        make_nash_regressor([("old", miscalibrated_model)], cv="prefit"),
    ):
        assert model.fit(X[300:600], y[300:600]).score(X[600:], y[600:]) > 0.7


def test_pso_search_tunes_regressor_with_default_scoring():
    search = PSOSearchCV(Ridge(), {"alpha": (1, 1e9, "log")}, swarm_size=6, max_iter=4, random_state=0).fit(
        *make_regression_data()
    )
    assert search.best_score_ > 0.6


@given(st.integers(19, 300), st.sampled_from([0.5, 0.8, 0.9]))
def test_homoscedastic_errors_give_split_conformal_interval(row_count, coverage):
    errors = np.random.default_rng(row_count).exponential(size=row_count)
    errors -= np.median(errors)
    interval = ConformalCalibrator.fit(np.zeros(row_count), errors, np.ones(row_count), None, False).predict_interval(
        np.zeros(1), coverage
    )[0]
    assert np.allclose(interval, np.quantile(errors, [(1 - coverage) / 2, (1 + coverage) / 2], method="weibull"))


@pytest.mark.parametrize("visits_per_patient", [1, 5])
def test_interval_coverage_on_unseen_groups(visits_per_patient):
    X_test, y_test, _ = make_regression_visits(4000, 1, seed=99)
    coverages = []
    for seed in range(12):
        X, y, patient_ids = make_regression_visits(200 // visits_per_patient + 20, visits_per_patient, seed)
        low, high = (
            make_nash_regressor().fit(X, y, groups=patient_ids).predict_interval(X_test.clip(X.min(), X.max())).T
        )
        coverages.append(((low <= y_test) & (y_test <= high)).mean())
    assert 0.88 < np.mean(coverages) < 0.93


def test_interval_width_adapts_to_heteroscedastic_errors():
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 20, size=(16_000, 1))
    y = X[:, 0] * rng.gamma(5, 1 / 5, size=16_000)
    low, high = (
        make_nash_regressor([("line", Ridge())])
        .fit(X[:10_000], y[:10_000])
        .predict_interval(X[10_000:], coverage=0.8)
        .T
    )
    is_covered = pd.Series((low <= y[10_000:]) & (y[10_000:] <= high))
    assert np.allclose(is_covered.groupby(pd.qcut(X[10_000:, 0], 3), observed=True).mean(), 0.8, atol=0.05)


@pytest.mark.parametrize(
    ("params", "row_count", "coverage", "message"),
    [
        ({}, 120, 90, "between 0 and 1"),
        ({}, 120, "0.9", "between 0 and 1"),
        ({}, 120, 0.999, "at most 0.983"),
        ({}, 18, 0.9, "at most 0.894"),
        ({"cv": "in_sample"}, 120, 0.9, "cv must give out-of-fold residuals"),
    ],
)
def test_predict_interval_rejects_unsupported_coverage(params, row_count, coverage, message):
    X, y = make_regression_data(row_count)
    with pytest.raises(ValueError, match=message):
        make_nash_regressor(**params).fit(X, y).predict_interval(X, coverage)


TARGET_VALUES = np.arange(120) % 17 + 1.0


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (np.resize(["ill", "well"], 120), "'ill'.*NashStackingClassifier"),
        (np.append(TARGET_VALUES[1:], np.nan), "1 missing"),
        (np.append(TARGET_VALUES[1:], np.inf), "finite"),
        (TARGET_VALUES * 1e200, "finite"),
        (np.full(120, 2.5), "2.5 in all"),
        (TARGET_VALUES[:50], "same length, got 120 rows but 50 labels"),
        (pd.Series(pd.to_timedelta(TARGET_VALUES, unit="D")), "durations"),
        (TARGET_VALUES.astype("timedelta64[D]"), "durations"),
        (pd.Series(pd.to_datetime(TARGET_VALUES, unit="D")), "dates"),
        (np.append(TARGET_VALUES[2:], [999, 999]), "999 in 2 row"),
        (np.append(20 * TARGET_VALUES[9:], [999] * 9), "999 in 9 row"),
        (np.append(TARGET_VALUES[1:], 999.9), "999.9 in 1 row"),
        (np.append(TARGET_VALUES[1:], 888), "888 in 1 row"),
        (np.append(100 * TARGET_VALUES[1:], -99), "-99 in 1 row"),
        (np.append(TARGET_VALUES[2:] - 9.5, [-999, 999]), "missing-value sentinel"),
    ],
)
def test_invalid_target_error_message(y, message):
    with pytest.raises(ValueError, match=message):
        make_nash_regressor().fit(make_regression_data()[0], y)


@pytest.mark.parametrize(
    "convert_target",
    [list, pd.Series, pd.Categorical, lambda y: pd.array(y, dtype="Int64"), lambda y: y.astype(str), np.uint8],
)
def test_fit_is_invariant_to_target_container(convert_target):
    X, _ = make_regression_data()
    assert np.array_equal(
        make_nash_regressor().fit(X, convert_target(TARGET_VALUES)).predict(X),
        make_nash_regressor().fit(X, TARGET_VALUES).predict(X),
    )


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"payoff": "log_loss"}, "payoff must be one of .*, got 'log_loss'"),
        ({"payoff": mean_absolute_error}, "payoff must be higher for better predictions"),
        ({"estimators": [("lr", LogisticRegression())]}, "'lr' must be a regressor"),
        ({"estimators": default_learners()}, "task='regression'"),
        ({"payoff": get_scorer("r2")}, "not a scorer"),
        ({"shrinkage": -1}, "shrinkage"),
    ],
)
def test_invalid_parameter_error_message(params, message):
    with pytest.raises(ValueError, match=message):
        NashStackingRegressor(**params).fit(*make_regression_data())


@pytest.mark.parametrize("y", [TARGET_VALUES / 3, np.arange(120)])
def test_classifier_rejects_continuous_target_and_suggests_regressor(y):
    with pytest.raises(ValueError, match="NashStackingRegressor"):
        NashStackingClassifier().fit(make_regression_data()[0], y)


@pytest.mark.parametrize("y", [[0.0, 1.0], [0.0] * 59 + [5.0], [3.0, 3.0, 3.0, 4.0, 9.0]])
def test_fit_supports_tiny_or_near_constant_target(y):
    X, _ = make_regression_data(len(y))
    y_pred = NashStackingRegressor(random_state=0).fit(X, y).predict(X)
    assert min(y) - 1e-9 <= y_pred.mean() <= max(y)
