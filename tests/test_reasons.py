"""Tests for Shapley values, permutation importance and effect plots, against enumeration and scikit-learn."""

from itertools import combinations
from math import factorial

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from helpers import (
    make_hospital_data,
    make_messy_data,
    make_multilevel_classifier,
    make_nash_classifier,
    make_numeric_data,
)
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold

from nash_stacking import (
    NashStackingClassifier,
    NewValueWarning,
    explain,
    importance,
    load_model,
    plot_effect,
    plot_importance,
    plot_reasons,
    save_model,
    write_predictions,
)
from nash_stacking.inspection.shapley import ExactShapley, PermutationShapley
from nash_stacking.learners.forest import ExtraTreesLearner
from nash_stacking.learners.linear import LinearLearner


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def model_and_test_data():
    X, y = make_hospital_data(500)
    return NashStackingClassifier(random_state=0).fit(X[:300], y[:300]), X[300:], y[300:]


def compute_exact_shapley(model, row, background, class_index):
    """Compute the Shapley values of `row` for `class_index` by enumerating all coalitions."""
    column_names = list(background)
    coalitions = [coalition for size in range(len(column_names) + 1) for coalition in combinations(column_names, size)]
    coalition_values = {
        frozenset(coalition): logit(
            model.predict_proba(background.assign(**row[list(coalition)]))[:, class_index]
        ).mean()
        for coalition in coalitions
    }
    return [
        sum(
            factorial(len(coalition))
            * factorial(len(column_names) - len(coalition) - 1)
            * (coalition_values[coalition | {name}] - coalition_values[coalition])
            for coalition in coalition_values
            if name not in coalition
        )
        / factorial(len(column_names))
        for name in column_names
    ]


@pytest.mark.parametrize(("class_count", "has_background"), [(2, False), (2, True), (3, False)])
def test_explain_matches_enumeration(class_count, has_background):
    X, y = make_messy_data(121, class_count)
    X = X[["a", "b", "c", "text"]].fillna({"text": "red", "b": 0.0})
    model = NashStackingClassifier(random_state=0).fit(X, y)
    baseline_row = pd.DataFrame({**X[["a", "b", "c"]].median(), "text": X["text"].mode()[0]}, [0])
    attributions = explain(model, X[:2], label="ill", background=X[5:9] if has_background else None)
    expected = [
        compute_exact_shapley(model, X.iloc[row_index], X[5:9] if has_background else baseline_row, 0)
        for row_index in range(2)
    ]
    assert np.allclose(attributions, expected, atol=1e-5)
    assert attributions.attrs["label"] == "ill"


@given(st.integers(2, 9), st.integers(1, 4), st.integers(0, 999))
def test_permutation_shapley_is_efficient_and_exact_for_pairwise_games(player_count, pair_count, seed):
    rng = np.random.default_rng(seed)
    interactions = rng.normal(size=(player_count, player_count))
    arbitrary_values = rng.normal(size=2**player_count)
    shapley_values = []
    for solver in (PermutationShapley(player_count, pair_count), ExactShapley(player_count)):
        membership = solver.get_membership(np.arange(solver.coalition_count))
        shapley_values.append(
            solver.compute_shapley_values(
                np.array(
                    [
                        ((membership @ interactions) * membership).sum(axis=1),
                        arbitrary_values[membership @ 2 ** np.arange(player_count)],
                    ]
                )
            )
        )
    assert np.allclose(shapley_values[0][0], shapley_values[1][0])
    assert np.isclose(shapley_values[0][1].sum(), arbitrary_values[-1] - arbitrary_values[0])


def test_sampled_shapley_approximates_enumeration(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 14))
    model = NashStackingClassifier(random_state=0).fit(
        X, rng.random(600) < expit(2 * X[:, 0] * X[:, 1] + X[:, 2:6].sum(axis=1))
    )
    sampled = explain(model, X[:4])
    monkeypatch.setattr("nash_stacking.inspection.shapley._MAX_COALITIONS", 2**14)
    assert 0 < np.abs(sampled - explain(model, X[:4])).max(axis=None) < 0.05


def test_explain_is_additive_and_invariant_to_batching_and_loading(model_and_test_data, tmp_path):
    model, X, _ = model_and_test_data
    X = X[:6].iloc[:, ::-1]
    attributions = explain(model, X)
    assert attributions.index.equals(X.index)
    assert attributions.columns.equals(X.columns)
    assert attributions.attrs["label"] == "ill"
    assert np.allclose(
        attributions.sum(axis=1) + attributions.attrs["baseline"], logit(model.predict_proba(X)[:, 0]), atol=1e-5
    )
    assert not attributions["record"].any()
    assert attributions["note"].any()
    assert (attributions["day"] == attributions["left"]).all()
    save_model(model, tmp_path / "risk.nash")
    assert np.allclose(explain(load_model(tmp_path / "risk.nash"), X[4:5]), attributions[4:5], atol=1e-5)
    assert np.allclose(explain(model, X[:1], label="well"), -attributions[:1], atol=1e-5)


def test_explain_is_invariant_to_input_dtype(model_and_test_data):
    model, X, _ = model_and_test_data
    X_converted = X[:2].assign(
        day=X["day"].dt.strftime("%d %b %Y"), left=X["left"].dt.tz_localize("UTC"), a=X["a"].map(repr)
    )
    assert np.allclose(explain(model, X_converted), explain(model, X[:2]), atol=1e-5)


@pytest.mark.parametrize("make_stack", [make_nash_classifier, make_multilevel_classifier])
@pytest.mark.parametrize("make_data", [make_numeric_data, make_messy_data])
def test_explain_supports_all_stack_types(make_stack, make_data):
    X, y = make_data()
    model = make_stack().fit(X, y)
    attributions = explain(model, X[:2], label=model.classes_[1])
    assert np.allclose(
        attributions.sum(axis=1) + attributions.attrs["baseline"], logit(model.predict_proba(X[:2])[:, 1]), atol=1e-5
    )


def test_explain_validates_arguments_and_warns_once():
    X, y = make_messy_data(class_count=3)
    model = make_nash_classifier().fit(X, y)
    with pytest.raises(ValueError, match="label is required for a model of 3 classes"):
        explain(model, X[:1])
    with pytest.raises(ValueError, match="model must be a stack from nash_stacking"):
        explain(LogisticRegression(), X)
    with pytest.warns(NewValueWarning) as warning_records:
        explain(model, X[:2].assign(text="mauve"), label="worse")
    assert len(warning_records) == 1


@pytest.mark.parametrize("class_count", [2, 3])
def test_write_predictions_reports_largest_attribution(class_count, tmp_path):
    X, y = make_numeric_data(class_count=class_count)
    X = pd.DataFrame(X.round(3), columns=["=a()", "b", "c", "d"])
    model = make_nash_classifier([("lr", LinearLearner())]).fit(X, y)
    write_predictions(model, X[:20], tmp_path / "risks.csv", reasons=2)
    output_table = pd.read_csv(tmp_path / "risks.csv")
    for row_index, (reason_text, predicted_label) in enumerate(
        zip(output_table["reason_1"], output_table["prediction"])
    ):
        label = 1 if class_count == 2 else predicted_label
        attributions = explain(model, X[row_index : row_index + 1], label=label).iloc[0]
        column_name = attributions.abs().idxmax()
        verb = "raises" if attributions[column_name] > 0 else "lowers"
        expected_prefix = (
            f"{column_name.replace('=', chr(39) + '=')} = {X[column_name][row_index]:g}: {verb} the odds of {label} (x"
        )
        assert reason_text.startswith(expected_prefix)
        assert float(reason_text[len(expected_prefix) : -1]) == pytest.approx(
            np.exp(attributions[column_name]), rel=0.05
        )


def test_importance_matches_scikit_learn():
    X, y = make_numeric_data(2000)
    model = make_nash_classifier().fit(X[:500], y[:500])
    expected = permutation_importance(model, X[500:], y[500:], scoring="neg_log_loss", n_repeats=20, random_state=0)
    assert np.allclose(
        importance(model, X[500:], y[500:])["importance"].sort_index(), expected.importances_mean, rtol=0.1, atol=0.003
    )


@pytest.mark.parametrize("visits_per_patient", [1, 5])
def test_importance_interval_covers_population_value(visits_per_patient):
    def sample_data(patient_count, seed):
        X, y = make_numeric_data(patient_count, seed=seed)
        noise = np.random.default_rng(seed).normal(scale=0.3, size=(patient_count * visits_per_patient, 4))
        return (
            X.repeat(visits_per_patient, axis=0) + noise,
            y.repeat(visits_per_patient),
            np.arange(patient_count).repeat(visits_per_patient),
        )

    model = make_nash_classifier([("lr", LinearLearner())]).fit(*sample_data(200, 0)[:2])
    X, y, groups = sample_data(20_000, 1)
    population_importance = importance(model, X, y, groups=groups)["importance"]
    is_covered = []
    for seed in range(2, 42):
        X, y, groups = sample_data(100, seed)
        importances = importance(model, X, y, groups=groups).loc[population_importance.index]
        is_covered += list(
            (importances["ci_low"] < population_importance) & (population_importance < importances["ci_high"])
        )
    assert 0.9 < np.mean(is_covered) < 1


@pytest.mark.parametrize("scenario", ["same", "shuffled", "part", "more", "unfitted", "loaded", "csv"])
def test_importance_of_noise_is_negligible_on_training_rows(scenario, tmp_path, caplog):
    X, y = make_numeric_data(300)
    X = pd.DataFrame(X, columns=list("abcd"))
    model = make_nash_classifier([("rf", ExtraTreesLearner())])
    train_slice = slice(0, 60) if scenario == "more" else slice(None)
    model = model if scenario == "unfitted" else model.fit(X[train_slice], y[train_slice])
    row_indices = {"shuffled": np.arange(300)[::-1], "part": np.arange(200)}.get(scenario, np.arange(300))
    if scenario == "loaded":
        save_model(model, tmp_path / "risk.nash")
        model = load_model(tmp_path / "risk.nash")
    importances = importance(
        model, X.iloc[row_indices].round(13) if scenario == "csv" else X.iloc[row_indices], y[row_indices]
    )
    assert importances.index[0] == "a"
    assert (importances.loc[["c", "d"], "ci_low"] < 0.005).all()
    assert ("Excluded 60 rows" if scenario == "more" else "cross-validated") in caplog.text or scenario == "unfitted"


def test_in_sample_permutation_importance_overestimates_noise():
    X, y = make_numeric_data(300)
    importances = permutation_importance(ExtraTreesClassifier(random_state=0).fit(X, y), X, y, scoring="neg_log_loss")
    assert importances.importances_mean[2:].min() > 0.05


def test_importance_uses_input_column_names(model_and_test_data):
    model, X, y = model_and_test_data
    importances = importance(model, X, y.str.upper())
    assert set(importances.index) == set(X) - {"record"}
    assert (importances.loc["day"] == importances.loc["left"]).all()
    assert (importances.loc[["a", "left", "note"], "ci_low"] > 0).all()
    assert (importances.loc[["c", "d", "text"], "ci_low"] < 0).all()
    assert list(importance(model, X, y, columns=["b"]).index) == ["b"]
    with pytest.raises(ValueError, match="columns must be among .* got 'record'"):
        importance(model, X, y, columns=["record"])
    with pytest.raises(ValueError, match="unknown labels: 'gone'"):
        importance(model, X, y.replace("ill", "gone"))
    assert len(plot_importance(importances, most=5).get_yticklabels()) == 5


def test_plot_effect_matches_partial_dependence():
    X, y = make_numeric_data()
    model = make_nash_classifier().fit(X, y)
    grid, probabilities = plot_effect(model, X, 0).lines[0].get_data()
    assert np.allclose(probabilities, partial_dependence(model, X, [0], custom_values={0: grid})["average"][0])


@pytest.mark.parametrize("column", ["weight", "text", "flag", "level", "surname", "day"])
def test_plot_effect_supports_all_column_kinds(column):
    X, y = make_hospital_data()
    X = X.drop(columns="left")[1:]
    ax = plot_effect(make_nash_classifier([("lr", LinearLearner())]).fit(X, y[1:]), X, column)
    ax.figure.canvas.draw()
    probabilities = [bar.get_width() for bar in ax.patches] or ax.lines[0].get_ydata()
    assert np.allclose(probabilities, 0.5, atol=0.25)
    assert len(probabilities) > 1


def test_plot_reasons_bars_end_at_predicted_probability(model_and_test_data):
    model, X, _ = model_and_test_data
    ax = plot_reasons(model, X.iloc[3], most=3)
    ax.figure.canvas.draw()
    assert len(ax.patches) == 4
    assert expit(ax.patches[-1].get_x() + ax.patches[-1].get_width()) == pytest.approx(
        model.predict_proba(X[3:4])[0, 0], abs=1e-5
    )
    with pytest.raises(ValueError, match="exactly one row"):
        plot_reasons(model, X)
    with pytest.raises(ValueError, match="another date"):
        plot_effect(model, X, "left")


@pytest.mark.parametrize("kind", ["ward", "note"])
def test_informative_missing_value_is_not_used_as_baseline(kind):
    X, y = make_hospital_data(600)
    is_missing = np.arange(600) % 12 == 0
    wards = [f"w{number % 25}" for number in range(600)]
    X = X[["a"]].assign(
        cell=np.where(is_missing, None, wards if kind == "ward" else X["note"].sample(frac=1, random_state=0))
    )
    model = NashStackingClassifier(random_state=0).fit(X, is_missing | (X["a"] > 2))
    assert expit(explain(model, X[1:2]).attrs["baseline"]) < 0.3


def test_explain_supports_large_integer_categories():
    X, y = make_numeric_data()
    X = pd.DataFrame({"a": X[:, 0], "code": 10**17 + 1 + y})
    model = make_nash_classifier([("lr", LinearLearner())], kinds={"code": "category"}).fit(X, y)
    attributions = explain(model, X[:4])
    assert np.allclose(
        attributions.sum(axis=1) + attributions.attrs["baseline"], logit(model.predict_proba(X[:4])[:, 1]), atol=1e-5
    )


def test_importance_refit_requires_original_groups_and_weights(tmp_path, caplog):
    X, y = make_numeric_data()
    groups = np.arange(120) // 4
    model = make_nash_classifier([("lr", LinearLearner())], cv=list(GroupKFold(3).split(X, y, groups))).fit(
        X, y, groups=groups
    )
    with pytest.raises(ValueError, match="with groups"):
        importance(model, X, y)
    assert importance(model, X, y, groups=groups).index[0] == 0
    save_model(model, tmp_path / "risk.nash")
    assert importance(load_model(tmp_path / "risk.nash"), X, y, groups=groups).index[0] == 0
    importance(load_model(tmp_path / "risk.nash"), X[1:], y[1:])
    assert "cannot detect a partial overlap" in caplog.text
    with pytest.raises(ValueError, match="fitted with sample_weight"):
        importance(make_nash_classifier().fit(X, y, sample_weight=1 + y), X, y)
