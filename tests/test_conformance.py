import numpy as np
import pytest
from helpers import (
    make_fast_learners,
    make_messy_data,
    make_multilevel_classifier,
    make_nash_classifier,
    make_numeric_data,
)
from sklearn import config_context
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import nash_stacking
from nash_stacking import (
    IQRCapper,
    MultiLevelStackingClassifier,
    NashStackingClassifier,
    NashStackingRegressor,
    PSOSearchCV,
    TableEncoder,
    ZeroToMedian,
    default_learners,
)
from nash_stacking.cross_fitting.specs import clone_with_seed


def get_expected_failed_checks(estimator):
    return {"check_sample_weight_equivalence_on_dense_data": "Repeated rows change folds and medians; weights do not."}


# The estimator checks trigger warnings intentionally.
@pytest.mark.filterwarnings("default")
@parametrize_with_checks(
    [
        # The checks concern the API, which the number of folds does not affect.
        NashStackingClassifier(cv=2),
        NashStackingRegressor(cv=2),
        MultiLevelStackingClassifier(cv=2),
        ZeroToMedian([0]),
        TableEncoder(scale=True),
        IQRCapper(),
        *(learner for _, learner in default_learners("high")),
        *(learner for _, learner in default_learners("high", "regression")),
        PSOSearchCV(LogisticRegression(), {"C": (0.1, 10.0)}, cv=2, swarm_size=2, max_iter=2, error_score="raise"),
    ],
    expected_failed_checks=get_expected_failed_checks,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_public_names_are_importable():
    assert all(getattr(nash_stacking, name) is not None for name in nash_stacking.__all__)


@pytest.mark.parametrize("make_estimator", [NashStackingClassifier, NashStackingClassifier.from_paper])
def test_nested_learner_params_persist_after_clone(make_estimator):
    model = clone(make_estimator().set_params(rf__max_depth=2, lr="drop")).fit(*make_numeric_data())
    forest = model.named_estimators_["rf"]
    first_estimator = forest.estimators_[0]
    node_count = (
        first_estimator.tree_.node_count
        if hasattr(first_estimator, "tree_")
        else np.diff(first_estimator.trees_.roots).max()
    )
    assert node_count <= 7
    assert "lr" not in model.named_estimators_
    assert make_estimator().get_params()["rf__max_depth"] is None


@pytest.mark.parametrize("make_estimator", [make_nash_classifier, make_multilevel_classifier])
def test_grid_search_routes_groups_through_pipeline(make_estimator, spy):
    X, y = make_numeric_data()
    X[:, 3] = groups = np.arange(len(y)) // 4
    pipeline = make_pipeline(
        StandardScaler(),
        make_estimator(
            [*make_fast_learners(), ("spy", spy)],
            **({"sampler": None} if make_estimator is make_multilevel_classifier else {}),
        ),
    )
    with config_context(enable_metadata_routing=True):
        search = GridSearchCV(pipeline, {f"{pipeline.steps[-1][0]}__lr__C": [0.1, 1]}, cv=GroupKFold(2))
        assert search.fit(X, y, groups=groups).best_score_ > 0.6
    assert spy.log
    assert not any(set(X_train[:, 3]) & set(X_test[:, 3]) for X_train, X_test, _ in spy.log[:5])


@pytest.mark.parametrize("make_estimator", [make_nash_classifier, make_multilevel_classifier])
def test_compatible_with_tuned_threshold_classifier(make_estimator):
    X, y = make_numeric_data()
    assert TunedThresholdClassifierCV(make_estimator(), cv=2).fit(X, y).score(X, y) > 0.7


@pytest.mark.parametrize("name", [name for name, _ in default_learners("high")])
def test_default_learner_predictions_match_standalone_and_stacked(name):
    X, y = make_messy_data()
    learner = clone_with_seed(dict(default_learners("high"))[name], 0)
    stacked_proba = make_nash_classifier([(name, learner)], cv="in_sample").fit(X, y).member_probabilities(X)[name]
    assert np.allclose(clone(learner).fit(X, y).predict_proba(X[X.columns[::-1]]), stacked_proba)


@pytest.mark.parametrize("name", [name for name, _ in default_learners("high")])
def test_sample_weight_affects_default_learners(name):
    X, y = make_numeric_data(300)
    X = X.round()  # Creates duplicate rows with different labels, so even deep trees have impure leaves.
    learner = clone_with_seed(dict(default_learners("high"))[name], 0)
    unweighted_proba, weighted_proba = (
        clone(learner).fit(X, y, weights).predict_proba(X)[:, 1] for weights in (None, 1 + 19 * y)
    )
    assert weighted_proba.mean() > unweighted_proba.mean() + 0.05
