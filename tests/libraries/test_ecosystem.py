"""Integration tests with shap, MAPIE, sklearn.inspection and MLflow. Run by `make test-libraries`."""

import os

import numpy as np
import pytest
from helpers import make_multilevel_classifier
from scipy.special import logit
from sklearn.inspection import partial_dependence

from nash_stacking import NashStackingClassifier, explain, load_dataset, load_model, save_model

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
# Ignore deprecation warnings raised inside the third-party libraries.
pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning", "ignore::PendingDeprecationWarning", "ignore::FutureWarning"
)
X, y = load_dataset("pima")


@pytest.fixture(scope="module", params=["nash", "loaded", "multilevel"])
def model(request, tmp_path_factory):
    model = make_multilevel_classifier() if request.param == "multilevel" else NashStackingClassifier(random_state=0)
    model.fit(X[::2], y[::2])
    if request.param != "loaded":
        return model
    path = tmp_path_factory.mktemp("models") / "risk.nash"
    save_model(model, path)
    return load_model(path)


def test_explain_matches_shap(model):
    import shap

    background = X[:20:2]
    expected = shap.Explainer(lambda X_batch: logit(model.predict_proba(X_batch)[:, 1]), background)(X[1:5:2])
    attributions = explain(model, X[1:5:2], background=background)
    assert np.allclose(attributions, expected.values, atol=1e-5)
    assert np.allclose(attributions.attrs["baseline"], expected.base_values)


@pytest.mark.filterwarnings(
    "ignore:X does not have valid feature names",
    "ignore::nash_stacking.NewValueWarning:mapie.(classification|estimator|utils)",
)
def test_mapie_prediction_sets_reach_nominal_coverage(model):
    from mapie.classification import SplitConformalClassifier

    prediction_sets = (
        SplitConformalClassifier(model, confidence_level=0.9).conformalize(X[1::4], y[1::4]).predict_set(X[3::4])[1]
    )
    assert 0.84 < prediction_sets[np.arange(len(prediction_sets)), y[3::4], 0].mean() < 0.96
    assert prediction_sets.sum(axis=1).mean() < 1.7


def test_partial_dependence_equals_mean_probability(model):
    X_sample = X[:40].astype(float)
    result = partial_dependence(model, X_sample, ["plas"], grid_resolution=3)
    expected = [model.predict_proba(X_sample.assign(plas=value))[:, 1].mean() for value in result["grid_values"][0]]
    assert np.allclose(result["average"][0], expected)
    assert expected[-1] > expected[0] + 0.2


@pytest.mark.filterwarnings("ignore::UserWarning:mlflow")
def test_mlflow_round_trip_preserves_probabilities(model, tmp_path):
    import mlflow

    model_directory = str(tmp_path / "served")
    options = {"serialization_format": "cloudpickle", "pyfunc_predict_fn": "predict_proba", "pip_requirements": []}
    mlflow.sklearn.save_model(model, model_directory, **options)
    assert np.allclose(mlflow.pyfunc.load_model(model_directory).predict(X[:5]), model.predict_proba(X[:5]))
