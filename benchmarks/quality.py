"""Score classifiers on the test datasets. The default stack and its baselines fit each fold in turn, on one core."""

import argparse
import logging
import warnings
from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from autogluon_baseline import PRESETS, TimedPredictions, compute_log_loss, run_autogluon
from catalogue import FEATURE_ENGINEERING_DATASETS, FOLD_COUNT, TEST_DATASETS, load_data, make_outer_folds
from classifiers import CLASSIFIER_FACTORIES, predict_baseline_blends
from harness import ResultStore, pin_to_one_core, time_call
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning

from nash_stacking import NewValueWarning

PREDICTION_BATCH_SIZE = 100_000
BATCH_FEATURE_LIMIT = 100  # Prediction is timed only on datasets with fewer features.


class Comparison(NamedTuple):
    baselines: tuple[str, ...]
    fold_count: int = FOLD_COUNT


COMPARISONS = {
    "autogluon": Comparison(("medium_quality", "multilevel")),
    "effort": Comparison(("nash_high",)),
    "stackers": Comparison(("nash_five", "sklearn_stacking", "sklearn_voting", "mlxtend"), fold_count=1),
}


def run_in_process(
    name: str, X: pd.DataFrame, y: pd.Series, X_test: pd.DataFrame, batch_size: int
) -> dict[str, TimedPredictions]:
    model, seconds = time_call(CLASSIFIER_FACTORIES[name]().fit, X, y)
    timings = {"fit_seconds": seconds}
    predictions_by_model = (
        {blend: (probabilities, {}) for blend, probabilities in predict_baseline_blends(model, X_test).items()}
        if name == "nash"
        else {}
    )
    if batch_size:
        batch = X_test.sample(batch_size, replace=True, random_state=0).reset_index(drop=True)
        timings["one_row_seconds"] = time_call(model.predict_proba, X_test[:1], repeats=10)[1]
        timings["batch_seconds"] = time_call(model.predict_proba, batch)[1]
    return predictions_by_model | {name: (model.predict_proba(X_test), timings)}


def run_comparison(comparison_name: str, dataset_name: str, fold: int) -> Iterator[dict[str, Any]]:
    """Yield one result row per model in the comparison, or none if the dataset has no fold with index `fold`."""
    X, y = load_data(dataset_name)
    should_time_prediction = comparison_name == "autogluon" and fold == 0 and X.shape[1] < BATCH_FEATURE_LIMIT
    for (train, test), name in product(
        make_outer_folds(y)[fold : fold + 1], ("nash", *COMPARISONS[comparison_name].baselines)
    ):
        batch_size = PREDICTION_BATCH_SIZE if should_time_prediction and name != "multilevel" else 0
        run_args = (X.iloc[train], y.iloc[train], X.iloc[test], batch_size)
        predictions_by_model = (
            {name: run_autogluon(name, *run_args)} if name in PRESETS else run_in_process(name, *run_args)
        )
        for model_name, (probabilities, timings) in predictions_by_model.items():
            if comparison_name == "autogluon" or not model_name.startswith("pool_"):
                scores = {"contender": model_name, "log_loss": compute_log_loss(probabilities, y.iloc[test])}
                yield scores | dict.fromkeys(["fit_seconds", "one_row_seconds", "batch_seconds"], np.nan) | timings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--matches", nargs="+", choices=COMPARISONS, default=list(COMPARISONS))
    parser.add_argument("--tables", nargs="+", choices=TEST_DATASETS, default=list(TEST_DATASETS))
    args = parser.parse_args()
    results = ResultStore("quality")
    pin_to_one_core()
    logging.getLogger("nash_stacking").setLevel(logging.ERROR)
    warnings.simplefilter("ignore", ConvergenceWarning)
    warnings.simplefilter("ignore", NewValueWarning)
    X, y = make_classification(6000, random_state=0)
    for name in ("nash", "nash_five", "multilevel"):
        CLASSIFIER_FACTORIES[name]().fit(X[:1200], y[:1200]).predict(X)  # Warm up imports and JIT compilation.
    for comparison_name in args.matches:
        for fold, dataset_name in product(range(COMPARISONS[comparison_name].fold_count), args.tables):
            key = {
                "match": comparison_name,
                "kind": "messy" if dataset_name in FEATURE_ENGINEERING_DATASETS else "clean",
                "table": dataset_name,
                "fold": fold,
            }
            if not results.has_row(**key) and (
                rows := [key | row for row in run_comparison(comparison_name, dataset_name, fold)]
            ):
                results.append_rows(rows)


if __name__ == "__main__":
    main()
