"""Tests that `from_paper()` reproduces the published hyperparameters and behaviour."""

import numpy as np
import pandas as pd
import pytest
from helpers import make_numeric_data
from imblearn.over_sampling import ADASYN
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from nash_stacking import (
    MultiLevelStackingClassifier,
    NashStackingClassifier,
    load_dataset,
    nash_de,
    read_new_rows,
    read_table,
    resample,
)
from nash_stacking.cli.inputs import make_stacks
from nash_stacking.cli.parser import make_parser
from nash_stacking.games import differential_evolution
from nash_stacking.tasks.classification import Classification


def test_nash_from_paper_params():
    model = NashStackingClassifier.from_paper()
    expected_learners = [LogisticRegression(), RandomForestClassifier(), KNeighborsClassifier(), GaussianNB(), SVC()]
    assert [repr(learner) for _, learner in model.estimators] == list(map(repr, expected_learners))
    assert (model.pop_size, model.max_gen, model.f, model.cr) == (30, 30, 0.5, 0.8)


def test_nash_from_paper_optimizes_in_sample_accuracy_with_nash_de(monkeypatch):
    calls = []

    def record_nash_de(*arguments, **options):
        calls.append((arguments[1:5], options, nash_de(*arguments, **options)))
        return calls[-1][-1]

    monkeypatch.setattr(differential_evolution, "nash_de", record_nash_de)
    X, y = make_numeric_data()
    model = NashStackingClassifier.from_paper(random_state=0, rf="drop").fit(X, y)
    ((params, options, search_result),) = calls
    member_proba = np.stack(list(model.member_probabilities(X).values()), axis=1)
    assert params == (30, 30, 0.5, 0.8)
    assert options == {"force_change": False}
    assert np.allclose(model.weights_, search_result.weights)
    assert np.allclose(model.oof_probabilities_, member_proba)
    assert np.allclose(model.predict_proba(X), member_proba.transpose(0, 2, 1) @ model.weights_)  # Eq. 1 and 5.
    assert model.game_.potential(model.weights_) == pytest.approx(accuracy_score(y, model.predict(X)))


def test_multilevel_from_paper_params():
    model = MultiLevelStackingClassifier.from_paper()
    grids = [[(type(search.estimator).__name__, search.param_grid) for _, search in level] for level in model.levels]
    logistic_grid = ("LogisticRegression", {"C": [0.001, 0.01]})
    knn_grid = ("KNeighborsClassifier", {"n_neighbors": [5, 7, 11, 13]})
    mlp_grid = {"activation": ["tanh", "relu"], "alpha": [0.0001, 0.001, 0.005, 0.05]}
    assert grids == [
        [
            logistic_grid,
            knn_grid,
            ("DecisionTreeClassifier", {"max_depth": [5, 6]}),
            ("SVC", {"C": [50, 100], "gamma": [0.001, 0.01]}),
            ("MLPClassifier", mlp_grid | {"learning_rate": ["constant", "adaptive"]}),
        ],
        [logistic_grid, knn_grid, ("BaggingClassifier", {"n_estimators": [100, 500, 1000]})],
    ]
    assert (
        {search.scoring for level in model.levels for _, search in level}
        == {model.final_estimator.scoring}
        == {"roc_auc"}
    )
    assert (model.cv, model.sampler, repr(model.final_estimator.estimator)) == (10, "adasyn", "SVC()")
    assert model.final_estimator.search_space == {"C": (0.1, 10.0), "gamma": (0.1, 10.0)}


def test_multilevel_from_paper_swarm_size_and_iteration_count():
    swarm = MultiLevelStackingClassifier.from_paper(final_estimator__random_state=0).final_estimator
    assert swarm.run_search(lambda candidates: [0.5] * len(candidates)).positions.shape == (100, 20, 2)


def make_imbalanced_data():
    X, y = make_numeric_data(160)
    return X, y & (np.arange(160) < 80)


def test_multilevel_from_paper_resamples_before_ten_fold_split(spy):
    X, y = make_imbalanced_data()
    levels = [[("spy", spy), ("lr", LogisticRegression())]]
    MultiLevelStackingClassifier.from_paper(levels=levels, final_estimator=LogisticRegression(), random_state=0).fit(
        X, y
    )
    assert len(spy.log) == 10
    assert sum(len(X_test) for _, X_test, _ in spy.log) == pytest.approx(2 * (y == 0).sum(), rel=0.1)
    assert np.abs(np.vstack([X_test for _, X_test, _ in spy.log]).std(axis=0) - 1).max() < 0.2


@pytest.mark.parametrize("use_paper_params", [False, True])
def test_only_from_paper_uses_non_nested_param_selection(use_paper_params):
    """If all folds share best_params_, the out-of-fold probabilities equal those of a model fixed to them."""
    X, y = make_numeric_data(100, seed=3)
    y = np.random.default_rng(0).permutation(y)
    grid = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": range(1, 30)}, scoring="roc_auc")
    make_estimator = MultiLevelStackingClassifier.from_paper if use_paper_params else MultiLevelStackingClassifier
    model = make_estimator(
        levels=[[("knn", grid)]], final_estimator=LogisticRegression(), sampler=None, random_state=0
    ).fit(X, y)
    best_params_model = clone(model).set_params(knn=KNeighborsClassifier(**model.best_params_["knn"])).fit(X, y)
    assert (
        np.array_equal(model.levels_[0][0].out_of_fold, best_params_model.levels_[0][0].out_of_fold) == use_paper_params
    )


def make_fast_paper_stack(learner=None, **params):
    levels = [[("first", learner or LogisticRegression())]]
    return MultiLevelStackingClassifier.from_paper(
        levels=levels, final_estimator=LogisticRegression(), random_state=0, **params
    )


@pytest.mark.parametrize("container", [pd.DataFrame, np.asarray])
def test_multilevel_from_paper_one_hot_encodes_integer_codes(container):
    X, y = load_dataset("statlog_heart")
    categorical_columns = ["chest", "resting_electrocardiographic_results", "slope", "number_of_major_vessels", "thal"]
    dummies = pd.get_dummies(X[categorical_columns].astype(str)).to_numpy(dtype=float)
    X_transformed = np.asarray(make_fast_paper_stack().fit(container(X), y).preprocessor_.transform(container(X)))
    assert X_transformed.shape[1] == X.shape[1] - len(categorical_columns) + dummies.shape[1]
    assert set(map(tuple, dummies.T)) <= set(map(tuple, X_transformed.T))


def test_multilevel_from_paper_respects_kinds_and_logs_inferred_columns(caplog):
    X, y = load_dataset("statlog_heart")
    model = make_fast_paper_stack(kinds={"slope": "number"}).fit(X.assign(dose=np.where(y.index % 2, 0, X["age"])), y)
    feature_names = set(model.preprocessor_[1].get_feature_names_out())
    assert {"slope", "thal=3", "thal=6", "thal=7"} < feature_names
    assert "thal" not in feature_names
    assert "zeros in 'dose'" in caplog.text
    assert "'thal'" in caplog.text
    assert "'slope'" not in caplog.text


def test_integer_code_is_parsed_and_mapped_to_nearest_category():
    X, y = load_dataset("statlog_heart")
    model = make_fast_paper_stack().fit(X.assign(thal=X["thal"].map("{} mg".format)), y)
    X_formatted = X[:3].assign(thal=["6,0 mg", "5.9", 7.0000001])
    assert np.array_equal(model.predict_proba(X_formatted), model.predict_proba(X[:3].assign(thal=[6, 6, 7])))


def test_multilevel_from_paper_csv_round_trip(tmp_path):
    X, y = load_dataset("ckd")
    X.assign(y=y).to_csv(tmp_path / "ckd.csv", sep=";", decimal=",", index=False)
    X, y = read_table(tmp_path / "ckd.csv")
    model = make_fast_paper_stack().fit(X, y)
    assert np.allclose(model.predict_proba(read_new_rows(tmp_path / "ckd.csv", like=model)), model.predict_proba(X))


@pytest.mark.parametrize(
    ("flags", "expected"), [([], "auto"), (["--impossible-zeros"], []), (["--impossible-zeros", "a"], ["a"])]
)
def test_cli_impossible_zeros_overrides_auto_detection(flags, expected):
    options = make_parser().parse_args(["evaluate", "file.csv", "--paper", "--model", "multilevel", *flags])
    assert make_stacks(options, Classification)["multilevel"].impossible_zeros == expected


def test_multilevel_from_paper_adasyn_interpolates_dummy_columns(spy):
    X, y = load_dataset("pima")
    make_fast_paper_stack(spy).fit(X[["plas", "mass"]].assign(band=X["age"] // 20), y)
    dummies = np.vstack([X_test for _, X_test, _ in spy.log])[:, 2:]
    assert ((dummies > 0) & (dummies < 1)).any()
    assert np.allclose(dummies.sum(axis=1), 1)


def test_resample_without_keep_discrete_matches_imblearn():
    X, y = make_imbalanced_data()
    X = np.column_stack([X, np.arange(len(X)) % 3])
    X_resampled, source_indices = resample(X, y, "adasyn", random_state=0, keep_discrete=False)
    expected, expected_y = ADASYN(random_state=0).fit_resample(X, y)
    assert np.allclose(X_resampled, expected)
    assert np.array_equal(y[source_indices], expected_y)


@pytest.mark.parametrize(
    ("name", "impossible_zeros"),
    [("pima", ["plas", "pres", "skin", "insu", "mass"]), ("cleveland", []), ("ckd", []), ("statlog_heart", [])],
)
def test_multilevel_from_paper_detects_impossible_zeros(name, impossible_zeros):
    X, y = load_dataset(name)
    auto_model = make_fast_paper_stack().fit(X, y)
    explicit_model = make_fast_paper_stack(impossible_zeros=impossible_zeros).fit(X, y)
    assert auto_model.impossible_zeros_ == impossible_zeros
    assert np.array_equal(auto_model.predict_proba(X), explicit_model.predict_proba(X))


@pytest.mark.parametrize("impossible_zeros", ["mass", None])
def test_non_list_impossible_zeros_raises(impossible_zeros):
    with pytest.raises(ValueError, match="must be a list"):
        make_fast_paper_stack(impossible_zeros=impossible_zeros).fit(*load_dataset("pima"))
