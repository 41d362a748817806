"""Reproduce Lung (2023): 36 synthetic and 12 real datasets, with ten folds each and ten NS-DE runs per fold."""

import sys
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from harness import ResultStore, pin_to_one_core
from sklearn.datasets import make_classification
from sklearn.model_selection import StratifiedKFold

from nash_stacking import NashStackingClassifier, load_dataset, nash_de
from nash_stacking.io.datasets import GAME_DATASETS
from nash_stacking.metrics.scores import compute_score

SYNTHETIC_DATASETS = [
    f"{row_count}/{feature_count}/{class_sep}"
    for row_count, feature_count, class_sep in product((100, 500, 1000), (3, 10, 20, 30), (0.1, 1, 10))
]


def load_data(dataset_name: str) -> tuple[pd.DataFrame, pd.Series]:
    if dataset_name in GAME_DATASETS:
        return load_dataset(dataset_name)
    row_count, feature_count, class_sep = dataset_name.split("/")
    redundant_count = 1 if feature_count == "3" else 2  # The default n_redundant=2 needs 4 features.
    X, y = make_classification(
        int(row_count), int(feature_count), n_redundant=redundant_count, class_sep=float(class_sep), random_state=0
    )
    return pd.DataFrame(X), pd.Series(y)


def compute_mean_scores(y: pd.Series, run_probabilities: list[np.ndarray]) -> dict[str, float]:
    return {
        metric: np.mean([compute_score(metric, y.to_numpy(), probabilities) for probabilities in run_probabilities])
        for metric in ("auc", "accuracy", "log_loss")
    }


def evaluate_paper_method(
    X: pd.DataFrame, y: pd.Series, X_test: pd.DataFrame, y_test: pd.Series
) -> list[dict[str, Any]]:
    stack = NashStackingClassifier.from_paper(random_state=0).fit(X, y)
    member_probabilities = np.array(list(stack.member_probabilities(X_test).values()))
    final_weights = [nash_de(stack.game_, random_state=seed, force_change=False).weights for seed in range(10)]
    nash_gaps = np.array([stack.game_.nash_gap(weights) for weights in final_weights])
    blends = [np.tensordot(weights, member_probabilities, 1) for weights in final_weights]
    return [
        {"model": "NS-DE"}
        | compute_mean_scores(y_test, blends)
        | {"at_equilibrium": np.mean(nash_gaps < 1e-12), "gap": nash_gaps.mean()},
        {"model": "average"} | compute_mean_scores(y_test, [member_probabilities.mean(axis=0)]),
    ]


def evaluate_default_model(
    X: pd.DataFrame, y: pd.Series, X_test: pd.DataFrame, y_test: pd.Series
) -> list[dict[str, Any]]:
    return [
        {"model": "default"}
        | compute_mean_scores(y_test, [NashStackingClassifier(random_state=0).fit(X, y).predict_proba(X_test)])
    ]


if __name__ == "__main__":
    pin_to_one_core()
    results = ResultStore("game_paper")
    runners = {"NS-DE": evaluate_paper_method, "default": evaluate_default_model}
    for model_name, dataset_name in product(sys.argv[1:] or runners, [*GAME_DATASETS, *SYNTHETIC_DATASETS]):
        if not results.has_row(table=dataset_name, model=model_name):
            X, y = load_data(dataset_name)
            results.append_rows(
                [
                    {"table": dataset_name, "fold": fold} | row
                    for fold, (train, test) in enumerate(StratifiedKFold(10, shuffle=True, random_state=0).split(X, y))
                    for row in runners[model_name](X.iloc[train], y.iloc[train], X.iloc[test], y.iloc[test])
                ]
            )
