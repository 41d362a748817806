"""Write the missing sample files of the current format version: `python tests/model_files/make.py`.

Existing files are not overwritten.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from nash_stacking import (
    NashStackingClassifier,
    NashStackingRegressor,
    default_learners,
    read_new_rows,
    save_model,
    write_predictions,
)
from nash_stacking.learners.boosting import BoostingLearner
from nash_stacking.learners.forest import ExtraTreesLearner
from nash_stacking.learners.kernel import NystroemWithLinearTrend
from nash_stacking.learners.linear import LinearLearner, RidgeLearner
from nash_stacking.learners.pairwise import PairwiseFeatureWrapper
from nash_stacking.learners.residuals import ResidualRegressor
from nash_stacking.learners.weighted_mlp import FeatureWeightedMLP
from nash_stacking.serialization.archive import FORMAT_VERSION

sys.path.insert(0, str(Path(__file__).parents[1]))
from helpers import make_hospital_data, make_hospital_stays, make_numeric_data  # noqa: E402

OUTPUT_DIRECTORY = Path(__file__).with_name(f"version_{FORMAT_VERSION}")
SMALL_MODEL_PARAMS = {
    "rf__n_estimators": 3,
    "boost__n_estimators": 5,
    "kernel__n_landmarks": 8,
    "mlp__hidden_layer_sizes": (4, 3),
    "weighted_mlp__hidden_layer_sizes": (3,),
    "wide_mlp": "drop",
    "pair_rf__learner__n_estimators": 2,
    "pair_boost__learner__n_estimators": 3,
}


def write_sample(name, model, X_new):
    if (OUTPUT_DIRECTORY / f"{name}.nash").exists():
        return
    save_model(model, OUTPUT_DIRECTORY / f"{name}.nash")
    X_new.to_csv(OUTPUT_DIRECTORY / f"{name}_rows.csv", index=False, float_format="%.5g")
    write_predictions(
        model,
        read_new_rows(OUTPUT_DIRECTORY / f"{name}_rows.csv", like=model),
        OUTPUT_DIRECTORY / f"{name}_expected.csv",
    )


def make_small_classifier(**params):
    # shrinkage=1e4 keeps the weights nearly equal, so that every learner contributes to the predictions.
    return NashStackingClassifier(default_learners("high"), shrinkage=1e4, random_state=0, **params).set_params(
        **SMALL_MODEL_PARAMS
    )


if __name__ == "__main__":
    OUTPUT_DIRECTORY.mkdir(exist_ok=True)
    X, y = make_hospital_data(330)
    write_sample(
        "messy",
        make_small_classifier(cv=2, threshold="g_mean").fit(X[30:], y[30:]),
        X[:30].assign(text=["violet", *X["text"][1:30]]),
    )

    # Curve data enables the shape learner. Classes 1 and 2 share one group, so one training fold has a single class.
    X, y = make_numeric_data(140, class_count=3)
    X = pd.DataFrame(np.hstack([X, np.random.default_rng(1).normal(size=(140, 8))])).add_prefix("point ")
    y[:120] = np.repeat([0, 1, 2], [114, 5, 1])
    groups = np.append(np.arange(114), [114] * 6)
    LinearLearner.max_rows = 100  # Forces row subsampling, as on a large dataset.
    write_sample("curves", make_small_classifier(cv=2).fit(X[:120], y[:120], groups=groups), X[120:])

    X, y = make_numeric_data(140)
    X = pd.DataFrame(X.round(2), columns=list("abcd"))
    y = pd.Series((X["a"] + X["b"] > 2).to_numpy(), name="high")
    learners = [("lr", LinearLearner()), ("rf", ExtraTreesLearner(n_estimators=2))]
    write_sample(
        "linear", NashStackingClassifier(learners, payoff="brier", random_state=0).fit(X[:120], y[:120]), X[120:]
    )
    if not (training_path := OUTPUT_DIRECTORY / "linear_training.csv").exists():
        X[:120].assign(high=y).to_csv(training_path, index=False)

    X, y = make_hospital_stays(230)
    learners = [
        ("lr", RidgeLearner()),
        ("boost", BoostingLearner(5)),
        ("kernel", NystroemWithLinearTrend(8)),
        ("rf", ResidualRegressor(ExtraTreesLearner(3))),
        ("mlp", FeatureWeightedMLP((3,))),
        ("pair_rf", PairwiseFeatureWrapper(ExtraTreesLearner(2))),
        ("plain_rf", ExtraTreesLearner(2)),
    ]
    learners = [(name, learner.set_params(task="regression")) for name, learner in learners]
    write_sample(
        "stays", NashStackingRegressor(learners, cv=2, shrinkage=1e4, random_state=0).fit(X[30:], y[30:]), X[:30]
    )
