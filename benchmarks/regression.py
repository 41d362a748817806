"""Benchmark the regressor against its baselines, on one core.

python benchmarks/regression.py            score each model on each fold of the test datasets
python benchmarks/regression.py --develop  compare the default pool with stored AutoGluon scores on development datasets
"""

import argparse
import logging
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from autogluon_baseline import run_autogluon
from harness import ResultStore, pin_to_one_core, time_call
from regression_catalogue import DEVELOPMENT_DATASETS, TEST_DATASETS, load_data, make_outer_folds
from scipy.stats import gmean
from sklearn.datasets import make_friedman1
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor, StackingRegressor
from sklearn.linear_model import RidgeCV
from sklearn.metrics import root_mean_squared_error
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from nash_stacking import NashStackingRegressor, NewValueWarning, TableEncoder

AUTOGLUON_PRESET = "medium_quality"
PREDICTION_BATCH_SIZE = 100_000


def make_sklearn_stack() -> Any:
    learners = [
        ("ridge", RidgeCV(np.logspace(-2, 4, 7))),
        ("rf", RandomForestRegressor(max_features=1 / 3, random_state=0)),
        ("boost", HistGradientBoostingRegressor(random_state=0)),
    ]
    return make_pipeline(TableEncoder(scale=True), FunctionTransformer(np.asarray), StackingRegressor(learners))


REGRESSOR_FACTORIES: dict[str, Callable[[], Any]] = {
    "nash": lambda: NashStackingRegressor(random_state=0),
    "nash_high": lambda: NashStackingRegressor(effort="high", random_state=0),
    "sklearn_stacking": make_sklearn_stack,
}


def evaluate_regressor(
    name: str, X: pd.DataFrame, y: pd.Series, train: np.ndarray, test: np.ndarray, batch_size: int = 0
) -> dict[str, Any]:
    """Return one model's result row for one fold. If `batch_size` is nonzero, also time predicting that many rows."""
    X_test = X.iloc[test]
    y_test = y.iloc[test]
    row = dict.fromkeys(["rmse", "bias", "coverage", "fit_seconds", "batch_seconds"], np.nan)
    if name == AUTOGLUON_PRESET:
        y_pred, timings = run_autogluon(name, X.iloc[train], y.iloc[train], X_test, batch_size, task="regression")
        row |= {key: timings[key] for key in row if key in timings}
    else:
        model, row["fit_seconds"] = time_call(REGRESSOR_FACTORIES[name]().fit, X.iloc[train], y.iloc[train])
        y_pred = model.predict(X_test)
        if hasattr(model, "predict_interval"):
            row["coverage"] = y_test.between(*model.predict_interval(X_test).T).mean()
        if batch_size and name == "nash":
            row["batch_seconds"] = time_call(model.predict, X_test.sample(batch_size, replace=True, random_state=0))[1]
    scores = {"rmse": root_mean_squared_error(y_test, y_pred), "bias": (y_pred - y_test).mean() / y.std()}
    return {"contender": name} | row | scores


def iterate_folds(dataset_names: Any) -> Iterator[tuple[dict[str, Any], tuple[Any, ...]]]:
    for dataset_name in dataset_names:
        X, y = load_data(dataset_name)
        for fold, (train, test) in enumerate(make_outer_folds(y)):
            yield {"table": dataset_name, "fold": fold}, (X, y, train, test)


def score_test_datasets() -> None:
    results = ResultStore("regression")
    for key, fold_data in iterate_folds(TEST_DATASETS):
        if not results.has_row(**key):
            batch_size = 0 if key["fold"] else PREDICTION_BATCH_SIZE
            results.append_rows(
                [
                    key | evaluate_regressor(name, *fold_data, batch_size=batch_size)
                    for name in (*REGRESSOR_FACTORIES, AUTOGLUON_PRESET)
                ]
            )


def score_development_datasets() -> None:
    baseline_results = ResultStore("regression_development")
    records = []
    for key, fold_data in iterate_folds(DEVELOPMENT_DATASETS):
        if not baseline_results.has_row(**key):
            baseline_results.append_rows([key | {"rmse": evaluate_regressor(AUTOGLUON_PRESET, *fold_data)["rmse"]}])
        records.append(key | evaluate_regressor("nash", *fold_data))
    means = pd.DataFrame(records).groupby("table")[["rmse", "coverage", "fit_seconds"]].mean()
    means["ratio"] = means["rmse"] / baseline_results.read_rows().groupby("table")["rmse"].mean()
    print(means.round(3).to_string())
    print(f"RMSE over AutoGluon's: {gmean(means['ratio']):.4f}. Seconds to fit: {gmean(means['fit_seconds']):.3f}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--develop", action="store_true")
    args = parser.parse_args()
    pin_to_one_core()
    logging.getLogger("nash_stacking").setLevel(logging.ERROR)
    warnings.simplefilter("ignore", NewValueWarning)
    X_warmup, y_warmup = make_friedman1(6000, random_state=0)
    REGRESSOR_FACTORIES["nash"]().fit(X_warmup[:1200], y_warmup[:1200]).predict(
        X_warmup
    )  # Warm up imports and JIT compilation.
    (score_development_datasets if args.develop else score_test_datasets)()
