"""Benchmark `nash_de` against the tests' NumPy reference implementation of Algorithms 1 to 3."""

import sys
from pathlib import Path

import numpy as np
from harness import ResultStore, pin_to_one_core, time_call
from sklearn.datasets import make_classification
from sklearn.preprocessing import scale

from nash_stacking import EnsembleGame, NashStackingClassifier, nash_de

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from literal_paper import compute_accuracy, run_ns_de  # noqa: E402

SEEDS = range(5)


def run_nash_de(probabilities: np.ndarray, y: np.ndarray, seed: int) -> np.ndarray:
    return nash_de(EnsembleGame(probabilities, y), random_state=seed, force_change=False).weights


if __name__ == "__main__":
    pin_to_one_core()
    results = ResultStore("evolution_speed")
    # Use held-out predictions of the paper's five learners, so that overfitting does not make the game trivial.
    X, labels = make_classification(22_000, 20, n_informative=8, flip_y=0.05, random_state=0)
    stack = NashStackingClassifier.from_paper(random_state=0).fit(scale(X)[20_000:], labels[20_000:])
    all_probabilities = np.column_stack(
        [member_probabilities[:, 1] for member_probabilities in stack.member_probabilities(scale(X)[:20_000]).values()]
    )
    for row_count in (300, 2000, 20_000):
        probabilities = all_probabilities[:row_count]
        y = labels[:row_count]
        for name, optimizer in {"literal": run_ns_de, "nash_de": run_nash_de}.items():
            if not results.has_row(rows=row_count, search=name):
                runs = [time_call(optimizer, probabilities, y, seed) for seed in SEEDS]
                mean_accuracy = np.mean([compute_accuracy(weights, probabilities, y) for weights, _ in runs])
                seconds = np.mean([seconds for _, seconds in runs])
                results.append_rows(
                    [{"rows": row_count, "search": name, "seconds": seconds, "accuracy": mean_accuracy}]
                )
