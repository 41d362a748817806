"""Compute and store AutoGluon's log loss on the catalogue's datasets. The run takes hours and is resumable."""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from catalogue import (
    DEVELOPMENT_DATASETS,
    FEATURE_ENGINEERING_DATASETS,
    FOLD_COUNT,
    TEST_DATASETS,
    load_data,
    make_outer_folds,
)
from harness import ResultStore, pin_to_one_core
from sklearn.metrics import log_loss

PRESETS = ("medium_quality", "best_quality")
TimedPredictions = tuple[np.ndarray, dict[str, float]]  # Predictions, and timings in seconds.


def run_autogluon(
    preset: str, X: pd.DataFrame, y: pd.Series, X_test: pd.DataFrame, batch_size: int, task: str = "classification"
) -> TimedPredictions:
    python_executable = os.environ.get("AUTOGLUON_PYTHON", ".venv-autogluon/bin/python")
    with tempfile.TemporaryDirectory() as work_directory:
        X.assign(target=y).to_csv(Path(work_directory, "train.csv"), index=False)
        X_test.to_csv(Path(work_directory, "test.csv"), index=False)
        worker_path = Path(__file__).with_name("autogluon_worker.py")
        subprocess.run([python_executable, worker_path, work_directory, preset, str(batch_size), task], check=True)
        predictions, timings = json.loads(Path(work_directory, "result.json").read_text())
    return np.array(predictions), timings


def compute_log_loss(probabilities: np.ndarray, labels: pd.Series) -> float:
    """Return the log loss for `labels` encoded from 0. Rows are renormalised to correct float32 rounding."""
    return log_loss(
        labels, probabilities / probabilities.sum(axis=1, keepdims=True), labels=range(probabilities.shape[1])
    )


def main() -> None:
    default_datasets = [name for name in TEST_DATASETS if name not in FEATURE_ENGINEERING_DATASETS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--tables", nargs="+", choices=[*TEST_DATASETS, *DEVELOPMENT_DATASETS], default=default_datasets
    )
    parser.add_argument("--presets", nargs="+", choices=PRESETS, default=PRESETS)
    parser.add_argument("--folds", type=int, default=FOLD_COUNT, help="maximum number of folds per dataset")
    args = parser.parse_args()
    results = ResultStore("autogluon")
    pin_to_one_core()
    for dataset_name in args.tables:
        X, y = load_data(dataset_name)
        for fold, (train, test) in enumerate(make_outer_folds(y)[: args.folds]):
            for preset in args.presets:
                key = {"table": dataset_name, "fold": fold, "preset": preset}
                if not results.has_row(**key):
                    probabilities, timings = run_autogluon(
                        preset, X.iloc[train], y.iloc[train], X.iloc[test], batch_size=0
                    )
                    results.append_rows([key | {"log_loss": compute_log_loss(probabilities, y.iloc[test])} | timings])


if __name__ == "__main__":
    main()
