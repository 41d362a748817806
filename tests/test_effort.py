"""Tests for effort="high": additional learners, repeated cross-validation, n_jobs and time_limit."""

import time

import numpy as np
import pytest
from helpers import SpyClassifier, make_fast_learners, make_messy_data, make_nash_classifier, make_numeric_data
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, KFold

from nash_stacking import NashStackingClassifier, default_learners
from nash_stacking.cli import main


def make_high_effort_classifier(**params):
    return NashStackingClassifier(**{"effort": "high", "random_state": 0} | params)


def test_high_effort_is_independent_of_n_jobs():
    X, y = make_messy_data(90)
    serial_model, parallel_model = (make_high_effort_classifier(n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2))
    assert np.array_equal(serial_model.predict_proba(X), parallel_model.predict_proba(X))
    assert serial_model.nash_gap_ < 1e-8


def test_high_effort_reduces_log_loss_on_deterministic_target():
    X = np.random.default_rng(1).uniform(1, 5, size=(3300, 5))
    y = (X[:, 0] > X[:, 1] + 0.5) ^ (X[:, 2] > X[:, 3])
    losses = [
        log_loss(y[300:], make_high_effort_classifier(effort=effort).fit(X[:300], y[:300]).predict_proba(X[300:]))
        for effort in ("normal", "high")
    ]
    assert losses[1] < 0.95 * losses[0]


def test_high_effort_auc_is_chance_level_on_random_labels():
    rng = np.random.default_rng(0)
    model = make_high_effort_classifier().fit(rng.normal(size=(400, 6)), rng.integers(2, size=400))
    assert model.summary()["auc"].max() < 0.6


def test_repeats_use_distinct_group_disjoint_folds(spy):
    X, y = make_numeric_data()
    X[:, 3] = groups = np.arange(len(y)) // 4
    make_nash_classifier([("spy", spy)], effort="high", cv=3).fit(X, y, groups=groups)
    assert len({frozenset(X_test[:, 3]) for _, X_test, _ in SpyClassifier.log}) == 4 * 3
    assert not any(set(X_train[:, 3]) & set(X_test[:, 3]) for X_train, X_test, _ in SpyClassifier.log)


def test_custom_cv_is_not_reshuffled():
    X, y = make_numeric_data()
    normal_effort_model, high_effort_model = (
        make_nash_classifier(effort=effort, cv=KFold(3)).fit(X, y) for effort in ("normal", "high")
    )
    assert np.array_equal(normal_effort_model.oof_probabilities_, high_effort_model.oof_probabilities_)


def test_member_probabilities_match_named_estimators():
    X, y = make_numeric_data()
    search = GridSearchCV(LogisticRegression(), {"C": [0.01, 1]})
    model = make_nash_classifier([*make_fast_learners(), ("search", search)], effort="high").fit(X, y)
    member_proba = model.member_probabilities(X)
    assert list(member_proba) == ["lr", "dt", "search"]
    assert all(
        np.allclose(member_proba[name], learner.predict_proba(X)) for name, learner in model.named_estimators_.items()
    )


def test_time_limit_keeps_completed_repeats(spy, monkeypatch):
    X, y = make_numeric_data()
    # The mocked clock advances 1 s per predict_proba call, so time_limit expires during the third repeat.
    monkeypatch.setattr(time, "time", lambda: float(len(SpyClassifier.log)))
    learners = [("boost", dict(default_learners())["boost"]), ("spy", spy)]
    model = make_nash_classifier(learners, effort="high", time_limit=12.5 / 0.9).fit(X, y)
    assert len(SpyClassifier.log) == 13
    assert len(model.named_estimators_["boost"].estimators_) == 15
    assert np.isfinite(model.oof_probabilities_).all()


def test_expired_time_limit_returns_fitted_model():
    assert list(make_high_effort_classifier(time_limit=1e-6).fit(*make_numeric_data()).named_estimators_) == ["lr"]


def test_high_effort_learners_accept_nested_params():
    model = clone(
        make_high_effort_classifier().set_params(wide_mlp="drop", pair_rf__learner__n_estimators=2, cv=2)
    ).fit(*make_numeric_data())
    assert "wide_mlp" not in model.named_estimators_
    assert len(model.named_estimators_["pair_rf"].estimators_[0].learner_.trees_.roots) == 2


def test_effort_selects_learners_after_nested_set_params():
    model = clone(NashStackingClassifier().set_params(rf__n_estimators=3)).set_params(effort="high")
    assert model.get_params()["rf__n_estimators"] == 3
    assert "weighted_mlp" in model.get_params()
    model = clone(model.set_params(weighted_mlp__weight_decay=2)).set_params(effort="normal").fit(*make_numeric_data())
    assert "weighted_mlp" not in model.named_estimators_
    assert model.named_estimators_["rf"].estimators_[0].n_estimators == 3


@pytest.mark.parametrize("learners", [None, make_fast_learners()])
def test_invalid_effort_raises(learners):
    with pytest.raises(ValueError, match="effort must be one of .* got 'max'"):
        make_high_effort_classifier(estimators=learners, effort="max").fit(*make_numeric_data())


def test_cli_effort_option(capsys):
    assert main(["evaluate", "statlog_heart", "--effort", "high", "--folds", "2", "--jobs", "1"]) == 0
    assert "pair_boost" in capsys.readouterr().out
    assert main(["evaluate", "statlog_heart", "--effort", "high", "--model", "multilevel"]) == 1
    assert "--effort high applies only to the default Nash stack" in capsys.readouterr().err
