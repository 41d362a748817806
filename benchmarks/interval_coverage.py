"""Estimate the coverage of each 95% confidence interval for the population score of the model fitted on all rows."""

import logging
import warnings
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from harness import ResultStore
from joblib import Parallel, delayed
from scipy.special import softmax
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from nash_stacking import NashStackingClassifier, compare, validate
from nash_stacking.metrics.calibration import estimate_calibration
from nash_stacking.metrics.classification import compute_classification_metrics
from nash_stacking.metrics.intervals import PooledPredictions

FEATURE_COUNT = 6
POPULATION_SIZE = 20_000
LEARNERS = {
    "logistic": (LogisticRegression(), 300),
    "naive Bayes": (GaussianNB(), 300),
    "tree": (DecisionTreeClassifier(max_depth=3, min_samples_leaf=10, random_state=0), 300),
    "Nash stack": (NashStackingClassifier(random_state=0), 75),
}


@dataclass(frozen=True)
class Scenario:
    cluster_count: int
    signal_strength: float = 1.0
    intercept: float = 0.0
    mean_cluster_size: int = 1
    class_count: int = 2

    def sample_data(self, cluster_count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return `X`, `y` and groups. Rows in a cluster have correlated features and share a latent random effect."""
        cluster_sizes = rng.geometric(1 / self.mean_cluster_size, cluster_count)
        X = rng.normal(size=(cluster_count, FEATURE_COUNT)).repeat(cluster_sizes, axis=0)
        X += 0.4 * rng.normal(size=X.shape) * (self.mean_cluster_size > 1)
        random_effect = rng.normal(size=cluster_count).repeat(cluster_sizes) * 1.5 * (self.mean_cluster_size > 1)
        logits = np.zeros((len(X), self.class_count))
        logits[:, 1] = self.intercept + self.signal_strength * (X[:, 0] + 0.7 * X[:, 1] + 0.4 * X[:, 2]) + random_effect
        logits[:, 2:] = self.intercept + self.signal_strength * X[:, 1 : self.class_count - 1]
        y = (softmax(logits, axis=1).cumsum(axis=1) < rng.random((len(X), 1))).sum(axis=1)
        return X, y, np.arange(cluster_count).repeat(cluster_sizes)


SCENARIOS = {
    "small": Scenario(80),
    "large": Scenario(1000),
    "imbalanced": Scenario(300, intercept=-3),
    "grouped": Scenario(60, mean_cluster_size=5),
    "grouped, imbalanced": Scenario(100, intercept=-3, mean_cluster_size=4),
    "no signal": Scenario(150, signal_strength=0),
    "nearly solved": Scenario(150, signal_strength=6),
    "four classes": Scenario(200, class_count=4, intercept=-0.5),
}


def collect_metrics(result: Any) -> pd.DataFrame:
    table = result.metrics()
    return pd.concat([table, result.calibration()]) if len(result.classes) == 2 else table


def compute_population_metrics(model: Any, X: np.ndarray, y: np.ndarray) -> pd.Series:
    probabilities = model.predict_proba(X)
    population_metrics = pd.Series(
        compute_classification_metrics(y, probabilities, probabilities.argmax(axis=1), is_probabilistic=True)
    )
    if probabilities.shape[1] > 2:
        return population_metrics
    row_indices = np.arange(len(y))
    return pd.concat(
        [
            population_metrics,
            estimate_calibration(PooledPredictions(y, probabilities, y, row_indices, row_indices, pos_index=1), 1)[
                "value"
            ],
        ]
    )


def run_trial(scenario: Scenario, learner: Any, seed: int) -> dict[tuple[str, str], float]:
    """Return whether each interval contains the population value, or NaN if either is undefined."""
    logging.getLogger("nash_stacking").setLevel(logging.ERROR)
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(seed)
    X, y, groups = scenario.sample_data(scenario.cluster_count, rng)
    model = clone(learner).fit(X, y, **({"groups": groups} if isinstance(learner, NashStackingClassifier) else {}))
    population_metrics = compute_population_metrics(
        model, *scenario.sample_data(POPULATION_SIZE // scenario.mean_cluster_size, rng)[:2]
    )
    validation_data = scenario.sample_data(scenario.cluster_count, rng)
    results = {
        "compare": compare({"model": learner}, X, y, groups=groups, cv=5, random_state=seed),
        "validate": validate(model, *validation_data[:2], groups=validation_data[2]),
    }
    coverage_by_metric = {}
    for method, result in results.items():
        estimates = collect_metrics(result)
        is_inside = (estimates["ci_low"] <= population_metrics) & (population_metrics <= estimates["ci_high"])
        coverage_by_metric |= {
            (method, name): is_covered
            for name, is_covered in is_inside.where(estimates["ci_low"].notna() & population_metrics.notna()).items()
        }
    return coverage_by_metric


if __name__ == "__main__":
    results = ResultStore("coverage")
    for (learner, (estimator, trial_count)), scenario in product(LEARNERS.items(), SCENARIOS):
        if not results.has_row(learner=learner, world=scenario):
            trials = Parallel(-1)(
                delayed(run_trial)(SCENARIOS[scenario], estimator, seed) for seed in range(trial_count)
            )
            table = pd.DataFrame(trials, dtype=float)
            key = {"learner": learner, "world": scenario}
            results.append_rows(
                [
                    key
                    | {
                        "how": method,
                        "metric": metric,
                        "coverage": coverage_flags.mean(),
                        "tables": coverage_flags.count(),
                    }
                    for (method, metric), coverage_flags in table.items()
                ]
            )
