"""Benchmark each custom numerical routine against its library equivalent, on the same data and core."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from catalogue import STANDARD_DATASETS, load_data
from harness import ResultStore, pin_to_one_core, time_call
from lightgbm import LGBMClassifier
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import StratifiedKFold, train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

from nash_stacking.learners.kernel import compute_rbf_kernel, compute_whitening_matrix, fit_length_scales
from nash_stacking.learners.mlp import fit_mlp, make_batches, run_forward_pass
from nash_stacking.learners.trees import convert_lightgbm_trees, convert_sklearn_trees, sum_leaf_values
from nash_stacking.preprocessing.scaling import RobustStandardizer
from nash_stacking.solvers.logistic import drop_complement_column, fit_logistic, predict_logistic
from nash_stacking.solvers.smo import compute_svm_scores
from nash_stacking.tasks.dataset import check_dataset
from nash_stacking.tasks.output_layers import ClassificationOutput
from nash_stacking.utils.validation import convert_to_float32

# Each timed implementation fits or predicts. One that fits a model returns its probability function.
Predictor = Callable[[np.ndarray], np.ndarray] | None
ImplementationPair = tuple[Callable[[], Predictor], Callable[[], Predictor]]
PREDICTION_ROW_COUNT = 100_000
BATCH_SIZE = 4096


def make_logistic_pair(X: np.ndarray, y: np.ndarray) -> ImplementationPair:
    """Both implementations select the penalty from the training data."""

    def run_custom() -> Predictor:
        coefficients = fit_logistic(X, np.eye(y.max() + 1)[y], np.ones(len(y)))
        return lambda X_test: predict_logistic(X_test, coefficients)

    params = {"scoring": "neg_log_loss", "l1_ratios": (0,), "use_legacy_attributes": False}
    return run_custom, lambda: LogisticRegressionCV(solver="newton-cholesky", cv=3, **params).fit(X, y).predict_proba


def make_mlp_pair(X: np.ndarray, y: np.ndarray) -> ImplementationPair:
    """Both implementations use the same layers, batch size, step count, precision and L2 penalty."""
    step_count, batch_size = make_batches(len(y), np.random.default_rng(0)).shape
    reference_model = MLPClassifier(
        (48, 48),
        alpha=3.0 * batch_size / len(y),
        batch_size=batch_size,
        learning_rate_init=0.01,
        max_iter=round(step_count / np.ceil(len(y) / batch_size)),
        n_iter_no_change=step_count,
        random_state=0,
    )

    def run_custom() -> Predictor:
        layers = fit_mlp(
            X, np.eye(y.max() + 1)[y], np.ones(len(y)), (48, 48), 3.0, np.random.default_rng(0), ClassificationOutput()
        )
        return lambda X_test: run_forward_pass(layers, X_test, ClassificationOutput())[-1]

    return run_custom, lambda: reference_model.fit(X.astype(np.float32), y).predict_proba


def make_kernel_scale_pair(X: np.ndarray, y: np.ndarray) -> ImplementationPair:
    """Adam on 300-row minibatches against scikit-learn's optimiser on one 300-row sample, with the same classifier."""
    X = X[:, :40]
    targets = np.eye(y.max() + 1)[y]

    def make_predictor(scales: np.ndarray) -> Predictor:
        def predict_proba(X_test: np.ndarray) -> np.ndarray:
            landmarks = X[:300] * scales
            whitening_matrix = compute_whitening_matrix(landmarks)
            coefficients = fit_logistic(
                compute_rbf_kernel(X * scales, landmarks) @ whitening_matrix, targets, np.ones(len(y))
            )
            return predict_logistic(
                compute_rbf_kernel(X_test[:, :40] * scales, landmarks) @ whitening_matrix, coefficients
            )

        return predict_proba

    def run_reference() -> Predictor:
        kernel = ConstantKernel() * RBF(np.full(X.shape[1], X.shape[1] ** 0.5)) + WhiteKernel(0.5)
        fitted_kernel = GaussianProcessRegressor(kernel, normalize_y=True).fit(X[:300], targets[:300]).kernel_
        return make_predictor(1 / (2**0.5 * fitted_kernel.k1.k2.length_scale))

    return lambda: make_predictor(
        fit_length_scales(X, drop_complement_column(targets), np.ones(X.shape[1]), np.random.default_rng(0))
    ), run_reference


def make_svm_pair(X: np.ndarray, y: np.ndarray) -> ImplementationPair:
    """Compute decision scores for ten folds. LIBSVM gets a precomputed kernel, its fastest configuration."""
    is_positive = y == np.bincount(y).argmax()
    folds = list(StratifiedKFold(10, shuffle=True, random_state=0).split(X, is_positive))

    def run_custom() -> None:
        kernel = rbf_kernel(X.astype(np.float32))
        for train, _ in folds:
            compute_svm_scores(kernel, 2.0 * is_positive - 1, np.bincount(train, minlength=len(y)).astype(float))

    def run_reference() -> None:
        kernel = rbf_kernel(X)
        for train, test in folds:
            model = SVC(kernel="precomputed").fit(kernel[np.ix_(train, train)], is_positive[train])
            model.decision_function(kernel[np.ix_(test, train)])

    return run_custom, run_reference


def _make_batch_runner(predict: Callable[[np.ndarray], Any], X: np.ndarray) -> Callable[[], None]:
    X_resampled = X[np.random.default_rng(0).integers(len(X), size=PREDICTION_ROW_COUNT)]

    def run_batches() -> None:
        for start in range(0, PREDICTION_ROW_COUNT, BATCH_SIZE):
            predict(X_resampled[start : start + BATCH_SIZE])

    return run_batches


def make_forest_traversal_pair(X: np.ndarray, y: np.ndarray) -> ImplementationPair:
    X_float32 = convert_to_float32(X)
    trees = [tree.tree_ for tree in ExtraTreesClassifier(24, max_features=0.5, random_state=0).fit(X_float32, y)]
    run_reference = _make_batch_runner(lambda X_batch: sum(tree.predict(X_batch) for tree in trees), X_float32)
    flattened_trees = [convert_sklearn_trees(trees, ClassificationOutput())]
    return _make_batch_runner(lambda X_batch: sum_leaf_values(flattened_trees, X_batch), X_float32), run_reference


def make_boosting_traversal_pair(X: np.ndarray, y: np.ndarray) -> ImplementationPair:
    X_float32 = convert_to_float32(X)
    booster = LGBMClassifier(num_leaves=20, min_child_samples=3, n_jobs=1, verbose=-1).fit(X_float32, y).booster_
    flattened_trees = convert_lightgbm_trees(booster)
    run_reference = _make_batch_runner(
        lambda X_batch: booster.predict(X_batch, raw_score=True, num_threads=1), X_float32
    )
    return _make_batch_runner(lambda X_batch: sum_leaf_values(flattened_trees, X_batch), X_float32), run_reference


# The keys are the values of the "routine" column in the results file.
ROUTINES = {
    "newton": make_logistic_pair,
    "network": make_mlp_pair,
    "kernel_scales": make_kernel_scale_pair,
    "svm": make_svm_pair,
    "forest_walk": make_forest_traversal_pair,
    "boosted_walk": make_boosting_traversal_pair,
}


def measure_routine(routine_name: str, dataset_name: str) -> Iterator[dict[str, Any]]:
    dataset = check_dataset(*load_data(dataset_name))
    features = (
        RobustStandardizer(dataset.table.categorical_indices).fit(dataset.table.matrix).transform(dataset.table.matrix)
    )
    X, X_test, y, y_test = train_test_split(features, dataset.y, test_size=0.3, stratify=dataset.y, random_state=0)
    for implementation, run_implementation in zip(("ours", "library"), ROUTINES[routine_name](X, y)):
        predict, seconds = time_call(
            run_implementation, repeats=2 if routine_name == "kernel_scales" else 5
        )  # The minimum excludes warm-up time.
        loss = np.nan if predict is None else log_loss(y_test, predict(X_test), labels=np.unique(y))
        yield {
            "routine": routine_name,
            "table": dataset_name,
            "side": implementation,
            "seconds": seconds,
            "log_loss": loss,
        }


if __name__ == "__main__":
    pin_to_one_core()
    warnings.simplefilter("ignore", ConvergenceWarning)
    results = ResultStore("numerical_routines")
    for routine_name in ROUTINES:
        for dataset_name in list(STANDARD_DATASETS)[:10]:
            if not results.has_row(routine=routine_name, table=dataset_name):
                results.append_rows(list(measure_routine(routine_name, dataset_name)))
