"""Isolated tests for each leakage check and fast path of the cross-fitting engine."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from helpers import (
    make_fast_learners,
    make_messy_data,
    make_multilevel_classifier,
    make_nash_classifier,
    make_numeric_data,
)
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, ShuffleSplit, TimeSeriesSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from nash_stacking import NashStackingClassifier, PSOSearchCV, compare
from nash_stacking.cross_fitting import results
from nash_stacking.cross_fitting.engine import cross_fit, plan_jobs
from nash_stacking.cross_fitting.fast_paths import OutOfBagJob, SharedKernelJob
from nash_stacking.cross_fitting.folds import make_folds
from nash_stacking.cross_fitting.jobs import FoldJob, TimeBudget
from nash_stacking.cross_fitting.search_history import make_scoring_jobs
from nash_stacking.cross_fitting.specs import LearnerSpec
from nash_stacking.cross_fitting.tuning import RunOptions, list_distinct_params
from nash_stacking.learners import boosting
from nash_stacking.learners.forest import ExtraTreesLearner
from nash_stacking.learners.linear import LinearLearner
from nash_stacking.tasks.dataset import check_dataset

GROUPS = np.arange(120) // 4
WEIGHTS = np.resize([1.0, 9.0, 0.5], 120)


def make_data_with_duplicates(duplicate_count):
    X, y = make_numeric_data(120 - duplicate_count)
    return np.vstack([X, X[:duplicate_count]]), np.append(y, y[:duplicate_count])


def test_overlapping_train_and_test_indices_raise():
    with pytest.raises(ValueError, match="a row"):
        make_nash_classifier(cv=[(np.arange(80), np.arange(70, 120))]).fit(*make_numeric_data())


def test_duplicate_grouping_drops_no_training_rows():
    folds = make_folds(KFold(4, shuffle=True, random_state=0), check_dataset(*make_data_with_duplicates(50)), 0)
    assert all(len(train) + len(test) == 120 for train, test in folds)


def test_duplicate_grouping_preserves_time_series_order():
    assert all(
        train.max() < test.min()
        for train, test in make_folds(TimeSeriesSplit(3), check_dataset(*make_data_with_duplicates(20)), 0)
    )


def test_subset_preserves_duplicate_and_group_ids():
    subset = check_dataset(*make_data_with_duplicates(20), groups=GROUPS).subset(np.array([0, 1, 100]))
    assert subset.duplicate_ids[0] == subset.duplicate_ids[2] != subset.duplicate_ids[1]
    assert len(subset.duplicate_ids) == 3
    assert subset.groups[0] == subset.groups[1] != subset.groups[2]


@pytest.mark.filterwarnings("ignore::nash_stacking.NewValueWarning")
def test_pso_search_uses_group_disjoint_folds(spy):
    X, y = make_numeric_data()
    X[:, 3] = GROUPS
    search = PSOSearchCV(
        make_nash_classifier([("spy", spy), *make_fast_learners()]),
        {"shrinkage": (1, 2)},
        cv=2,
        swarm_size=1,
        max_iter=1,
    )
    search.set_params(refit=False, random_state=0).fit(X, y, groups=GROUPS)
    outer_calls = [(X_train, X_test) for X_train, X_test, _ in spy.log if len(X_test) > 40]
    assert outer_calls
    assert all(set(X_train[:, 3]).isdisjoint(X_test[:, 3]) for X_train, X_test in outer_calls)


def test_boosting_validation_split_is_group_disjoint(monkeypatch):
    masks = []
    original_make_mask = boosting.make_validation_mask
    monkeypatch.setattr(
        boosting, "make_validation_mask", lambda *args: masks.append(original_make_mask(*args)) or masks[-1]
    )
    boosting.BoostingLearner(random_state=0).fit(*make_numeric_data(), groups=GROUPS)
    assert masks[0].any()
    assert set(GROUPS[masks[0]]).isdisjoint(GROUPS[~masks[0]])


def test_zero_weight_rows_are_excluded_from_training(spy):
    X, y = make_numeric_data()
    X[:, 3] = np.arange(120)
    make_nash_classifier([("spy", spy)]).fit(X, y, sample_weight=np.arange(120) >= 20)
    assert min(X_train[:, 3].min() for X_train, *_ in spy.log) == 20


def test_preprocessor_is_fitted_on_training_rows_only(spy):
    make_multilevel_classifier([("spy", spy), *make_fast_learners()], sampler=None).fit(*make_numeric_data())
    assert spy.log
    assert all(np.allclose(np.median(np.abs(X_train.mean(axis=0))), 0) for X_train, *_ in spy.log)


def test_subsampling_preserves_class_prior():
    X, _ = make_numeric_data(600)
    dataset = check_dataset(X, np.random.default_rng(0).random(600) < 0.1)
    spec = LearnerSpec("lr", LinearLearner(), 0, "matrix", max_rows=80)
    (result,) = cross_fit([spec], dataset, make_folds(3, dataset, 0), RunOptions())
    assert result.out_of_fold[:, 1].mean() == pytest.approx(dataset.y.mean(), abs=0.03)


@pytest.mark.parametrize(
    "param_sets",
    [
        [{"n_estimators": 3}, {"n_estimators": 8}],
        [{"n_estimators": 8}, {"n_estimators": 3}],
        [{"n_estimators": 3, "max_depth": 1}, {"n_estimators": 8, "max_depth": 4}],
    ],
)
def test_warm_started_forest_matches_refit(param_sets):
    X, y = make_numeric_data()
    forest = RandomForestClassifier(random_state=0)
    job = FoldJob(LearnerSpec("rf", forest, 0), (np.arange(80), np.arange(80, 120)), candidates=tuple(param_sets))
    refitted_forest = clone(forest).set_params(**param_sets[1]).fit(X[:80], y[:80])
    assert np.allclose(job.run(check_dataset(X, y)).scores[1, 0], refitted_forest.predict_proba(X[80:]))


def test_equivalent_mlp_params_are_deduplicated():
    grid = {"learning_rate": ["constant", "adaptive"], "solver": ["adam", "sgd"]}
    assert Counter(params["solver"] for params in list_distinct_params(MLPClassifier(), grid)) == {"adam": 1, "sgd": 2}


def test_fold_ensemble_requires_default_cv():
    default_cv_forest = (
        make_nash_classifier([("rf", ExtraTreesLearner())]).fit(*make_numeric_data()).named_estimators_["rf"]
    )
    custom_cv_forest = (
        make_nash_classifier([("rf", ExtraTreesLearner())], cv=TimeSeriesSplit(3))
        .fit(*make_numeric_data())
        .named_estimators_["rf"]
    )
    assert len({estimator.random_state for estimator in default_cv_forest.estimators_}) == 5
    assert len(custom_cv_forest.estimators_) == 1


def test_fold_job_passes_time_budget_to_learner():
    class TimeLimitRecorder(LinearLearner):
        def _fit(self, dataset, time_budget):
            self.time_budget_ = time_budget

    fold = (np.arange(120), np.arange(0))
    job = FoldJob(
        LearnerSpec("timed", TimeLimitRecorder(), 0, "matrix"), fold, return_model=True, budget=TimeBudget(0, 0.5, True)
    )
    assert job.run(check_dataset(*make_numeric_data())).model.estimator.time_budget_ == 0


FOREST = RandomForestClassifier(50)


@pytest.mark.parametrize(
    ("spec", "dataset", "is_default_cv", "expected_out_of_bag"),
    [
        ({}, {}, True, True),
        ({}, {}, False, False),
        ({}, {"groups": GROUPS}, True, False),
        ({}, {"sample_weight": WEIGHTS}, True, False),
        ({}, dict(zip("Xy", make_data_with_duplicates(30))), True, False),
        ({"sampler": "smote"}, {}, True, False),
        ({"max_rows": 60}, {}, True, False),
        ({"estimator": RandomForestClassifier(50, bootstrap=False)}, {}, True, False),
        ({"estimator": RandomForestClassifier(50, class_weight="balanced")}, {}, True, False),
        ({"estimator": RandomForestClassifier(10)}, {}, True, False),
    ],
)
def test_out_of_bag_fast_path_eligibility(spec, dataset, is_default_cv, expected_out_of_bag):
    dataset = check_dataset(**dict(zip("Xy", make_numeric_data())) | dataset)
    spec = LearnerSpec(**{"name": "rf", "estimator": FOREST, "seed": 0} | spec)
    assert (
        isinstance(plan_jobs(spec, dataset, make_folds(3, dataset, 0), is_default_cv)[0], OutOfBagJob)
        == expected_out_of_bag
    )


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("spec", "params", "weights", "expected_shared_kernel"),
    [
        ({}, {}, None, True),
        ({}, {}, WEIGHTS, True),
        ({"estimator": SVC(kernel="linear")}, {}, None, False),
        ({"estimator": SVC(max_iter=3)}, {}, None, False),
        ({"preprocessor": StandardScaler()}, {}, None, False),
        ({"sampler": "smote"}, {}, None, False),
        ({"max_rows": 50}, {}, None, False),
        ({}, {"kernel": "linear"}, None, False),
        ({}, {}, np.where((np.arange(120) >= 40) & (make_numeric_data()[1] == 1), 0, 1), False),
    ],
)
def test_shared_kernel_fast_path_eligibility_and_scores(spec, params, weights, expected_shared_kernel):
    X, y = make_numeric_data()
    X[:40] *= 3  # Makes gamma="scale" differ between training folds.
    dataset = check_dataset(X, y, weights)
    folds = make_folds(KFold(3), dataset, 0)
    spec = LearnerSpec(**{"name": "svm", "estimator": SVC(), "seed": 0} | spec)
    jobs = make_scoring_jobs(spec, [{"C": 3} | params, {"C": 1}], dataset, folds)
    assert isinstance(jobs[0], SharedKernelJob) == expected_shared_kernel
    reference_result = FoldJob(spec, folds[0], candidates=({"C": 3} | params,)).run(dataset)
    assert np.allclose(jobs[0].run(dataset).scores[0, 0], reference_result.scores[0, 0], atol=0.01)


def make_knn_search():
    return GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, *range(15, 40)]}, scoring="roc_auc")


@pytest.mark.parametrize("n_splits", [1, 6])
def test_param_selection_supports_overlapping_and_single_splits(n_splits):
    """The first candidate, n_neighbors=1, has the lowest score and predicts only probabilities 0 and 1."""
    cv = ShuffleSplit(n_splits, test_size=0.5, random_state=0)
    X, y = make_numeric_data(400)
    oof_proba = make_nash_classifier([("knn", make_knn_search())], cv=cv).fit(X, y).oof_probabilities_[:, 0, 1]
    expected = make_nash_classifier([("knn", KNeighborsClassifier(25))], cv=cv).fit(X, y).oof_probabilities_[:, 0, 1]
    assert np.nanmean(np.abs(oof_proba - expected)) < 0.07


@pytest.mark.parametrize("use_groups", [False, True])
def test_param_selection_for_row_excludes_its_label(use_groups):
    X, y = make_numeric_data(200)
    y = np.random.default_rng(0).permutation(y)
    groups = np.arange(200) // 10 if use_groups else None
    cv = [(np.arange(100), np.arange(100, 200))]
    flipped_indices = 100 + np.flatnonzero(groups[100:] % 2 == 0) if use_groups else np.arange(100, 200, 2)
    y_flipped = y.copy()
    y_flipped[flipped_indices] = 1 - y[flipped_indices]
    models = [
        make_nash_classifier([("knn", make_knn_search())], cv=cv).fit(X, labels, groups=groups)
        for labels in (y, y_flipped)
    ]
    assert np.array_equal(models[0].oof_probabilities_[flipped_indices], models[1].oof_probabilities_[flipped_indices])
    assert not np.allclose(models[0].oof_probabilities_[100:], models[1].oof_probabilities_[100:])


def test_search_adjusts_calibrator_only_for_selected_candidate(monkeypatch):
    calls = []
    original_realign = results._adjust_calibrator_intercepts
    monkeypatch.setattr(
        results, "_adjust_calibrator_intercepts", lambda *args: calls.append(1) or original_realign(*args)
    )
    X, y = make_numeric_data()
    make_nash_classifier([("svm", GridSearchCV(SVC(), {"C": np.logspace(-2, 2, 9)}))]).fit(
        X, np.random.default_rng(0).permutation(y)
    )
    assert len(calls) == 1


def test_nash_final_estimator_is_scored_out_of_fold():
    X, y = make_numeric_data()
    model = make_multilevel_classifier(final_estimator=NashStackingClassifier(), cv=GroupKFold(3)).fit(
        X, y, groups=GROUPS
    )
    in_sample_proba = model.top_.game.blend(model.top_.blend.strategies)
    assert 1e-4 < np.abs(model.oof_probabilities_ - in_sample_proba).mean() < 0.1


def test_levels_train_on_out_of_fold_probabilities():
    X, y = make_numeric_data(200)
    model = make_multilevel_classifier([("memory", KNeighborsClassifier(1))]).fit(
        X, np.random.default_rng(0).permutation(y)
    )
    assert model.summary()["auc"].max() < 0.65


def test_threshold_is_tuned_on_out_of_fold_probabilities():
    learners = [("memory", KNeighborsClassifier(30, weights="distance"))]
    model = make_nash_classifier(learners, threshold="sensitivity", min_sensitivity=0.95).fit(*make_numeric_data(600))
    X_test, y_test = make_numeric_data(1000, seed=1)
    assert recall_score(y_test, model.predict(X_test)) > 0.9


@pytest.mark.parametrize("make_estimator", [make_nash_classifier, make_multilevel_classifier])
def test_compare_calls_member_predict_once_per_fold(make_estimator, spy):
    learners = [("spy", spy), ("lr", LogisticRegression())]
    compare({"stack": make_estimator(learners, cv=4)}, *make_numeric_data(), cv=2, members=True)
    assert [len(X_test) for _, X_test, _ in spy.log].count(60) == 2


def test_single_split_param_selection_with_missing_class():
    X, y = make_numeric_data(160)
    y[:2] = 2
    search = GridSearchCV(LogisticRegression(), {"C": [1e-6, 10]})
    oof_proba = (
        make_nash_classifier([("lr", search)], cv=ShuffleSplit(1, test_size=0.3, random_state=1))
        .fit(X, y)
        .oof_probabilities_
    )
    assert np.nanstd(oof_proba[:, 0, 1]) > 0.2


WRAPPERS = {
    "search": lambda: GridSearchCV(ExtraTreesLearner(), {"n_estimators": [20]}),
    "pipeline": lambda: make_pipeline(StandardScaler(), ExtraTreesLearner()),
}


@pytest.mark.parametrize("wrapper_name", WRAPPERS)
def test_wrapped_learner_inherits_stack_schema(wrapper_name):
    X, _ = make_messy_data(160)
    X = X.assign(patient_id=np.arange(160))
    learners = [("wrapped", WRAPPERS[wrapper_name]())]
    model = make_nash_classifier(learners, kinds={"patient_id": "number"}).fit(X, np.arange(160) > 80)
    assert model.summary()["auc"].min() > 0.95
    y_multiclass = pd.Series(np.r_[np.arange(150) % 15 * 7, 200:210], dtype="category")
    assert len(make_nash_classifier(learners, cv=2).fit(X, y_multiclass).classes_) == 25


def test_custom_transformer_with_estimator_param_receives_dataframe():
    class RedIndicatorTransformer(TransformerMixin, BaseEstimator):
        def __init__(self, estimator=None):
            self.estimator = estimator

        def fit(self, X, y=None):
            return self

        def transform(self, X):
            return X[["text"]] == "red"

    X, _ = make_messy_data()
    is_red = X["text"] == "red"
    assert (
        make_nash_classifier([("own", make_pipeline(RedIndicatorTransformer(), LogisticRegression()))])
        .fit(X, is_red)
        .score(X, is_red)
        == 1
    )


def test_wrong_predict_proba_shape_raises():
    class SingleColumnClassifier(LogisticRegression):
        def predict_proba(self, X):
            return super().predict_proba(X)[:, 1:]

    with pytest.raises(ValueError, match="'short' failed.*shape"):
        make_nash_classifier([("short", SingleColumnClassifier())]).fit(*make_numeric_data())


def test_learner_keeps_zero_weight_class_and_resets_after_failed_fit():
    X, y = make_numeric_data(class_count=3)
    model = LinearLearner().fit(X, y, sample_weight=y > 0)
    assert model.classes_.tolist() == [0, 1, 2]
    assert not model.predict_proba(X)[:, 0].any()
    with pytest.raises(ValueError, match="one class"):
        model.fit(X[:, :2], 0 * y)
    with pytest.raises(ValueError, match="not fitted"):
        model.predict(X[:, :2])
