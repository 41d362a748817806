"""Tests for particle_swarm, constriction and PSOSearchCV."""

import numpy as np
import pytest
from helpers import make_numeric_data
from hypothesis import given
from hypothesis import strategies as st
from sklearn import config_context
from sklearn.linear_model import Ridge
from sklearn.metrics import f1_score, recall_score, roc_auc_score
from sklearn.model_selection import GroupKFold, KFold, cross_val_score
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from nash_stacking import PSOSearchCV, constriction, particle_swarm

SMALL_SEARCH_PARAMS = {"swarm_size": 4, "max_iter": 3, "random_state": 0}


@given(st.integers(0, 10**6))
def test_particle_swarm_respects_bounds_and_velocity_clamp(seed):
    result = particle_swarm(np.sum, [(-1, 4), (10, 20)], 5, 30, seed)
    assert (result.positions >= [-1, 10]).all()
    assert (result.positions <= [4, 20]).all()
    assert (np.abs(np.diff(result.positions, axis=0)) <= np.array([1, 2]) + 1e-9).all()
    assert (np.diff(result.history) <= 0).all()
    assert result.fun == result.x.sum() == result.positions.sum(axis=2).min()


def test_particle_swarm_uses_local_rng_and_ignores_nan():
    global_rng_state = np.random.get_state()[1].copy()
    results = [
        particle_swarm(lambda x: np.nan if x[0] < 0 else (x[0] - 1) ** 2, [(-3, 3)], random_state=seed)
        for seed in (1, 1, None)
    ]
    assert np.array_equal(results[0].positions, results[1].positions)
    assert results[0].x == pytest.approx([1], abs=1e-3)
    assert np.array_equal(np.random.get_state()[1], global_rng_state)


def test_invalid_parameters_raise():
    with pytest.raises(ValueError, match="above 4"):
        constriction(1, 1)
    with pytest.raises(ValueError, match="low <= high"):
        particle_swarm(np.sum, [(1, 0)])
    with pytest.raises(ValueError, match=r"search_space\['C'\] must have .* low > 0 for 'log'"):
        PSOSearchCV(SVC(), {"C": (0, 1, "log")}).fit(*make_numeric_data())


def score_auc_f1_gmeasure(model, X, y):
    y_pred = model.predict(X)
    g_measure = np.sqrt(recall_score(y, y_pred, average=None).prod())
    return np.mean([roc_auc_score(y, model.decision_function(X)), f1_score(y, y_pred), g_measure])


@pytest.mark.parametrize(
    ("scoring", "reference_scoring"), [("roc_auc",) * 2, ("accuracy",) * 2, ("auc_f1_gmeasure", score_auc_f1_gmeasure)]
)
def test_search_scores_match_cross_val_score(scoring, reference_scoring):
    X, y = make_numeric_data()
    search = PSOSearchCV(SVC(), {"C": (0.01, 100, "log")}, scoring=scoring, cv=KFold(3), **SMALL_SEARCH_PARAMS).fit(
        X, y
    )
    expected = cross_val_score(SVC(**search.best_params_), X, y, scoring=reference_scoring, cv=KFold(3)).mean()
    assert search.best_score_ == pytest.approx(expected)
    assert search.cv_results_["rank_test_score"][search.best_index_] == 1
    assert (search.predict(X) == search.best_estimator_.predict(X)).all()
    assert search.scoring == scoring


@pytest.mark.parametrize("enable_routing", [False, True])
def test_search_supports_integer_ranges_groups_and_multiclass(enable_routing):
    search = PSOSearchCV(DecisionTreeClassifier(), {"max_depth": (1, 3)}, cv=GroupKFold(3), **SMALL_SEARCH_PARAMS)
    with config_context(enable_metadata_routing=enable_routing):
        depths = list(
            search.fit(*make_numeric_data(class_count=3), groups=np.arange(120) // 4).cv_results_["param_max_depth"]
        )
    assert len(set(depths)) == len(depths)
    assert set(depths) <= {1, 2, 3}
    assert search.best_score_ > 0.7


def test_search_supports_regressors_and_multimetric_scoring():
    X, _ = make_numeric_data()
    search = PSOSearchCV(
        Ridge(),
        {"alpha": (1e-3, 1e3, "log")},
        scoring=["r2", "neg_mean_absolute_error"],
        refit="r2",
        **SMALL_SEARCH_PARAMS,
    )
    assert search.fit(X, X[:, 0]).best_score_ > 0.99
