import numpy as np
import pytest
from helpers import make_nash_classifier, make_numeric_data
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from nash_stacking import MultiLevelStackingClassifier, NashStackingClassifier, compare, default_learners
from nash_stacking.cross_fitting.engine import cross_fit
from nash_stacking.cross_fitting.fast_paths import SharedKernelJob
from nash_stacking.cross_fitting.folds import make_folds
from nash_stacking.cross_fitting.specs import LearnerSpec
from nash_stacking.cross_fitting.tuning import RunOptions
from nash_stacking.tasks.dataset import check_dataset


def make_noise_data(seed, row_count=300):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(row_count, 8)), (rng.random(row_count) < 0.2).astype(int)


def compute_inner_auc_on_noise(**params):
    models = [
        MultiLevelStackingClassifier(random_state=seed, **params).fit(*make_noise_data(seed)) for seed in range(3)
    ]
    return np.mean([model.summary()["auc"] for model in models], axis=0)


def test_inner_auc_on_noise_is_inflated_only_by_resample_first():
    assert np.abs(compute_inner_auc_on_noise() - 0.5).max() < 0.08
    assert compute_inner_auc_on_noise(resample_first=True)[-1] > 0.75


def test_cross_validated_auc_on_noise_is_chance_level():
    stacks = {"nash": NashStackingClassifier(), "multilevel": MultiLevelStackingClassifier()}
    assert (compare(stacks, *make_noise_data(9, row_count=600), cv=3).by_fold("auc").mean() - 0.5).abs().max() < 0.08


def test_oof_prediction_is_independent_of_row_label():
    X, y = make_numeric_data()
    folds = list(KFold(3).split(X))
    y_flipped = np.where(np.arange(120) < 10, 1 - y, y)
    oof_probas = [
        make_nash_classifier(default_learners(), cv=folds).fit(X, labels).oof_probabilities_
        for labels in (y, y_flipped)
    ]
    assert np.array_equal(oof_probas[0][:40], oof_probas[1][:40])
    assert not np.allclose(oof_probas[0][40:], oof_probas[1][40:])


@pytest.mark.parametrize("cv", [5, KFold(5, shuffle=True, random_state=0), "list"])
def test_duplicates_do_not_leak(cv):
    X, y = make_noise_data(0)
    sampled_indices = np.random.default_rng(0).integers(300, size=900)
    X, y = X[sampled_indices], y[sampled_indices]
    cv = list(KFold(5).split(X)) if cv == "list" else cv
    learners = [("knn", KNeighborsClassifier(1)), ("rf", RandomForestClassifier(50))]
    assert make_nash_classifier(learners, cv=cv).fit(X, y).summary()["auc"].max() < 0.62
    result = compare(dict(learners[:1]), X, y, cv=cv)
    assert result.scores["auc"].mean() < 0.6
    assert "duplicates" in str(result)
    assert compare(dict(learners[:1]), X, y, cv=cv, keep_copies_together=False).scores["auc"].mean() > 0.85


def test_duplicates_across_groups_are_excluded_from_training():
    X, y = make_noise_data(0, row_count=100)
    groups = np.arange(200) // 2
    folds = make_folds(4, check_dataset(np.vstack([X, X]), np.tile(y, 2), groups=groups), 0)
    assert all(set(train % 100).isdisjoint(test % 100) for train, test in folds)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(200))


@pytest.mark.parametrize("column_count", [2, 4, 7])
def test_coincidentally_equal_rows_preserve_accuracy(column_count):
    X = np.random.default_rng(0).integers(2, size=(800, column_count))
    assert compare({"knn": KNeighborsClassifier(1)}, X, X.sum(axis=1) % 2).scores["accuracy"].mean() > 0.97


def test_out_of_bag_matches_scikit_learn_and_handles_duplicates():
    X, y = make_noise_data(0)
    forest = RandomForestClassifier(60, oob_score=True, random_state=0)
    assert np.allclose(
        make_nash_classifier([("rf", forest)]).fit(X, y).oof_probabilities_[:, 0],
        forest.fit(X, y).oob_decision_function_,
    )
    duplicated_indices = np.flatnonzero(y)[:8]
    model = make_nash_classifier([("rf", forest)]).fit(
        np.vstack([X, X[duplicated_indices]]), np.append(y, y[duplicated_indices])
    )
    assert model.oof_probabilities_[300:, 0, 1].mean() < 0.4


@pytest.mark.parametrize(
    "svm", [SVC(), SVC(C=20, gamma=0.05, class_weight="balanced"), SVC(gamma="auto", class_weight={1: 3})]
)
def test_shared_kernel_matches_libsvm(svm):
    X, y = make_numeric_data(200)
    X, y = X * 3 + 1000, np.where(np.arange(200) < 40, 1, y + 1)
    dataset = check_dataset(X, y)
    folds = make_folds(4, dataset, 0)
    scores = SharedKernelJob(LearnerSpec("svm", svm, 0), folds, {}, 0).run(dataset).scores
    for fold_index, (train, test) in enumerate(folds):
        assert np.allclose(
            scores[0, fold_index][:, 1], svm.fit(X[train], y[train]).decision_function(X[test]), atol=0.02
        )


@pytest.mark.parametrize("scoring", ["roc_auc", "neg_log_loss", "f1", None])
@pytest.mark.parametrize(
    ("estimator", "grid"),
    [
        (KNeighborsClassifier(), {"n_neighbors": [1, 9, 31]}),
        (BaggingClassifier(random_state=0), {"n_estimators": [2, 5, 11]}),
    ],
)
def test_cross_fit_search_matches_grid_search(estimator, grid, scoring):
    X, y = make_numeric_data()
    dataset = check_dataset(X, y)
    search = GridSearchCV(estimator, grid, scoring=scoring, cv=make_folds(4, dataset, 0))
    (result,) = cross_fit([LearnerSpec("search", search, 0)], dataset, search.cv, RunOptions(nested=False))
    expected = cross_val_predict(search.fit(X, y).best_estimator_, X, y, cv=search.cv, method="predict_proba")
    assert result.best_params == search.best_params_
    assert np.allclose(result.out_of_fold, expected)
    assert roc_auc_score(y, result.out_of_fold[:, 1]) > 0.7


def test_compare_passes_groups_to_stack_in_pipeline(spy):
    X, y = make_numeric_data()
    X[:, 3] = groups = np.arange(120) // 4
    compare({"piped": make_pipeline(StandardScaler(), make_nash_classifier([("spy", spy)]))}, X, y, cv=2, groups=groups)
    assert len(spy.log) >= 10
    assert not any(set(X_train[:, 3]) & set(X_test[:, 3]) for X_train, X_test, _ in spy.log)
