"""Stacked classifiers and regressors for small, messy tables."""

from importlib import import_module
from typing import Any

_NAMES_BY_MODULE = {
    "stacking.nash.classifier": ["NashStackingClassifier"],
    "stacking.nash.regressor": ["NashStackingRegressor"],
    "stacking.multilevel.classifier": ["MultiLevelStackingClassifier"],
    "serialization.model_file": ["save_model", "load_model"],
    "pso.search": ["PSOSearchCV"],
    "stacking.multilevel.screening": ["screen_learners"],
    "learners.pool": ["default_learners"],
    "evaluation.cross_validation": ["compare"],
    "evaluation.external_validation": ["validate"],
    "evaluation.comparison": ["Comparison"],
    "plotting.classification": [
        "plot_scores",
        "plot_roc",
        "plot_precision_recall",
        "plot_calibration",
        "plot_decision_curve",
        "plot_confusion",
    ],
    "plotting.regression": ["plot_predictions", "plot_residuals"],
    "plotting.stacks": ["plot_weights", "plot_stack"],
    "inspection.attributions": ["explain"],
    "inspection.importance": ["importance"],
    "plotting.attributions": ["plot_importance", "plot_effect", "plot_reasons"],
    "report.writer": ["write_report"],
    "io.predictions": ["write_predictions"],
    "io.datasets": ["load_dataset", "DATASETS"],
    "io.tables": ["read_table"],
    "io.new_rows": ["read_new_rows"],
    "schema.table_schema": ["Schema"],
    "schema.anomalies": ["NewValueWarning"],
    "preprocessing.transformers": ["ZeroToMedian", "TableEncoder", "IQRCapper", "make_preprocessor"],
    "preprocessing.resampling": ["resample", "Resampler"],
    "games.classification": ["EnsembleGame"],
    "games.ascendancy": ["nash_ascends", "non_dominated"],
    "games.differential_evolution": ["nash_de"],
    "games.equilibrium": ["polish", "solve_smooth"],
    "pso.swarm": ["constriction", "particle_swarm"],
}
_MODULE_BY_NAME = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}
__all__ = list(_MODULE_BY_NAME)


def __getattr__(name: str) -> Any:
    # Public names are imported lazily, so that --help does not import scikit-learn.
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_BY_NAME[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
