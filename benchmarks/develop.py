"""Evaluate a learner, pool or blend on the development datasets. Each learner's predictions are cached.

python benchmarks/develop.py                 fit uncached learners, and compare the default pool with AutoGluon
python benchmarks/develop.py --refit mlp     invalidate the cache of a modified learner
python benchmarks/develop.py --without rf    evaluate the pool without a learner, from the cache
"""

import argparse
import logging
import pickle
import shutil
import time
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from catalogue import DEVELOPMENT_DATASETS, FEATURE_ENGINEERING_DATASETS, load_data, make_outer_folds
from harness import ResultStore, pin_to_one_core

from nash_stacking import NashStackingClassifier, NewValueWarning, default_learners
from nash_stacking.metrics.scores import compute_score
from nash_stacking.tasks.dataset import check_dataset

CACHE_DIRECTORY = Path(__file__).parent / "stored"
LOSS_OFFSET = 0.01  # Added to both losses of a ratio, so that near-zero losses do not dominate the mean.


class FoldPredictions(NamedTuple):
    """One learner's out-of-fold and test probabilities on one outer fold."""

    out_of_fold: np.ndarray
    test_probabilities: np.ndarray
    seconds: float
    y_train: np.ndarray
    y_test: np.ndarray


def _fit_folds(learner: Any, dataset_name: str) -> Iterator[FoldPredictions]:
    X, y = load_data(dataset_name)
    for train, test in make_outer_folds(y):
        if not learner.is_applicable(check_dataset(X.iloc[train], y.iloc[train])):
            return
        start_time = time.process_time()
        stack = NashStackingClassifier([("only", learner)], random_state=0).fit(X.iloc[train], y.iloc[train])
        seconds = time.process_time() - start_time
        test_probabilities = stack.member_probabilities(X.iloc[test])["only"]
        yield FoldPredictions(
            stack.oof_probabilities_[:, 0], test_probabilities, seconds, y.to_numpy()[train], y.to_numpy()[test]
        )


def get_cached_predictions(name: str, learner: Any, dataset_name: str) -> list[FoldPredictions]:
    """Return the learner's predictions for each outer fold, or an empty list if it is not applicable."""
    path = CACHE_DIRECTORY / name / f"{dataset_name}.pickle"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps([tuple(fold) for fold in _fit_folds(learner, dataset_name)]))
    return [FoldPredictions(*fold) for fold in pickle.loads(path.read_bytes())]


def compute_blend_loss(members: Sequence[FoldPredictions], **params: Any) -> float:
    """Return the test log loss of `members` blended at equilibrium. `params` are passed to the classifier."""
    y_train = members[0].y_train
    dataset = check_dataset(np.zeros((len(y_train), 1)), pd.Categorical(y_train), keep_copies_together=False)
    probabilities = np.stack([member.out_of_fold for member in members], axis=1)
    _, blend = NashStackingClassifier(**params).make_game_config().solve_game(probabilities, dataset, seed=0)
    blended_probabilities = blend.pool(
        dict(enumerate(member.test_probabilities for member in members)), len(members[0].y_test)
    )
    return compute_score("log_loss", members[0].y_test, blended_probabilities)


def score_pool(
    pool: dict[str, Any], dataset_names: Sequence[str] = DEVELOPMENT_DATASETS, **params: Any
) -> pd.DataFrame:
    """Return the pool's log loss and total fit time for each fold of each dataset."""
    rows = {}
    for dataset_name in dataset_names:
        applicable_predictions = [
            folds for name, learner in pool.items() if (folds := get_cached_predictions(name, learner, dataset_name))
        ]
        for fold, members in enumerate(zip(*applicable_predictions)):
            rows[dataset_name, fold] = compute_blend_loss(members, **params), sum(member.seconds for member in members)
    return pd.DataFrame(rows, ["log_loss", "seconds"]).T.rename_axis(["table", "fold"])


def compare_with_autogluon(pool_results: pd.DataFrame) -> pd.DataFrame:
    """Return, per dataset, the ratio of the pool's log loss to each preset's on their common folds."""
    ratios = {}
    for preset, preset_results in ResultStore("autogluon").read_rows().set_index(["table", "fold"]).groupby("preset"):
        means = pool_results.join(preset_results["log_loss"].rename("theirs"), how="inner").groupby("table").mean()
        ratios[preset] = (means["log_loss"] + LOSS_OFFSET) / (means["theirs"] + LOSS_OFFSET)
    return pool_results.groupby("table").mean().assign(**ratios)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--refit", nargs="+", default=[], metavar="LEARNER")
    parser.add_argument("--without", nargs="+", default=[], metavar="LEARNER")
    args = parser.parse_args()
    pin_to_one_core()
    logging.getLogger("nash_stacking").setLevel(logging.ERROR)
    warnings.simplefilter("ignore", NewValueWarning)
    for name in args.refit:
        shutil.rmtree(CACHE_DIRECTORY / name, ignore_errors=True)
    pool = {name: learner for name, learner in default_learners() if name not in args.without}
    comparison = compare_with_autogluon(score_pool(pool))
    print(comparison.round(3).to_string(na_rep=""))
    dataset_kinds = comparison.index.map(lambda name: "messy" if name in FEATURE_ENGINEERING_DATASETS else "clean")
    print(np.exp(np.log(comparison).groupby(dataset_kinds).mean()).round(4))


if __name__ == "__main__":
    main()
