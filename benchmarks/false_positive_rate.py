"""Estimate each significance test's false positive rate on distinct models with equal expected scores."""

from itertools import product
from operator import itemgetter

import numpy as np
from harness import ResultStore
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

from nash_stacking import compare
from nash_stacking.metrics.significance import SIGNIFICANCE_TESTS

TRIAL_COUNT = 300
ROW_COUNT = 200
LEARNERS = {"naive Bayes": GaussianNB(), "tree": DecisionTreeClassifier(max_depth=3)}


def run_trial(learner_name: str, model_count: int, repeats: int, seed: int) -> list[bool]:
    """Return whether each test rejects at 0.05. Each model gets four separate, equally informative columns."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=ROW_COUNT)
    X = rng.normal(size=(ROW_COUNT, 4 * model_count)) + 0.5 * y[:, None]
    models = {
        str(first_column): make_pipeline(
            FunctionTransformer(itemgetter(np.s_[:, first_column : first_column + 4])), clone(LEARNERS[learner_name])
        )
        for first_column in range(0, 4 * model_count, 4)
    }
    result = compare(models, X, y, cv=5, repeats=repeats, metric="auc", random_state=seed)
    return [result.p_values(test=test).min() < 0.05 for test in SIGNIFICANCE_TESTS]


if __name__ == "__main__":
    results = ResultStore("false_positive_rate")
    for learner_name, model_count, repeats in product(LEARNERS, (2, 9), (1, 3)):
        key = {"learner": learner_name, "models": model_count, "repeats": repeats}
        if not results.has_row(**key):
            rejections = Parallel(-1)(
                delayed(run_trial)(learner_name, model_count, repeats, seed) for seed in range(TRIAL_COUNT)
            )
            rates = np.mean(rejections, axis=0)
            results.append_rows(
                [
                    key | {"test": test, "rate": rate, "tables": TRIAL_COUNT}
                    for test, rate in zip(SIGNIFICANCE_TESTS, rates)
                ]
            )
