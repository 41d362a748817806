"""Compare payoff-driven learner search with the fixed `effort="high"` pool at equal time, on development datasets.

The search starts from the default stack. Particle swarm optimisation tunes each learner family in turn, maximising the
candidate's payoff at the current equilibrium on two of the five folds. The best candidate is cross-fitted on all five,
and is added only if its weight from those two folds also reduces the loss on the three validation folds.
"""

import logging
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from autogluon_baseline import compute_log_loss
from catalogue import DEVELOPMENT_DATASETS, FEATURE_ENGINEERING_DATASETS, load_data, make_outer_folds
from harness import ResultStore, pin_to_one_core, time_call

from nash_stacking import EnsembleGame, NashStackingClassifier, NewValueWarning, particle_swarm
from nash_stacking.cross_fitting.engine import cross_fit
from nash_stacking.cross_fitting.folds import DEFAULT_FOLD_COUNT, Fold, assemble_oof_predictions, make_folds
from nash_stacking.cross_fitting.jobs import FoldJob
from nash_stacking.cross_fitting.results import CrossFitResult
from nash_stacking.cross_fitting.specs import make_spec
from nash_stacking.cross_fitting.tuning import RunOptions
from nash_stacking.learners.boosting import BoostingLearner
from nash_stacking.learners.forest import ExtraTreesLearner
from nash_stacking.learners.kernel import NystroemLearner
from nash_stacking.learners.mlp import MLPLearner
from nash_stacking.learners.pairwise import PairwiseFeatureWrapper
from nash_stacking.learners.weighted_mlp import FeatureWeightedMLP
from nash_stacking.tasks.dataset import Dataset, check_dataset

SEARCH_FOLDS = slice(0, 2)
VALIDATION_FOLDS = slice(2, None)
SWARM_SIZE = 4
MAX_ITERATIONS = 2
GAME_CONFIG = NashStackingClassifier().make_game_config()
# Shrinkage rewards any added player, even a duplicate, for spreading the weights, so candidates are scored without it.
UNPENALISED_GAME_CONFIG = NashStackingClassifier(shrinkage=0).make_game_config()
MIN_RELATIVE_GAIN = 0.001  # Fraction of the loss.
# Each factory maps two coordinates in [0, 1] to a learner. Its range includes the high-effort pool's learner.
LEARNER_FACTORIES: list[Callable[[float, float], Any]] = [
    lambda width, decay: FeatureWeightedMLP((round(24 * 5**width),) * 2, weight_decay=0.3 * 60**decay),
    lambda rate, leaf_count: PairwiseFeatureWrapper(
        BoostingLearner(learning_rate=0.06 * 5**rate, num_leaves=round(4 * 12**leaf_count))
    ),
    lambda tree_count, depth: PairwiseFeatureWrapper(
        ExtraTreesLearner(round(12 * 3**tree_count), max_depth=round(6 * 6**depth))
    ),
    lambda width, decay: MLPLearner((round(32 * 5**width),) * 2, weight_decay=0.05 * 200**decay),
    lambda rate, leaf_count: BoostingLearner(learning_rate=0.04 * 6**rate, num_leaves=round(3 * 20**leaf_count)),
    lambda landmark_count, _: NystroemLearner(round(100 * 7**landmark_count)),
]


@dataclass
class LearnerSearch:
    dataset: Dataset
    folds: list[Fold]
    members: list[CrossFitResult]
    deadline: float
    trial_count: int = 0

    def _get_test_indices(self, folds: slice) -> np.ndarray:
        return np.concatenate([test for _, test in self.folds[folds]])

    def _build_game(self, candidate: np.ndarray, row_indices: np.ndarray) -> EnsembleGame:
        players = np.stack(
            [*(member.out_of_fold[row_indices] for member in self.members), candidate[row_indices]], axis=1
        )
        return EnsembleGame(players, self.dataset.y[row_indices], "log_loss", pooling="log")

    def compute_payoff(self, candidate: np.ndarray, evaluation_folds: slice) -> float:
        """Return the relative loss reduction on `evaluation_folds` from the best response on `SEARCH_FOLDS`."""
        row_indices = self._get_test_indices(SEARCH_FOLDS)
        member_probabilities = np.stack([member.out_of_fold[row_indices] for member in self.members], axis=1)
        baseline_strategies = np.append(
            UNPENALISED_GAME_CONFIG.solve_game(member_probabilities, self.dataset.subset(row_indices), seed=0)[
                1
            ].strategies,
            0,
        )
        game = self._build_game(candidate, row_indices)
        candidate_index = len(self.members)
        updated_strategies = game.deviate(
            baseline_strategies, candidate_index, game.best_response(baseline_strategies, candidate_index)
        )
        evaluation_game = self._build_game(candidate, self._get_test_indices(evaluation_folds))
        return 1 - evaluation_game.potential(updated_strategies) / evaluation_game.potential(baseline_strategies)

    def evaluate_candidate(self, learner: Any) -> float:
        if time.time() > self.deadline:
            return 0.0
        self.trial_count += 1
        spec = make_spec("candidate", learner, self.dataset.table, seed=self.trial_count)
        scores = [FoldJob(spec, fold).run(self.dataset).scores[0, 0] for fold in self.folds[SEARCH_FOLDS]]
        return self.compute_payoff(
            assemble_oof_predictions(scores, self.folds[SEARCH_FOLDS], len(self.dataset)), SEARCH_FOLDS
        )

    def search_family(self, learner_factory: Callable[[float, float], Any]) -> None:
        search_result = particle_swarm(
            lambda x: -self.evaluate_candidate(learner_factory(*x)),
            [(0, 1)] * 2,
            SWARM_SIZE,
            MAX_ITERATIONS,
            self.trial_count,
        )
        if -search_result.fun > MIN_RELATIVE_GAIN:  # This fit may exceed the deadline, which favours the search.
            spec = make_spec(
                f"recruit {self.trial_count}",
                learner_factory(*search_result.x),
                self.dataset.table,
                seed=self.trial_count,
            )
            (candidate,) = cross_fit([spec], self.dataset, self.folds, RunOptions())
            if self.compute_payoff(candidate.out_of_fold, VALIDATION_FOLDS) > MIN_RELATIVE_GAIN:
                self.members.append(candidate)


def predict_with_search(
    X: pd.DataFrame, y: pd.Series, X_test: pd.DataFrame, time_limit: float
) -> tuple[np.ndarray, dict[str, int]]:
    """Return the probabilities for `X_test`, and the numbers of candidates evaluated and added."""
    deadline = time.time() + time_limit
    default_model = NashStackingClassifier(random_state=0).fit(X, y)
    dataset = check_dataset(X, y)
    search = LearnerSearch(
        dataset, make_folds(DEFAULT_FOLD_COUNT, dataset, seed=0), list(default_model.cross_fit_results_), deadline
    )
    for learner_factory in cycle(LEARNER_FACTORIES):
        if time.time() > deadline:
            break
        search.search_family(learner_factory)
    members = search.members
    _, blend = GAME_CONFIG.solve_game(np.stack([member.out_of_fold for member in members], axis=1), dataset, seed=0)
    probabilities = blend.pool(
        {player: members[player].predict_proba(X_test) for player in blend.active_players}, len(X_test)
    )
    return probabilities, {"tried": search.trial_count, "entered": len(members) - len(default_model.cross_fit_results_)}


def measure_search(dataset_name: str) -> dict[str, float]:
    X, y = load_data(dataset_name)
    train, test = make_outer_folds(y)[0]
    train_data = (X.iloc[train], y.iloc[train])
    X_test = X.iloc[test]
    default_model = NashStackingClassifier(random_state=0).fit(*train_data)
    high_effort_model, seconds = time_call(
        NashStackingClassifier(effort="high", time_limit=30, random_state=0).fit, *train_data
    )
    (probabilities, counts), search_seconds = time_call(predict_with_search, *train_data, X_test, seconds)
    probabilities_by_model = {
        "normal": default_model.predict_proba(X_test),
        "fixed": high_effort_model.predict_proba(X_test),
        "recruited": probabilities,
    }
    losses = {
        name: compute_log_loss(model_probabilities, y.iloc[test])
        for name, model_probabilities in probabilities_by_model.items()
    }
    return losses | {"fixed_seconds": seconds, "recruiting_seconds": search_seconds} | counts


if __name__ == "__main__":
    pin_to_one_core()
    logging.getLogger("nash_stacking").setLevel(logging.ERROR)
    warnings.simplefilter("ignore", NewValueWarning)
    results = ResultStore("learner_search")
    for dataset_name in [name for name in DEVELOPMENT_DATASETS if name not in FEATURE_ENGINEERING_DATASETS][1::2]:
        if not results.has_row(table=dataset_name):
            results.append_rows([{"table": dataset_name} | measure_search(dataset_name)])
