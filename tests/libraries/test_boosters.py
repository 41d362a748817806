"""Tests for XGBoost, LightGBM and CatBoost as base learners. Run by `make test-libraries`."""

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from helpers import (
    make_hospital_stays,
    make_messy_data,
    make_multilevel_classifier,
    make_nash_classifier,
    make_nash_regressor,
    make_numeric_data,
)
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier, XGBRegressor

from nash_stacking import TableEncoder, compare


def make_xgboost(**params):
    return XGBClassifier(n_estimators=10, n_jobs=1, **params)


def make_lightgbm(**params):
    return LGBMClassifier(n_estimators=15, min_child_samples=5, verbose=-1, n_jobs=1, **params)


def make_catboost(**params):
    return CatBoostClassifier(iterations=15, depth=3, verbose=0, allow_writing_files=False, thread_count=1, **params)


parametrize_boosters = pytest.mark.parametrize("make_booster", [make_xgboost, make_lightgbm, make_catboost])
parametrize_stack_factories = pytest.mark.parametrize("make_stack", [make_nash_classifier, make_multilevel_classifier])


@parametrize_boosters
@pytest.mark.parametrize("labels", [["well", "ill"], [False, True], [-1, 7], [1.0, 2.0], ["c", "a", "b"], [1, 2, 3]])
def test_member_probabilities_match_standalone_booster_for_all_label_types(make_booster, labels):
    X, y = make_numeric_data(class_count=len(labels))
    y_labels = np.array(labels)[y]
    model = make_nash_classifier([("boost", make_booster(random_state=0))]).fit(X, y_labels)
    standalone = make_booster(random_state=0).fit(X, np.unique(y_labels, return_inverse=True)[1])
    assert np.allclose(model.member_probabilities(X)["boost"], standalone.predict_proba(X), atol=1e-6)
    assert (np.ravel(model.named_estimators_["boost"].predict(X)) == y_labels).mean() > 0.6
    assert compare({"boost": make_booster()}, X, y_labels, cv=2).scores["accuracy"].mean() > 0.5


@parametrize_boosters
@parametrize_stack_factories
def test_boosters_support_special_column_names_and_mixed_data(make_booster, make_stack):
    X, y = make_messy_data()
    X = X.rename(columns={"a": "age [y]", "b": "age {y}", "c": 'waist:"hip"', "d": "<5, or more"})
    X["band"] = np.resize(["<40", "[40, 60)", "60 +", "60_+"], 120)
    model = make_stack([("boost", make_booster())]).fit(X, y)
    assert model.score(X, y) > 0.75
    assert compare({"boost": make_booster()}, X, y, cv=3).scores["auc"].mean() > 0.7


@parametrize_stack_factories
@pytest.mark.parametrize(
    "member",
    [
        make_catboost(cat_features=["text", "level"]),
        make_catboost(cat_features=[4]),
        make_catboost(class_weights={"ill": 1, "well": 1.5}),
        make_xgboost(enable_categorical=True),
        make_lightgbm(class_weight={"ill": 1, "well": 1.5}),
        make_pipeline(StandardScaler(), make_xgboost()),
        make_pipeline(TableEncoder(), make_xgboost()),
        make_pipeline(TableEncoder(), make_lightgbm()),
        GridSearchCV(make_xgboost(), {"max_depth": [1, 3]}),
    ],
)
def test_boosters_with_library_specific_parameters(make_stack, member):
    X, y = make_messy_data()
    X = X.rename(columns={"d": "d [cm]"})
    y = y.where(X["text"] != "red", "ill")
    assert make_stack([("boost", member)]).fit(X, y).score(X, y) > 0.75
    assert compare({"boost": member, "stack": make_stack([("boost", member)])}, X, y, cv=2).scores["auc"].mean() > 0.7


@parametrize_boosters
def test_training_fold_missing_first_class(make_booster):
    X, y = make_numeric_data()
    y = y + 1
    y[0] = 0
    assert make_nash_classifier([("boost", make_booster())]).fit(pd.DataFrame(X), y).score(pd.DataFrame(X), y) > 0.75


@pytest.mark.parametrize(
    "booster",
    [
        XGBRegressor(n_estimators=10, n_jobs=1),
        XGBRegressor(n_estimators=10, n_jobs=1, enable_categorical=True),
        LGBMRegressor(n_estimators=30, min_child_samples=5, verbose=-1, n_jobs=1),
        CatBoostRegressor(
            iterations=30, depth=3, verbose=0, allow_writing_files=False, thread_count=1, cat_features=["text"]
        ),
    ],
)
def test_booster_regressors_support_special_column_names_and_mixed_data(booster):
    X, y = make_hospital_stays()
    X = X[["a", "b", "text", "day"]].rename(columns={"a": "age [y]", "b": 'waist:"hip"'})
    assert make_nash_regressor([("boost", booster)]).fit(X[:200], y[:200]).score(X[200:], y[200:]) > 0.4
    assert compare({"boost": booster}, X, y, cv=2).metrics().loc["r2", "value"] > 0.4
