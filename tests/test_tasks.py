"""The task registry, the Target type, and a third task whose target has two columns."""

from dataclasses import dataclass, fields, replace

import numpy as np
import pandas as pd
import pytest
from helpers import make_hospital_stays
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from nash_stacking import NashStackingClassifier, PSOSearchCV, default_learners, read_table
from nash_stacking.learners.base import ENSEMBLE_KEY
from nash_stacking.stacking.nash.base import BaseNashStack
from nash_stacking.stacking.nash.blend import GameConfig
from nash_stacking.tasks.base import Task
from nash_stacking.tasks.dataset import check_dataset
from nash_stacking.tasks.registry import TASK_REGISTRY, TaskRegistration, load_component, register_task
from nash_stacking.tasks.regression import Regression
from nash_stacking.tasks.target import Target
from nash_stacking.utils.diagnostics import suppress_diagnostics
from nash_stacking.utils.nesting import mark_as_nested

pytestmark = pytest.mark.filterwarnings("ignore::nash_stacking.NewValueWarning")


@dataclass(frozen=True, eq=False)
class IntervalRegression(Regression):
    """Predicts the midpoint of a target that is given as a lower and an upper bound."""

    name = "interval"
    target_column_count = 2
    summary_metrics = ()

    @classmethod
    def from_target(cls, y, row_count, validate=True):
        return cls(), np.asarray(y, dtype=float)

    def compute_sort_keys(self, y):
        return y.mean(axis=1)

    def compute_strata(self, y):
        return super().compute_strata(y.mean(axis=1))

    def compute_prior(self, y, weights):
        return super().compute_prior(y.mean(axis=1), weights)

    def make_target_matrix(self, y):
        return super().make_target_matrix(y.mean(axis=1))

    def encode_target(self, y):
        return Regression().encode_target(y.mean(axis=1))

    def make_game(self, predictions, y, *args):
        return super().make_game(predictions, y.mean(axis=1), *args)

    def check_target(self, y):
        if (y[:, 0] > y[:, 1]).any():
            raise ValueError("The lower bound of y must not exceed its upper bound.")

    def winsorize_target(self, y, table=None):
        return y

    def diagnose_target(self, y):
        return []


class IntervalStack(BaseNashStack):
    task_type = IntervalRegression
    estimators = time_limit = n_jobs = kinds = None
    effort = "normal"
    cv = 3
    verbose = random_state = 0
    keep_copies_together = True

    def make_game_config(self):
        return GameConfig("squared_error", "additive", 20.0)


@pytest.fixture
def interval_task():
    register_task(replace(TASK_REGISTRY["regression"], task_type=IntervalRegression))
    yield
    del TASK_REGISTRY[IntervalRegression.name]


def test_registered_task_with_two_column_target_fits_and_predicts(interval_task):
    X, y = make_hospital_stays(300)
    bounds = pd.DataFrame({"low": y - 1, "high": y + 1})
    model = IntervalStack().fit(X[:200], bounds[:200])
    y_pred = model.predict_outputs(X[200:])[ENSEMBLE_KEY][:, 0]
    assert list(model.named_estimators_)[:2] == ["lr", "boost"]
    assert np.mean((y_pred - y[200:]) ** 2) < 0.7 * y[200:].var()


@pytest.mark.parametrize("task_name", ["classification", "regression"])
@pytest.mark.parametrize("component", [field.name for field in fields(TaskRegistration)[1:]])
def test_registered_component_resolves_to_its_own_task(task_name, component):
    (other_name,) = TASK_REGISTRY.keys() - {task_name}
    loaded, other = (load_component(TASK_REGISTRY[name].task_type, component) for name in (task_name, other_name))
    assert loaded is not other


def test_target_subset_keeps_columns_and_detects_one_outcome():
    target = Target(IntervalRegression(), np.array([[0.0, 2.0], [0.0, 2.0], [4.0, 6.0]]))
    assert not target.is_degenerate
    assert target.strata.tolist() == [0, 0, 1]
    assert target.subset(np.arange(2)).values.shape == (2, 2)
    assert target.subset(np.arange(2)).is_degenerate


def make_continuous_labels():
    rng = np.random.default_rng(0)
    return rng.normal(size=(60, 2)), np.arange(60) // 2 * 7


@pytest.mark.parametrize(
    "estimator",
    [NashStackingClassifier(), default_learners()[0][1], PSOSearchCV(LogisticRegression(), {"C": (1.0, 2.0)})],
    ids=["stack", "learner", "search"],
)
def test_suppress_diagnostics_does_not_skip_target_validation(estimator):
    with suppress_diagnostics(), pytest.raises(ValueError, match="continuous"):
        estimator.fit(*make_continuous_labels())


def test_validate_target_argument_controls_target_validation():
    X, y = make_continuous_labels()
    assert check_dataset(X, y, validate_target=False).task.output_count == 30
    with pytest.raises(ValueError, match="continuous"):
        check_dataset(X, y)


@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_nested_flag_reaches_clones_and_lasts_for_one_fit():
    X, y = make_continuous_labels()
    search = GridSearchCV(make_pipeline(default_learners()[0][1]), {}, cv=2, error_score="raise")
    with mark_as_nested(search):
        search.fit(X, y)
    assert len(search.classes_) == 30
    for estimator in (search, search.best_estimator_):
        with pytest.raises(ValueError, match="continuous"):
            estimator.fit(X, y)


def test_nested_flag_reaches_candidates_in_parameter_grid():
    learner = dict(default_learners())["lr"]
    search = GridSearchCV(make_pipeline(LogisticRegression()), [{"logisticregression": [learner]}])
    with mark_as_nested(search):
        cloned = clone(search)
    assert cloned.param_grid[0]["logisticregression"][0]._pop_nested_flag()
    assert not learner._pop_nested_flag()


def test_read_table_parses_target_of_derived_task_and_rejects_other_tasks(tmp_path, monkeypatch):
    for name, base in [("count", Regression), ("ranking", Task)]:
        task_type = type(name, (base,), {"name": name})
        monkeypatch.setitem(TASK_REGISTRY, name, replace(TASK_REGISTRY["regression"], task_type=task_type))
    path = tmp_path / "counts.csv"
    expected = np.arange(30) * 1.5
    pd.DataFrame({"x": np.arange(30) % 7, "y": expected}).to_csv(path, index=False)
    y = read_table(path, target="y", task="count")[1]
    assert y.dtype == float
    np.testing.assert_array_equal(y, expected)
    with pytest.raises(ValueError, match="got 'ranking'"):
        read_table(path, target="y", task="ranking")
