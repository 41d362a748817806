"""Measure each interface's time, memory and loss on 100 to 1,000,000 rows of 20 features, each in a new process."""

import resource
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from harness import ResultStore, pin_to_one_core, time_call
from sklearn.datasets import make_classification, make_friedman1
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import log_loss, root_mean_squared_error

from nash_stacking import (
    MultiLevelStackingClassifier,
    NashStackingClassifier,
    NashStackingRegressor,
    compare,
    read_table,
)

CLASSIFIERS = {
    "nash": NashStackingClassifier(random_state=0),
    "nash, time_limit=10": NashStackingClassifier(time_limit=10, random_state=0),
    "multilevel": MultiLevelStackingClassifier(random_state=0),
    "HistGradientBoosting": HistGradientBoostingClassifier(random_state=0),
}
REGRESSORS = {
    "regressor": NashStackingRegressor(random_state=0),
    "regressor, time_limit=10": NashStackingRegressor(time_limit=10, random_state=0),
    "HistGradientBoostingRegressor": HistGradientBoostingRegressor(random_state=0),
}
# `compare` and the CLI fit five folds, so their row limit is lower.
MAX_ROWS_BY_TASK = dict.fromkeys([*CLASSIFIERS, *REGRESSORS, "read_table"], 10**6) | {
    "compare": 10**5,
    "evaluate command": 10**5,
}


def measure_task(task: str, row_count: int) -> dict[str, float]:
    if task in REGRESSORS:
        X, y = make_friedman1(row_count + 20_000, 20, noise=1, random_state=0)
    else:
        X, y = make_classification(
            row_count + 20_000, 20, n_informative=10, n_clusters_per_class=4, flip_y=0.05, random_state=0
        )
    X, X_test = np.split(X, [row_count])
    y, y_test = np.split(y, [row_count])
    loss = np.nan
    if task in CLASSIFIERS:
        model, seconds = time_call(CLASSIFIERS[task].fit, X, y)
        loss = log_loss(y_test, model.predict_proba(X_test))
    elif task in REGRESSORS:
        model, seconds = time_call(REGRESSORS[task].fit, X, y)
        loss = root_mean_squared_error(y_test, model.predict(X_test))
    elif task == "compare":
        seconds = time_call(compare, {"nash": CLASSIFIERS["nash"]}, X, y, cv=5)[1]
    else:
        with tempfile.TemporaryDirectory() as temp_directory:
            pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(
                path := Path(temp_directory, "t.csv"), index=False, float_format="%.5f"
            )
            command = [Path(sys.executable).with_name("nash-stacking"), "evaluate", path, "--target", "y"]
            if task == "read_table":
                seconds = time_call(read_table, path, "y")[1]
            else:
                seconds = time_call(subprocess.run, command, check=True, capture_output=True)[1]
    peak_kib = max(
        resource.getrusage(usage_scope).ru_maxrss for usage_scope in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )
    return {"seconds": seconds, "peak_gb": peak_kib / 2**20, "loss": loss}


if __name__ == "__main__":
    pin_to_one_core()
    results = ResultStore("scaling")
    for row_count in (100, 10**4, 10**5, 10**6):
        for task in sys.argv[1:] or MAX_ROWS_BY_TASK:
            if row_count <= MAX_ROWS_BY_TASK[task] and not results.has_row(task=task, rows=row_count):
                with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as executor:
                    results.append_rows(
                        [{"task": task, "rows": row_count} | executor.submit(measure_task, task, row_count).result()]
                    )
