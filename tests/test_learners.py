"""Tests for the default learners: agreement with reference libraries, and fitted state."""

import pickle
from unittest.mock import Mock

import lightgbm
import numpy as np
import pytest
from helpers import make_messy_data
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_t
from sklearn.datasets import make_classification
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression

from nash_stacking import NashStackingClassifier, NashStackingRegressor, default_learners
from nash_stacking.learners import base, forest, linear, trees
from nash_stacking.learners.kernel import NystroemLearner
from nash_stacking.learners.qda import RegularizedQDA
from nash_stacking.solvers import logistic
from nash_stacking.tasks import regression
from nash_stacking.tasks.output_layers import ClassificationOutput
from nash_stacking.utils.validation import convert_to_float32


def make_classification_data(row_count, class_count, seed=0):
    return make_classification(row_count, 12, n_informative=8, n_classes=class_count, flip_y=0.1, random_state=seed)


@pytest.mark.parametrize("class_count", [2, 3, 8])
def test_fixed_penalty_logistic_regression_matches_scikit_learn(class_count, monkeypatch):
    monkeypatch.setattr(logistic, "update_penalties", lambda *arguments: np.array([5.0]))
    monkeypatch.setattr(logistic, "_LOGIT_TOLERANCE", 1e-5)
    X, y = make_classification_data(800, class_count)
    weights = np.random.default_rng(0).uniform(0.5, 1.5, size=800)
    actual = logistic.predict_logistic(X, logistic.fit_logistic(X, np.eye(class_count)[y], weights))
    expected = LogisticRegression(C=1 / 5, tol=1e-8, max_iter=1000).fit(X, y, weights).predict_proba(X)
    assert np.allclose(actual, expected, atol=2e-3)


@pytest.mark.parametrize("compile_threshold", [0, np.inf], ids=["compiled", "numpy"])
@pytest.mark.parametrize(("class_count", "leaf_count"), [(2, 2), (2, 20), (3, 20), (2, 150)])
def test_flat_boosted_trees_match_lightgbm(compile_threshold, class_count, leaf_count, monkeypatch):
    monkeypatch.setattr(trees, "_MIN_COMPILED_TRAVERSALS", compile_threshold)
    X, y = make_classification_data(1001, class_count)
    X = convert_to_float32(X)
    objective = {"objective": "binary"} if class_count == 2 else {"objective": "multiclass", "num_class": class_count}
    params = objective | {"num_leaves": leaf_count, "min_data_in_leaf": 1, "verbose": -1}
    booster = lightgbm.train(params, lightgbm.Dataset(X, y), 15)
    raw_scores = trees.sum_leaf_values(trees.convert_lightgbm_trees(booster), X)
    assert np.allclose(raw_scores, booster.predict(X, raw_score=True).reshape(len(X), -1), atol=1e-5)


@pytest.mark.parametrize("compile_threshold", [0, np.inf], ids=["compiled", "numpy"])
def test_flat_forest_matches_scikit_learn(compile_threshold, monkeypatch):
    monkeypatch.setattr(trees, "_MIN_COMPILED_TRAVERSALS", compile_threshold)
    X, y = make_classification_data(1001, 4)
    model = ExtraTreesClassifier(10, min_samples_leaf=3, max_leaf_nodes=80, random_state=0).fit(X[:500], y[:500])
    leaf_value_sums = trees.sum_leaf_values(
        [trees.convert_sklearn_trees([tree.tree_ for tree in model.estimators_], ClassificationOutput())],
        convert_to_float32(X),
    )
    assert np.allclose(leaf_value_sums / 2550, model.predict_proba(X), atol=1 / 500)


@given(st.floats(-1e30, 1e30), st.integers(-1, 1))
def test_threshold_rounding_preserves_comparisons(threshold, direction):
    value = np.float32(threshold)
    value = np.nextafter(value, np.float32(direction * np.inf)) if direction else value
    assert (value > trees._round_down_to_float32(np.array([threshold]))[0]) == (float(value) > threshold)


def test_qda_matches_multivariate_t():
    X, y = make_classification_data(600, 3)
    model = RegularizedQDA().fit(X, y)
    features = model.standardizer_.transform(X)
    scale_matrices = [np.linalg.inv(root.T.astype(float) @ root) for root in model.inverse_choleskys_]
    densities = np.array(
        [
            multivariate_t(mean, scale_matrix, df=10).pdf(features)
            for mean, scale_matrix in zip(model.means_, scale_matrices)
        ]
    )
    densities *= np.bincount(y)[:, None]
    assert np.allclose(model.predict_proba(X), (densities / densities.sum(axis=0)).T, atol=1e-3)
    assert np.allclose(model.means_[1], features[y == 1].mean(axis=0))


@pytest.mark.parametrize("row_count", [20, 500])
def test_landmarks_differ_from_training_rows(row_count):
    X, y = make_classification_data(row_count, 2)
    model = NystroemLearner(random_state=0).fit(X, y)
    X_scaled = model.standardizer_.transform(X)[:, model.feature_indices_] * model.scales_
    nearest_neighbor_distances = np.sort(np.linalg.norm(X_scaled[:, None] - X_scaled, axis=2), axis=1)[:, 1]
    assert np.linalg.norm(model.landmarks_[:, None] - X_scaled, axis=2).min() > nearest_neighbor_distances.min() / 10
    assert len(model.landmarks_) <= row_count / 2


def test_landmarks_differ_from_repeated_patient_rows():
    X, y = make_classification_data(60, 2)
    model = NystroemLearner(random_state=0).fit(X.repeat(4, axis=0), y.repeat(4), groups=np.arange(60).repeat(4))
    X_scaled = model.standardizer_.transform(X)[:, model.feature_indices_] * model.scales_
    assert np.linalg.norm(model.landmarks_[:, None] - X_scaled, axis=2).min() > 1e-3


def test_qda_mean_differs_from_singleton_class_row():
    X, y = make_classification_data(60, 2)
    model = dict(default_learners())["qda"].fit(X, np.append(2, y[1:]))
    assert np.linalg.norm(model.means_ - model.standardizer_.transform(X[:1]), axis=1).min() > 0.1


def iter_nested_values(value):
    yield value
    children = vars(value).values() if hasattr(value, "__dict__") else value if isinstance(value, list | tuple) else ()
    for child in children:
        yield from iter_nested_values(child)


def test_fitted_learners_store_no_per_row_arrays_or_third_party_objects():
    stack = NashStackingClassifier(effort="high", random_state=0).fit(*make_messy_data(row_count=237, class_count=3))
    models = [model for crossfit in stack.cross_fit_results_ for model in crossfit.models]
    nested_values = [
        value for model in models for value in iter_nested_values([model.estimator, model.feature_engineer])
    ]
    assert len(models) > len(default_learners())
    assert (
        max(
            len(repr(estimator).splitlines())
            for estimator in [*stack.named_estimators_.values(), *(model.estimator for model in models)]
        )
        < 4
    )
    assert {type(value).__module__.split(".")[0] for value in nested_values} == {"builtins", "numpy", "nash_stacking"}
    # Exclude tree arrays: their node count can equal the row count by coincidence.
    tree_array_ids = {
        id(array) for value in nested_values if isinstance(value, trees.FlatTrees) for array in vars(value).values()
    }
    arrays = [value for value in nested_values if isinstance(value, np.ndarray) and id(value) not in tree_array_ids]
    assert not [array.shape for array in arrays if {237, 189, 190} & set(array.shape[:1])]


def test_forest_size_is_bounded_in_row_count():
    model = dict(default_learners())["rf"]
    sizes = [len(pickle.dumps(model.fit(*make_classification_data(row_count, 6)))) for row_count in (4000, 16_000)]
    assert sizes[1] < 1.05 * sizes[0] < 900_000


def test_fold_cache_removes_repeated_fits_and_preserves_predictions(monkeypatch):
    X = np.random.default_rng(0).normal(size=(120, 4))
    y = X.sum(axis=1)
    y[::40] = 300  # Outliers, which require the pilot regression.
    spies = []
    for module, name in [
        (regression, "winsorize_unexplained_outliers"),
        (linear, "_fit_additive_model"),
        (forest, "fit_extra_trees"),
    ]:
        spies.append(Mock(wraps=getattr(module, name)))
        monkeypatch.setattr(module, name, spies[-1])
    actual = NashStackingRegressor(cv=2, random_state=0).fit(X, y).predict(X)
    cached_call_counts = np.array([spy.call_count for spy in spies])
    for spy in spies:
        spy.reset_mock()
    monkeypatch.setattr(base, "_MAX_SHARED_CACHE_ROWS", 0)
    expected = NashStackingRegressor(cv=2, random_state=0).fit(X, y).predict(X)
    assert np.array_equal(actual, expected)
    assert (cached_call_counts < [spy.call_count for spy in spies]).all()
