"""Reproduce Arukonda and Cheruku (2023) on its five datasets. All experiments use the same ten outer folds."""

import sys
from itertools import product
from typing import Any

import pandas as pd
from harness import ResultStore, pin_to_one_core, time_call
from imblearn.pipeline import Pipeline
from reference_stack import cast_low_cardinality_columns
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import AdaBoostClassifier, GradientBoostingClassifier, RandomForestClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.svm import SVC

from nash_stacking import (
    MultiLevelStackingClassifier,
    NashStackingClassifier,
    Resampler,
    compare,
    load_dataset,
    make_preprocessor,
    screen_learners,
)
from nash_stacking.io.datasets import CLINICAL_DATASETS
from nash_stacking.metrics.classification import compute_classification_metrics
from nash_stacking.preprocessing.resampling import SAMPLERS
from nash_stacking.stacking.multilevel.presets import make_default_levels, make_screening_learners

Records = list[dict[str, Any]]
OUTER_CV = StratifiedKFold(10, shuffle=True, random_state=0)


def build_pipeline(estimator: Any, impossible_zeros: tuple[str, ...], sampler: str | None = None) -> Pipeline:
    resampler = Resampler(sampler, keep_discrete=False)
    return Pipeline([*make_preprocessor(impossible_zeros).steps, ("resample", resampler), ("model", estimator)])


def run_screening(X: pd.DataFrame, y: pd.Series, impossible_zeros: tuple[str, ...]) -> Records:
    aucs = screen_learners(cast_low_cardinality_columns(X), y, impossible_zeros=impossible_zeros)
    return [{"learner": name, "auc": auc} for name, auc in aucs.items()]


def compare_samplers(X: pd.DataFrame, y: pd.Series, impossible_zeros: tuple[str, ...]) -> Records:
    records = []
    for sampler in (None, *SAMPLERS):
        models = {
            name: build_pipeline(learner, impossible_zeros, sampler) for name, learner in make_screening_learners()[:5]
        }
        aucs = compare(models, cast_low_cardinality_columns(X), y, cv=OUTER_CV).by_fold("auc").mean()
        records += [{"sampler": sampler or "unsampled", "learner": name, "auc": auc} for name, auc in aucs.items()]
    return records


def evaluate_paper_method(X: pd.DataFrame, y: pd.Series, impossible_zeros: tuple[str, ...]) -> Records:
    """Return the outer test scores, tuned parameters and inner AUC (biased upward) of each `from_paper()` learner."""
    records = []
    for fold, (train, test) in enumerate(OUTER_CV.split(X, y)):
        stack = MultiLevelStackingClassifier.from_paper(random_state=0)
        seconds = time_call(stack.fit, X.iloc[train], y.iloc[train])[1]
        probabilities = stack.member_probabilities(X.iloc[test]) | {"final": stack.predict_proba(X.iloc[test])}
        for (level, name), inner_auc in stack.summary()["auc"].items():
            formatted_params = "; ".join(
                f"{key}={value:.3g}" if isinstance(value, float) else f"{key}={value}"
                for key, value in stack.best_params_[name].items()
            )
            scores = compute_classification_metrics(
                y.iloc[test].to_numpy(), probabilities[name], probabilities[name].argmax(axis=1), True
            )
            records.append(
                {
                    "fold": fold,
                    "level": level,
                    "learner": name,
                    "setting": formatted_params,
                    "inner_auc": inner_auc,
                    **scores,
                    "stack_seconds": seconds,
                }
            )
    return records


def run_ablation(X: pd.DataFrame, y: pd.Series, impossible_zeros: tuple[str, ...]) -> Records:
    """Score the default stack, its single-component ablations and the baseline ensembles."""

    def make_stack(**params: Any) -> MultiLevelStackingClassifier:
        return MultiLevelStackingClassifier(impossible_zeros=impossible_zeros, **params)

    voters = [
        (name, CalibratedClassifierCV(learner, ensemble=False) if name == "svm" else learner)
        for name, learner in make_screening_learners()[:5]
    ]
    baselines = {
        "no ADASYN": make_stack(sampler=None),
        "two levels": make_stack(levels=make_default_levels()[:1], final_estimator=LogisticRegression()),
        "no swarm": make_stack(final_estimator=SVC()),
        "Nash stack": NashStackingClassifier(),
        "random forest": build_pipeline(RandomForestClassifier(), impossible_zeros),
        "AdaBoost": build_pipeline(AdaBoostClassifier(), impossible_zeros),
        "gradient boosting": build_pipeline(GradientBoostingClassifier(), impossible_zeros),
        "soft voting": build_pipeline(VotingClassifier(voters, voting="soft"), impossible_zeros),
    }
    results = [
        compare({"default": make_stack()}, X, y, cv=OUTER_CV, members=True),
        compare(baselines, X, y, cv=OUTER_CV),
    ]
    return pd.concat([result.scores for result in results]).to_dict("records")


if __name__ == "__main__":
    pin_to_one_core()
    experiments = {
        "screen": run_screening,
        "samplers": compare_samplers,
        "ablation": run_ablation,
        "paper": evaluate_paper_method,
    }
    for name, (dataset_name, dataset_info) in product(sys.argv[1:] or experiments, CLINICAL_DATASETS.items()):
        results = ResultStore(f"stack_paper_{name}")
        if not results.has_row(table=dataset_name):
            X, y = load_dataset(dataset_name)
            if dataset_name == "cleveland":  # The paper uses the 297 rows without missing values.
                X = X.dropna()
                y = y[X.index]
            results.append_rows(
                [{"table": dataset_name} | record for record in experiments[name](X, y, dataset_info.impossible_zeros)]
            )
