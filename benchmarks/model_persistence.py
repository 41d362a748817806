"""Measure model file size, cold-start latency and attribution time. Run on an idle machine."""

import logging
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from catalogue import load_data
from harness import ResultStore, pin_to_one_core, time_call
from scipy.special import logit
from sklearn.datasets import make_classification

from nash_stacking import NashStackingClassifier, explain, load_dataset, load_model, save_model
from nash_stacking.inspection import shapley

CLI_PATH = Path(sys.executable).with_name("nash-stacking")
EXPLAINED_ROW_COUNT = 20


def make_synthetic_dataset(class_count: int) -> tuple[pd.DataFrame, np.ndarray]:
    X, y = make_classification(20_000, 30, n_informative=15, n_classes=class_count, flip_y=0.1, random_state=0)
    return pd.DataFrame(X).add_prefix("x"), y


DATASET_LOADERS = {
    "pima": lambda: load_dataset("pima"),
    "wbc": lambda: load_dataset("wbc"),
    "films": lambda: load_data("films"),
    "police_stops": lambda: load_data("police_stops"),
    "synthetic": lambda: make_synthetic_dataset(2),
    "synthetic, 18 classes": lambda: make_synthetic_dataset(18),
}


def measure_persistence(dataset_name: str, effort: str, work_directory: Path) -> dict[str, float]:
    X, y = DATASET_LOADERS[dataset_name]()
    model_path = work_directory / "model.nash"
    _, save_seconds = time_call(save_model, NashStackingClassifier(effort=effort, random_state=0).fit(X, y), model_path)
    model, load_seconds = time_call(load_model, model_path)
    X[:100].to_csv(work_directory / "new.csv", index=False)
    command = [CLI_PATH, "predict", model_path, work_directory / "new.csv", "--output", work_directory / "risks.csv"]
    run_options = {"check": True, "capture_output": True, "repeats": 3}
    return {
        "rows": len(X),
        "columns": X.shape[1],
        "file_mb": model_path.stat().st_size / 1e6,
        "save_seconds": save_seconds,
        "load_seconds": load_seconds,
        "command_seconds": time_call(subprocess.run, command, **run_options)[1],
        "reasons_command_seconds": time_call(
            subprocess.run, [*command, "--reasons", "3"], **run_options | {"repeats": 1}
        )[1],
        "explain_seconds": time_call(explain, model, X[:1], label=model.classes_[1], repeats=2)[1],
    }


def compare_with_shap() -> list[dict[str, float | str]]:
    """Compare `explain` with shap on 30 features, with the same rows, background row and evaluation budget."""
    import shap

    X, y = load_dataset("wbc")
    X_explained = X[:EXPLAINED_ROW_COUNT]
    model = NashStackingClassifier(random_state=0).fit(X[100:], y[100:])
    background = X[100:].median().to_frame().T
    explainer = shap.PermutationExplainer(lambda X_batch: logit(model.predict_proba(X_batch)[:, 1]), background, seed=0)
    max_evaluations = shapley._MAX_COALITIONS
    explainers = {
        "explain": lambda: explain(model, X_explained, background=background).to_numpy(),
        "shap": lambda: explainer(X_explained, max_evals=max_evaluations, silent=True).values,
    }
    shapley._MAX_COALITIONS = 100 * max_evaluations
    reference_values = explainers["explain"]()
    shapley._MAX_COALITIONS = max_evaluations
    records = []
    for name, run_explainer in explainers.items():
        attributions, seconds = time_call(run_explainer, repeats=3)  # The minimum excludes JIT compilation.
        errors = np.abs(attributions - reference_values)
        records.append(
            {"explainer": name, "seconds": seconds, "mean_error": errors.mean(), "largest_error": errors.max()}
        )
    return records


if __name__ == "__main__":
    pin_to_one_core()
    logging.getLogger("nash_stacking").setLevel(logging.ERROR)
    warnings.simplefilter("ignore")
    results = ResultStore("model_persistence")
    for dataset_name in DATASET_LOADERS:
        for effort in ("normal", "high"):
            if not results.has_row(table=dataset_name, effort=effort):
                with tempfile.TemporaryDirectory() as work_directory:
                    results.append_rows(
                        [
                            {"table": dataset_name, "effort": effort}
                            | measure_persistence(dataset_name, effort, Path(work_directory))
                        ]
                    )
    results = ResultStore("explaining")
    if not results.has_row(explainer="shap"):
        results.append_rows(compare_with_shap())
