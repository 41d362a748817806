import os
import time

import numpy as np
import pytest
from distributed import Client, LocalCluster, get_task_stream
from helpers import make_hospital_stays, make_multilevel_classifier, make_nash_classifier, make_numeric_data
from joblib import parallel_config
from sklearn.linear_model import LogisticRegression

from nash_stacking import NashStackingClassifier, NashStackingRegressor, PSOSearchCV, compare

pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning")


class WorkerCrashingClassifier(LogisticRegression):
    """Terminates the first worker process that calls `fit` while the file at $CRASH_TRIGGER_PATH exists."""

    def fit(self, X, y):
        try:
            os.remove(os.environ.get("CRASH_TRIGGER_PATH", ""))
        except FileNotFoundError:
            return super().fit(X, y)
        time.sleep(0.3)
        os._exit(1)


def start_cluster(**env):
    addresses = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}  # Ephemeral ports.
    return LocalCluster(n_workers=2, threads_per_worker=1, env=env, silence_logs=50, **addresses)


@pytest.fixture(scope="module")
def shared_cluster():
    with start_cluster() as cluster:
        yield cluster


@pytest.fixture
def client(shared_cluster):
    with Client(shared_cluster) as client:
        yield client


@pytest.fixture
def crash_trigger_path(tmp_path):
    """Start a cluster for one test, so that a worker crash cannot affect other tests."""
    path = tmp_path / "crash_trigger"
    with start_cluster(CRASH_TRIGGER_PATH=str(path)) as cluster, Client(cluster):
        yield path


def make_pso_search(estimator):
    return PSOSearchCV(estimator, {"C": (0.01, 10, "log")}, swarm_size=4, max_iter=3, random_state=0)


JOBS = {
    "nash": lambda learner, X, y: (
        make_nash_classifier([("lr", learner), ("other", learner)]).fit(X, y).predict_proba(X)
    ),
    "multilevel": lambda learner, X, y: make_multilevel_classifier([("lr", learner)]).fit(X, y).predict_proba(X),
    "search": lambda learner, X, y: make_pso_search(learner).fit(X, y).cv_results_["mean_test_score"],
    "compare": lambda learner, X, y: compare({"n": make_nash_classifier([("lr", learner)])}, X, y).scores["log_loss"],
}


@pytest.mark.parametrize("job_name", JOBS)
def test_dask_uses_all_workers_and_scatters_data_once(job_name, client, monkeypatch):
    X, y = make_numeric_data(600)
    scattered, scatter = [], client.scatter

    def record_scatter(data, **options):
        parts = data if isinstance(data, list) else [data]
        scattered.extend(
            part for part in parts if np.shape(part.table.matrix if hasattr(part, "table") else part) == X.shape
        )
        return scatter(data, **options)

    monkeypatch.setattr(client, "scatter", record_scatter)
    with parallel_config(backend="dask"), get_task_stream(client) as stream:
        distributed_result = JOBS[job_name](LogisticRegression(), X, y)
    assert np.array_equal(distributed_result, JOBS[job_name](LogisticRegression(), X, y))
    assert len({task["worker"] for task in stream.data}) == 2
    assert len(scattered) == 1


def test_default_learners_match_between_dask_and_local(client):
    X, y = make_numeric_data()
    with parallel_config(backend="dask"):
        distributed_model = NashStackingClassifier(random_state=0).fit(X, y)
    assert np.array_equal(
        distributed_model.predict_proba(X), NashStackingClassifier(random_state=0).fit(X, y).predict_proba(X)
    )


@pytest.mark.parametrize("job_name", JOBS)
def test_worker_crash_returns_same_result_or_raises(job_name, crash_trigger_path):
    """Dask may evict a replica of the scattered data at any time, so both outcomes are valid."""
    X, y = make_numeric_data(600)
    crash_trigger_path.touch()
    try:
        with parallel_config(backend="dask"):
            distributed_result = JOBS[job_name](WorkerCrashingClassifier(), X, y)
    except RuntimeError as error:
        assert str(error).startswith("A Dask worker was lost")
    else:
        assert np.array_equal(distributed_result, JOBS[job_name](LogisticRegression(), X, y))
    assert not crash_trigger_path.exists()


def test_regressor_matches_between_dask_and_local(client):
    X, y = make_hospital_stays()
    X = X.drop(columns="weight")  # Its non-numeric value would trigger a warning.
    local_model = NashStackingRegressor(random_state=0).fit(X, y)
    with parallel_config(backend="dask"), get_task_stream() as stream:
        distributed_model = NashStackingRegressor(random_state=0, n_jobs=-1).fit(X, y)
    assert len({task["worker"] for task in stream.data}) == 2
    assert np.array_equal(distributed_model.predict_interval(X), local_model.predict_interval(X))
