"""Benchmark both three-level stack configurations against `ReferenceStack`, on one fold of each clinical dataset."""

import sys
import time
import warnings
from typing import Any

from harness import ResultStore, pin_to_one_core
from reference_stack import ReferenceStack
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import StratifiedKFold

import nash_stacking
from nash_stacking.io.datasets import CLINICAL_DATASETS, load_dataset


def build_model(model_name: str, impossible_zeros: tuple[str, ...]) -> Any:
    if model_name == "stock":
        return ReferenceStack(impossible_zeros)
    stack_class = nash_stacking.MultiLevelStackingClassifier
    return {"default": stack_class, "from_paper": stack_class.from_paper}[model_name](
        impossible_zeros=impossible_zeros, random_state=0
    )


def main(model_names: list[str]) -> None:
    pin_to_one_core()
    warnings.simplefilter("ignore", ConvergenceWarning)
    results = ResultStore("multilevel_speed")
    for dataset_name, dataset_info in CLINICAL_DATASETS.items():
        X, y = load_dataset(dataset_name)
        train, test = next(StratifiedKFold(3, shuffle=True, random_state=0).split(X, y))
        for model_name in model_names:
            key = {"table": dataset_name, "contender": model_name}
            if results.has_row(**key):
                continue
            model = build_model(model_name, dataset_info.impossible_zeros)
            start_time = time.process_time()  # CPU time, because this long run shares the machine.
            model.fit(X.iloc[train], y.iloc[train])
            seconds = time.process_time() - start_time
            y_score = model.predict_proba(X.iloc[test])[:, 1]
            y_test = y.iloc[test]
            scores = {"auc": roc_auc_score(y_test, y_score), "log_loss": log_loss(y_test, y_score)}
            results.append_rows([key | {"fit_seconds": seconds} | scores])


if __name__ == "__main__":
    main(sys.argv[1:] or ["default", "from_paper", "stock"])
