"""Synthetic datasets, fast estimator factories and test doubles shared by the tests."""

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from nash_stacking import MultiLevelStackingClassifier, NashStackingClassifier, NashStackingRegressor, PSOSearchCV


def make_numeric_data(row_count=120, class_count=2, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(row_count) % class_count)
    return rng.normal(size=(row_count, 4)) + y[:, None] * [1.5, 0.5, 0, 0], y


def make_messy_data(row_count=120, class_count=2, seed=0):
    X, y = make_numeric_data(row_count, class_count, seed)
    rng = np.random.default_rng(seed + 1)
    table = pd.DataFrame(X, columns=list("abcd"), index=rng.permutation(row_count) * 3)
    table["text"] = rng.choice(["red", "green", "blue", None], row_count)
    table["level"] = pd.Categorical(rng.choice([10, 20, 30], row_count))
    table["flag"] = pd.array(rng.choice([True, False, None], row_count), dtype="boolean")
    table["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=row_count), unit="D")
    table.loc[table.index[::7], "b"] = np.nan
    return table, pd.Series(np.array(["ill", "well", "worse"])[y], table.index)


def make_hospital_data(row_count=300, class_count=2, seed=0):
    """Return a table with every column kind, including identifying values that a model file must not contain."""
    rng = np.random.default_rng(seed)
    X, y = make_messy_data(row_count, class_count, seed)
    class_indices = pd.factorize(y, sort=True)[0]
    X["left"] = X["day"] + pd.to_timedelta(rng.poisson(2 + 3 * class_indices), unit="D")
    X["record"] = pd.Categorical([f"MRN-{number}" for number in rng.choice(10**7, row_count, replace=False)])
    X["surname"] = [
        f"Surname{letter}"
        for letter in np.array(list("abcdefghijklmnopqrstuvwxyz") * 2)[class_indices + rng.integers(30, size=row_count)]
    ]
    X["postcode"] = [f"0{number}" for number in rng.integers(7310, 7350, size=row_count)]
    X["weight"] = ["ask Dr Quillfeather"] + [f"{value:.1f} kg" for value in rng.normal(75, 9, row_count - 1)]
    words = np.array("fever cough dizzy fall wheeze rash nausea tired pale sore".split())
    X["note"] = [
        " ".join(["Xylophonist", "with", *rng.choice(words[class_index : class_index + 7], 5)])
        for class_index in class_indices
    ]
    return X, y


def make_repeated_visits(patient_count, visits_per_patient, seed=0):
    """Return X, y and patient IDs. The log odds depend on column 0 and a per-patient random effect."""
    rng = np.random.default_rng(seed)
    patient_ids = np.arange(patient_count).repeat(visits_per_patient)
    X = rng.normal(size=(patient_count, 3))[patient_ids] + 0.3 * rng.normal(size=(len(patient_ids), 3))
    log_odds = X[:, 0] - 1 + rng.normal(size=patient_count)[patient_ids]
    return X, (rng.random(len(X)) < expit(log_odds)).astype(int), patient_ids


def make_regression_data(row_count=120, seed=0):
    """Return four features and a continuous target that is linear in the first two."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, 4))
    return X, 20 + 2 * X[:, 0] + X[:, 1] + rng.normal(size=row_count)


def make_hospital_stays(row_count=300, seed=0):
    """Return the `make_hospital_data` features and a right-skewed length-of-stay target."""
    X, _ = make_hospital_data(row_count, seed=seed)
    noise = np.random.default_rng(seed + 2).normal(size=row_count)
    return X, np.exp(1.5 + 0.3 * X["a"] + 0.3 * X["text"].isin(["red"]) + 0.2 * noise).rename("stay")


def make_regression_visits(patient_count, visits_per_patient, seed=0, signal=1):
    """Return the `make_repeated_visits` features and patient IDs with a continuous target."""
    X, _, patient_ids = make_repeated_visits(patient_count, visits_per_patient, seed)
    rng = np.random.default_rng(seed + 1000)
    return (
        X,
        signal * X[:, 0] + rng.normal(size=patient_count)[patient_ids] + 0.3 * rng.normal(size=len(X)),
        patient_ids,
    )


def make_drifting_data(row_count=900, strength=0.45, seed=0):
    """Return a binary target whose probability is periodic in the date column, with amplitude `strength`."""
    rng = np.random.default_rng(seed)
    day_offsets = rng.integers(1500, size=row_count)
    X = pd.DataFrame(
        {"seen": pd.Timestamp("2019-01-01") + pd.to_timedelta(day_offsets, "D"), "age": rng.normal(size=row_count)}
    )
    return X, rng.random(row_count) < 0.5 + strength * np.sin(day_offsets / 40) + (0.45 - strength) * np.tanh(X["age"])


class FixedLogisticModel(ClassifierMixin, BaseEstimator):
    """Logistic model with fixed `intercept` and `coef`; `fit` is a no-op."""

    classes_ = np.array([0, 1])

    def __init__(self, intercept, coef):
        self.intercept = intercept
        self.coef = coef

    def __sklearn_is_fitted__(self):
        return True

    def fit(self, X, y):
        return self

    def predict_proba(self, X):
        return expit(np.outer(self.intercept + np.asarray(X) @ self.coef, [-1, 1]))

    def predict(self, X):
        return self.predict_proba(X).argmax(axis=1)


def make_fast_learners():
    return [("lr", LogisticRegression()), ("dt", DecisionTreeClassifier(max_depth=3))]


def make_nash_classifier(learners=None, **params):
    return NashStackingClassifier(learners or make_fast_learners(), **{"random_state": 0} | params)


def make_nash_regressor(learners=None, **params):
    learners = learners or [("line", Ridge()), ("dt", DecisionTreeRegressor(max_depth=3))]
    return NashStackingRegressor(learners, **{"random_state": 0} | params)


def make_multilevel_classifier(learners=None, **params):
    final_estimator = PSOSearchCV(SVC(), {"C": (0.1, 10.0)}, swarm_size=2, max_iter=2)
    levels = [learners or make_fast_learners(), [("meta", LogisticRegression())]]
    return MultiLevelStackingClassifier(levels, **{"final_estimator": final_estimator, "random_state": 0} | params)


class SpyClassifier(ClassifierMixin, BaseEstimator):
    """Appends (X_train, X_test, sample_weight) to `SpyClassifier.log` on each `predict_proba` call."""

    log = []

    def fit(self, X, y, sample_weight=None):
        self.classes_, self.X_train_, self.sample_weight_ = np.unique(y), np.asarray(X), sample_weight
        return self

    def predict_proba(self, X):
        SpyClassifier.log.append((self.X_train_, np.asarray(X), self.sample_weight_))
        return np.full((len(X), len(self.classes_)), 1 / len(self.classes_))

    def predict(self, X):
        return self.classes_[np.zeros(len(X), dtype=int)]
