"""Factories for the classifiers that run in process. Those using the game paper's five learners get scaled input."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from mlxtend.classifier import StackingCVClassifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer

from nash_stacking import MultiLevelStackingClassifier, NashStackingClassifier, TableEncoder
from nash_stacking.cross_fitting.specs import clone_with_seed
from nash_stacking.metrics.scores import compute_score
from nash_stacking.stacking.nash.classifier import make_game_paper_learners


def make_paper_learners(with_probabilities: bool = False) -> list[tuple[str, Any]]:
    learners = {name: clone_with_seed(learner, 0) for name, learner in make_game_paper_learners()}
    if with_probabilities:
        learners["svm"] = CalibratedClassifierCV(learners["svm"], ensemble=False)
    return list(learners.items())


def make_scaled_pipeline(model: Any) -> Pipeline:
    return make_pipeline(TableEncoder(scale=True), FunctionTransformer(np.asarray), model)


def make_mlxtend_stack() -> Pipeline:
    learners = [learner for _, learner in make_paper_learners(with_probabilities=True)]
    return make_scaled_pipeline(
        StackingCVClassifier(learners, LogisticRegression(), use_probas=True, cv=5, random_state=0)
    )


CLASSIFIER_FACTORIES: dict[str, Callable[[], Any]] = {
    "nash": lambda: NashStackingClassifier(random_state=0),
    "nash_high": lambda: NashStackingClassifier(effort="high", time_limit=30, random_state=0),
    "multilevel": lambda: MultiLevelStackingClassifier(random_state=0),
    "nash_five": lambda: make_scaled_pipeline(NashStackingClassifier(make_paper_learners(), cv=5, random_state=0)),
    "sklearn_stacking": lambda: make_scaled_pipeline(StackingClassifier(make_paper_learners(), cv=5)),
    "sklearn_voting": lambda: make_scaled_pipeline(
        VotingClassifier(make_paper_learners(with_probabilities=True), voting="soft")
    ),
    "mlxtend": make_mlxtend_stack,
}


def predict_baseline_blends(model: NashStackingClassifier, X_test: pd.DataFrame) -> dict[str, np.ndarray]:
    """Blend the fitted learners of `model` by their mean, by the best one, and by Caruana's greedy selection."""
    game = model.game_
    member_probabilities = np.array(list(model.member_probabilities(X_test).values()))
    oof_probabilities = game.probabilities.transpose(1, 0, 2)
    selected_indices = []
    for ensemble_size in range(1, 26):
        losses = [
            compute_score(
                "log_loss", game.y, (oof_probabilities[selected_indices].sum(axis=0) + candidate) / ensemble_size
            )
            for candidate in oof_probabilities
        ]
        selected_indices.append(int(np.argmin(losses)))
    return {
        "pool_average": member_probabilities.mean(axis=0),
        "pool_best": member_probabilities[selected_indices[0]],
        "pool_greedy": member_probabilities[selected_indices].mean(axis=0),
    }
