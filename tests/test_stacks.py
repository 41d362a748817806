"""Tests common to NashStackingClassifier and MultiLevelStackingClassifier."""

import warnings
from types import SimpleNamespace

import joblib
import numpy as np
import pandas as pd
import pytest
from helpers import (
    SpyClassifier,
    make_fast_learners,
    make_messy_data,
    make_multilevel_classifier,
    make_nash_classifier,
    make_numeric_data,
)
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_digits
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import f1_score, log_loss, recall_score
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    RepeatedStratifiedKFold,
    ShuffleSplit,
    TimeSeriesSplit,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from nash_stacking import MultiLevelStackingClassifier, NashStackingClassifier, NewValueWarning
from nash_stacking.learners import boosting
from nash_stacking.stacking.multilevel.levels import make_base_level
from nash_stacking.tasks.dataset import check_dataset

parametrize_stack_factories = pytest.mark.parametrize("make_stack", [make_nash_classifier, make_multilevel_classifier])
parametrize_stack_classes = pytest.mark.parametrize(
    "estimator_class", [NashStackingClassifier, MultiLevelStackingClassifier]
)


@parametrize_stack_classes
@pytest.mark.parametrize("class_count", [2, 3])
def test_fit_on_raw_table_is_invariant_to_n_jobs(estimator_class, class_count, tmp_path):
    X, y = make_messy_data(class_count=class_count)
    X_test, y_test = make_messy_data(class_count=class_count, seed=5)
    model = estimator_class(random_state=0).fit(X, y)
    probabilities = model.predict_proba(X_test)
    assert np.allclose(probabilities.sum(axis=1), 1)
    assert model.score(X_test, y_test) > 0.6
    assert (model.predict(X_test) == model.classes_[probabilities.argmax(axis=1)]).all()
    joblib.dump(estimator_class(random_state=0, n_jobs=2).fit(X, y), tmp_path / "model")
    assert np.array_equal(joblib.load(tmp_path / "model").predict_proba(X_test), probabilities)
    assert (model.named_estimators_["lr"].predict(X_test) == y_test).mean() > 0.5


@parametrize_stack_classes
@pytest.mark.parametrize("minority_count", [1, 2])
@pytest.mark.parametrize("class_count", [2, 3])
def test_class_with_fewer_rows_than_folds(estimator_class, minority_count, class_count):
    X, _ = make_numeric_data(40)
    y = np.arange(40) % (class_count - 1) + 1
    y[:minority_count] = 0
    probabilities = estimator_class(random_state=0).fit(X, y).predict_proba(make_numeric_data(40, seed=1)[0])
    assert probabilities.shape == (40, class_count)
    assert 0 < probabilities[:, 0].mean() < 0.2


@parametrize_stack_classes
@pytest.mark.parametrize("column", [np.ones(40), np.full(40, np.nan), ["same"] * 40, [f"n{i}" for i in range(40)]])
def test_uninformative_features_predict_class_prior(estimator_class, column):
    X = pd.DataFrame({"only": column})
    assert estimator_class(random_state=0).fit(X, [0, 0, 0, 1] * 10).predict_proba(X)[:, 1].mean() == pytest.approx(
        0.25, abs=0.1
    )


@parametrize_stack_factories
@pytest.mark.parametrize("labels", [[False, True], [-1, 7], [1.0, 2.0], ["b", "a"], pd.to_datetime(["2020", "2021"])])
def test_supported_label_types(make_stack, labels):
    X, y = make_numeric_data()
    y_labels = pd.Series(labels).iloc[y].astype("category")
    assert (make_stack().fit(X, y_labels).predict(X) == y_labels.to_numpy()).mean() > 0.7


@pytest.mark.parametrize("cv", [4, GroupKFold(4)])
@parametrize_stack_factories
def test_train_and_test_groups_are_disjoint_for_all_learners(make_stack, cv, spy):
    X, y = make_numeric_data()
    y[:30] = 0  # Class imbalance makes the multi-level stack generate synthetic rows.
    groups = np.arange(len(y)) // 4
    # Synthetic rows copy discrete columns from their source row, so two digit columns preserve the group ID.
    X[:, 2], X[:, 3] = np.divmod(groups, 10)
    digit_selector = make_column_transformer(("passthrough", [2, 3]))
    learners = [
        ("spy", make_pipeline(digit_selector, spy)),
        ("inner", make_pipeline(digit_selector, CalibratedClassifierCV(SpyClassifier()))),
    ]
    make_stack([*make_fast_learners(), *learners], cv=cv).fit(X, y, groups=[f"p{group}" for group in groups])
    assert len(spy.log) >= 4
    for X_train, X_query, _ in spy.log:
        assert set(X_train @ [10, 1]) <= set(groups)
        assert set(X_train @ [10, 1]).isdisjoint(X_query @ [10, 1])


@parametrize_stack_factories
def test_splitter_that_splits_groups_raises(make_stack):
    with pytest.raises(ValueError, match="a group"):
        make_stack(cv=KFold(3, shuffle=True, random_state=0)).fit(*make_numeric_data(), groups=np.arange(120) // 4)


@parametrize_stack_factories
@pytest.mark.parametrize(
    "cv",
    [
        TimeSeriesSplit(5),
        RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=0),
        ShuffleSplit(6, test_size=0.3, random_state=0),
    ],
)
def test_non_partition_splitters(make_stack, cv):
    X, y = make_numeric_data(240)
    model = make_stack(cv=cv).fit(X, y)
    is_tested = np.isin(np.arange(240), np.concatenate([test for _, test in cv.split(X, y)]))
    assert model.score(*make_numeric_data(seed=1)) > 0.7
    assert np.isnan(model.oof_probabilities_[~is_tested]).all()


def test_time_series_split_preserves_order(spy):
    X, y = make_numeric_data()
    X[:, 0] = np.arange(120)
    make_nash_classifier([("spy", spy)], cv=TimeSeriesSplit(3)).fit(X, y)
    assert len(spy.log) == 3
    assert all(X_train[:, 0].max() < X_query[:, 0].min() for X_train, X_query, _ in spy.log)


@parametrize_stack_factories
def test_sample_weight_is_routed_only_to_supporting_learners(make_stack, spy):
    X, y = make_numeric_data()
    learners = [("piped", make_pipeline(StandardScaler(), spy)), ("knn", KNeighborsClassifier())]
    model = make_stack(learners).fit(X, y, sample_weight=np.where(y, 9.0, 2.0))
    assert all(weights.max() / weights.min() == pytest.approx(4.5) for *_, weights in spy.log)
    assert spy.log
    assert model.member_probabilities(X)["knn"].std() > 0.1
    assert model.predict_proba(X)[:, 1].mean() > 0.6


def test_sample_weight_affects_equilibrium():
    X, y = make_numeric_data(200)
    is_first_half = np.arange(200) < 100
    X[:, 0], X[:, 1] = X[:, 2] + 3 * y * is_first_half, X[:, 3] + 3 * y * ~is_first_half
    learners = [
        (
            f"c{column_index}",
            make_pipeline(make_column_transformer(("passthrough", [column_index])), KNeighborsClassifier(15)),
        )
        for column_index in (0, 1)
    ]
    dominant_learners = [
        make_nash_classifier(learners).fit(X, y, sample_weight=np.where(is_upweighted, 20, 1)).weights_.argmax()
        for is_upweighted in (is_first_half, ~is_first_half)
    ]
    assert dominant_learners == [0, 1]


@parametrize_stack_factories
def test_column_selecting_and_non_probabilistic_learners(make_stack):
    X, y = make_messy_data()
    column_transformer = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["level"]), ("passthrough", ["a"])
    )
    learners = [
        ("picky", make_pipeline(column_transformer, LogisticRegression())),
        ("svm", SVC()),
        ("ridge", RidgeClassifier()),
    ]
    model = make_stack(learners).fit(X, y)
    assert model.score(X, y) > 0.7
    assert all(np.allclose(member_proba.sum(axis=1), 1) for member_proba in model.member_probabilities(X).values())


@pytest.mark.parametrize("prefit", [False, True])
def test_prefit_learners_with_string_labels(prefit):
    (X, y), class_names = make_numeric_data(), np.array(["well", "ill"])
    fitted_learner = LogisticRegression().fit(X, class_names[y])
    original_coef, (X_test, y_test) = fitted_learner.coef_.copy(), make_numeric_data(seed=1)
    model = (
        make_nash_classifier([("old", fitted_learner)], cv="prefit")
        if prefit
        else make_nash_classifier([("old", FrozenEstimator(fitted_learner))])
    )
    assert np.allclose(
        model.fit(X_test, class_names[y_test]).oof_probabilities_[:, 0], fitted_learner.predict_proba(X_test)
    )
    assert np.array_equal(fitted_learner.coef_, original_coef)


def test_class_weight_uses_original_labels():
    X, y = make_numeric_data()
    learner = LogisticRegression(class_weight={1: 5})
    member_proba = make_nash_classifier([("lr", learner)]).fit(X, y + 1).member_probabilities(X)["lr"]
    assert np.allclose(member_proba, learner.fit(X, y + 1).predict_proba(X))
    assert member_proba[:, 0].mean() > 0.6


@parametrize_stack_factories
@pytest.mark.parametrize("column_names", [list("abcd"), [3, 2, 1, 0]])
def test_columns_are_matched_by_name(make_stack, column_names):
    X, y = make_numeric_data()
    table = pd.DataFrame(X, columns=column_names)
    model = make_stack().fit(table, y)
    assert np.allclose(model.predict_proba(table[column_names[::-1]]), model.predict_proba(table), rtol=0, atol=1e-12)
    with pytest.raises(ValueError, match="Missing"):
        model.predict(table.rename(columns={column_names[0]: "other"}))


@parametrize_stack_factories
@pytest.mark.parametrize(
    ("corrupt_input", "message"),
    [
        (lambda X, y: (X, y * 0), "only one class"),
        (lambda X, y: (X, np.where(y, "a", None)), "60 missing labels"),
        (lambda X, y: (np.where(X > 3, np.inf, X), y), "must not contain infinite values"),
        (lambda X, y: (X, y[1:]), "120 rows but 119 labels"),
        (lambda X, y: (X, X[:, 0]), "continuous"),
        (lambda X, y: (X, y, -np.ones(120)), "non-negative, got -1"),
        (lambda X, y: (X, y, None, [1, 2]), "groups must have shape"),
    ],
)
def test_invalid_input_error_message(make_stack, corrupt_input, message):
    with pytest.raises(ValueError, match=message):
        make_stack().fit(*corrupt_input(*make_numeric_data()))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (make_nash_classifier(payoff="luck"), "payoff must be one of .*, got 'luck'"),
        (make_nash_classifier(time_limit=-1), "time_limit"),
        (NashStackingClassifier.from_paper(threshold="f1"), "inner predictions are in-sample"),
        (make_nash_classifier(threshold="best"), "threshold must be"),
        (make_nash_classifier([("bad", LogisticRegression(C=-1))]), "Learner 'bad' failed"),
        (make_multilevel_classifier([("bad", LogisticRegression(C=-1))]), "Learner 'bad' failed"),
        (make_multilevel_classifier(sampler="magic"), "sampler must be one of .*, got 'magic'"),
        (make_multilevel_classifier(impossible_zeros=["nope"]), "must name columns of X, got .'nope'"),
    ],
)
def test_invalid_parameter_error_message(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*make_numeric_data())


@parametrize_stack_factories
def test_threshold_criteria_generalize_to_test_data(make_stack):
    (X, y), (X_test, y_test) = make_numeric_data(1500), make_numeric_data(3000, seed=1)
    train_mask, test_mask = (y == 0) | (np.arange(1500) % 6 == 0), (y_test == 0) | (np.arange(3000) % 6 == 0)
    X, y, X_test, y_test = (
        X[train_mask],
        np.where(y[train_mask], "ckd", "notckd"),
        X_test[test_mask],
        y_test[test_mask] == 1,
    )

    def predict_positive(**params):
        return make_stack(**params).fit(X, y).predict(X_test) == "ckd"

    default_predictions = predict_positive()
    assert recall_score(y_test, predict_positive(threshold="sensitivity", min_sensitivity=0.9)) == pytest.approx(
        0.9, abs=0.06
    )
    assert recall_score(y_test, predict_positive(threshold="g_mean")) > recall_score(y_test, default_predictions) + 0.15
    assert f1_score(y_test, predict_positive(threshold="f1")) > f1_score(y_test, default_predictions)


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("payoff", ["log_loss", "brier", "accuracy", "f1", "g_mean", "auc"])
def test_predict_proba_uses_equilibrium_weights(payoff, class_count):
    X, y = make_numeric_data(class_count=class_count)
    model = make_nash_classifier(payoff=payoff, cv="in_sample", pop_size=6, max_gen=4).fit(X, y)
    assert model.nash_gap_ < 1e-8
    assert model.weights_.sum() == pytest.approx(1)
    assert np.allclose(model.predict_proba(X), model.game_.blend(model.sharpness_ * model.weights_))


def test_zero_weight_learner_is_skipped_at_prediction(spy):
    X, y = make_numeric_data()
    model = make_nash_classifier([*make_fast_learners(), ("spy", spy)], pooling="linear").fit(X + 3 * y[:, None], y)
    spy.log.clear()
    model.predict(X)
    assert model.weights_[2] == 0
    assert not spy.log


def test_expired_time_limit_keeps_first_learner():
    model = NashStackingClassifier(time_limit=1e-6, random_state=0).fit(*make_numeric_data())
    assert list(model.named_estimators_) == ["lr"]
    assert model.score(*make_numeric_data(seed=1)) > 0.7


@pytest.mark.parametrize(
    ("minority_count", "expected_test_count"), [(100_000, 50_000), (1000, 100_000), (400, 200_000)]
)
def test_large_dataset_tests_subset_unless_class_is_rare(minority_count, expected_test_count):
    dataset = check_dataset(np.random.default_rng(0).normal(size=(200_000, 2)), np.arange(200_000) < minority_count)
    folds = make_base_level(dataset, 5, seed=0, is_sampled=True).folds
    assert sum(len(test) for _, test in folds) == pytest.approx(expected_test_count, rel=0.02)
    assert all(len(train) == 160_000 for train, _ in folds)


def test_duplicate_rows_do_not_change_per_row_penalty():
    X, y = make_numeric_data(60)
    original_game, duplicated_game = (
        make_nash_classifier().fit(X.repeat(repeat_count, axis=0), y.repeat(repeat_count)).game_
        for repeat_count in (1, 4)
    )
    assert duplicated_game.penalty / len(duplicated_game.y) == pytest.approx(
        original_game.penalty / len(original_game.y), rel=0.15
    )


def test_zero_weight_rows_do_not_affect_predictions():
    X, y = make_numeric_data(150)
    weights = np.arange(150) > 40
    X_outliers = np.where(weights[:, None], X, 50 * X[::-1])
    probabilities = [
        make_nash_classifier().fit(X_train, y, sample_weight=weights).predict_proba(X) for X_train in (X, X_outliers)
    ]
    assert np.allclose(*probabilities, atol=1e-9)


def test_zero_weight_training_fold_raises():
    X, y = make_messy_data()
    halves = np.arange(120).reshape(2, 60)
    with pytest.raises(ValueError, match="sample_weight must be positive for at least one training row of each fold"):
        NashStackingClassifier(cv=[halves, halves[::-1]]).fit(X, y, sample_weight=np.arange(120) < 60)


@pytest.mark.parametrize("extreme_value", [1e39, -1e100])
def test_extreme_values_give_finite_probabilities(extreme_value):
    X, y = make_numeric_data()
    X_outliers = X.copy()
    X_outliers[0, 0] = extreme_value
    for X_train in (X, X_outliers):
        model = NashStackingClassifier(effort="high", cv=2, random_state=0).fit(X_train, y)
        with warnings.catch_warnings(action="ignore", category=NewValueWarning):
            assert all(
                np.isfinite(member_proba).all() for member_proba in model.member_probabilities(X_outliers).values()
            )


def test_large_dataset_uses_single_holdout_split():
    X, y = make_numeric_data(31_000)
    model = make_nash_classifier().fit(X, y)
    assert np.isnan(model.oof_probabilities_[:, 0, 0]).mean() == pytest.approx(0.9)
    assert model.score(X, y) > 0.75


@pytest.mark.parametrize("class_count", [2, 3])
def test_nash_classifier_as_final_estimator(class_count):
    X, y = make_numeric_data(class_count=class_count)
    levels = [make_fast_learners(), make_fast_learners(), make_fast_learners()]
    model = MultiLevelStackingClassifier(levels, NashStackingClassifier(), random_state=0).fit(X, y)
    assert model.top_.game.nash_gap(model.top_.blend.strategies) < 1e-8
    assert model.score(X, y) > 0.6
    assert model.summary().index.get_level_values("level").tolist() == [0, 0, 1, 1, 2, 2, 3]


def test_from_paper_stack_fits_and_reports_in_sample_bias(capsys, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    X, y = make_messy_data(90)
    y.iloc[:30] = "well"
    fast_params = {
        "final_estimator__max_iter": 2,
        "bagging__param_grid": {"n_estimators": [3, 6]},
        "mlp__estimator__max_iter": 3,
    }
    model = MultiLevelStackingClassifier.from_paper(cv=3, random_state=0, verbose=1, **fast_params).fit(X, y)
    assert "optimistic" in str(model.summary())
    assert "swarm" in capsys.readouterr().err
    assert model.oof_probabilities_.shape == (90, 2)
    assert not np.isnan(model.oof_probabilities_).any()
    assert 0.1 <= model.best_params_["final"]["C"] <= 10
    assert len(model.summary()) == 9


@pytest.mark.parametrize("class_count", [2, 3])
def test_large_batch_predictions_match_small_batch(class_count):
    X, y = make_messy_data(200, class_count)
    model, X_test = NashStackingClassifier(random_state=0).fit(X, y), make_messy_data(4200, class_count, seed=3)[0]
    large_batch, small_batch = model.member_probabilities(X_test), model.member_probabilities(X_test[:500])
    assert all(np.allclose(large_batch[name][:500], small_batch[name], rtol=0, atol=1e-9) for name in large_batch)


@pytest.mark.parametrize("row_count", [242, 245])
def test_regularized_svm_stays_calibrated_after_refit(row_count):
    """At these values of row_count, the intercept of the refitted SVC differs widely from those of the fold models."""
    (X, y), (X_test, y_test) = (
        make_numeric_data(row_count, class_count=3),
        make_numeric_data(300, class_count=3, seed=9),
    )
    regularized_svm = SVC(class_weight="balanced", gamma=0.01, C=0.01)
    assert (
        log_loss(y_test == 2, make_nash_classifier([("svm", regularized_svm)]).fit(X, y == 2).predict_proba(X_test))
        < 0.4
    )


@pytest.mark.parametrize(
    "make_stack",
    [make_nash_classifier, make_multilevel_classifier, NashStackingClassifier, MultiLevelStackingClassifier],
)
def test_sample_weight_is_scale_invariant(make_stack):
    X, y = make_numeric_data()
    weights = np.random.default_rng(0).choice([1.0, 2.0, 4.0], 120)
    probabilities = [
        make_stack(random_state=0).fit(X, y, sample_weight=weights * scale).predict_proba(X)
        for scale in (1, 4096, 2**-12)
    ]
    assert np.array_equal(probabilities[0], probabilities[1])
    assert np.array_equal(probabilities[0], probabilities[2])


@parametrize_stack_classes
@pytest.mark.parametrize("row_count", [4, 7, 10, 13])
def test_fit_supports_tiny_datasets(estimator_class, row_count):
    for seed in range(12 if estimator_class is NashStackingClassifier else 2):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(row_count, 3))
        model = estimator_class(random_state=0).fit(X, rng.permutation(np.arange(row_count) < max(2, row_count // 3)))
        assert np.allclose(model.predict_proba(X).sum(axis=1), 1)


def test_time_limit_keeps_best_iteration(monkeypatch):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(700, 5)), rng.integers(2, size=700)
    unlimited_model = boosting.BoostingLearner(random_state=0).fit(X, y)
    best_iteration = len(unlimited_model.trees_[0].roots)
    timestamps = iter(range(10_000))  # The mock clock advances by 1 second per boosting iteration.
    monkeypatch.setattr(boosting, "time", SimpleNamespace(time=lambda: next(timestamps)))
    time_limited_model = boosting.BoostingLearner(random_state=0).fit_dataset(
        check_dataset(X, y), time_budget=best_iteration + 10
    )
    assert next(timestamps) == best_iteration + 12, "boosting must stop on the time limit, not on early stopping"
    assert np.array_equal(time_limited_model.predict_matrix(X), unlimited_model.predict_matrix(X))


class PandasProbaClassifier(LogisticRegression):
    def predict_proba(self, X):
        index = np.arange(len(X))[::-1]
        return pd.DataFrame(super().predict_proba(X), index, self.classes_).iloc[:, ::-1]

    def predict(self, X):
        return pd.Series(super().predict(X))


class PandasDecisionClassifier(RidgeClassifier):
    def decision_function(self, X):
        scores = super().decision_function(X)
        return pd.Series(scores) if scores.ndim == 1 else pd.DataFrame(scores)


@parametrize_stack_factories
@pytest.mark.parametrize("class_count", [2, 3])
def test_members_may_return_pandas_objects(make_stack, class_count):
    X, y = make_messy_data(class_count=class_count)
    y = y == "ill" if class_count == 2 else y
    numpy_model = make_stack([("a", LogisticRegression()), ("b", RidgeClassifier())]).fit(X, y)
    pandas_model = make_stack([("a", PandasProbaClassifier()), ("b", PandasDecisionClassifier())]).fit(X, y)
    assert np.allclose(pandas_model.predict_proba(X), numpy_model.predict_proba(X))


@pytest.mark.filterwarnings("ignore::nash_stacking.NewValueWarning")
def test_default_levels_preserve_level_0_multiclass_log_loss():
    X, y = load_digits(return_X_y=True)
    model = MultiLevelStackingClassifier(random_state=0).fit(X[:1200:3], y[:1200:3])
    best_base_loss = min(
        log_loss(y[1:1200:3], member_proba)
        for member_proba in list(model.member_probabilities(X[1:1200:3]).values())[:5]
    )
    assert log_loss(y[1:1200:3], model.predict_proba(X[1:1200:3])) < 1.15 * best_base_loss
    assert np.allclose(model.oof_probabilities_.sum(axis=1), 1)


def test_set_params_on_default_learner_preserves_other_learner_inputs():
    X, y = make_messy_data(400, class_count=3)
    default_model = MultiLevelStackingClassifier(random_state=0)
    reconfigured_model = clone(
        clone(default_model).set_params(dt__max_depth=default_model.get_params()["dt__max_depth"])
    )
    assert np.allclose(reconfigured_model.fit(X, y).predict_proba(X), default_model.fit(X, y).predict_proba(X))


@pytest.mark.parametrize("seed", range(4))
def test_training_accuracy_is_not_below_out_of_fold_accuracy(seed):
    """In-sample probabilities of 0 or 1 from base learners must not invert the predictions of the upper levels."""
    X, y = make_messy_data(class_count=2 + seed % 2, seed=seed)
    model = MultiLevelStackingClassifier(random_state=0).fit(X, y)
    assert model.score(X, y) > model.summary()["accuracy"].iloc[-1] - 0.05
