import literal_paper
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize
from sklearn import metrics

from nash_stacking import EnsembleGame, nash_de, polish, solve_smooth
from nash_stacking.games import differential_evolution
from nash_stacking.metrics.scores import compute_score

SEEDS = st.integers(0, 10**6)
PAYOFFS = ["accuracy", "f1", "g_mean", "log_loss", "brier", "auc"]


def make_game_data(seed, class_count=2, row_count=60, player_count=3):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(row_count) % class_count)
    unnormalized_proba = rng.gamma(1 + 0.7 * np.eye(class_count)[y][:, None].repeat(player_count, axis=1))
    return unnormalized_proba / unnormalized_proba.sum(axis=2, keepdims=True), y, rng


@given(SEEDS)
def test_payoffs_and_ascendancy_match_reference(seed):
    P, y, rng = make_game_data(seed, row_count=61, player_count=4)
    P[:, 0] = P[:, 0].round(1)  # Produces probabilities exactly equal to the 0.5 threshold.
    weights_a, weights_b = rng.random((2, 4)) * (rng.random((2, 4)) < 0.6)
    game = EnsembleGame(P[..., 1], y)
    assert np.allclose(
        game.payoffs(weights_a), [literal_paper.compute_payoff(weights_a, j, P[..., 1], y) for j in range(4)]
    )
    assert (
        game.ascends(weights_a, weights_b)
        == literal_paper.compute_ascendancy(weights_a, weights_b, P[..., 1], y)
        == -game.ascends(weights_b, weights_a)
    )
    margins = differential_evolution.compute_disagreement_margins(game)
    assert np.sign(
        differential_evolution._count_defectors(margins, weights_b, weights_a)
        - differential_evolution._count_defectors(margins, weights_a, weights_b)
    ) == game.ascends(weights_a, weights_b)


@given(SEEDS, st.integers(2, 4))
def test_scores_match_scikit_learn(seed, class_count):
    P, y, rng = make_game_data(seed, class_count)
    y_proba, sample_weight, y_pred = P[:, 0], rng.random(len(y)), P[:, 0].argmax(axis=1)
    recalls = metrics.recall_score(y, y_pred, average=None, sample_weight=sample_weight)
    expected = {
        "accuracy": metrics.accuracy_score(y, y_pred, sample_weight=sample_weight),
        "f1": metrics.f1_score(
            y, y_pred, average="binary" if class_count == 2 else "macro", sample_weight=sample_weight
        ),
        "g_mean": recalls.prod() ** (1 / class_count),
        "log_loss": metrics.log_loss(y, y_proba, sample_weight=sample_weight),
        "brier": metrics.brier_score_loss(y, y_proba, sample_weight=sample_weight),
        "auc": metrics.roc_auc_score(
            y, y_proba[:, 1] if class_count == 2 else y_proba, multi_class="ovr", sample_weight=sample_weight
        ),
    }
    assert {name: compute_score(name, y, y_proba, sample_weight) for name in expected} == pytest.approx(expected)


@given(SEEDS, st.integers(2, 4), st.sampled_from(PAYOFFS[:5]))
def test_best_response_maximizes_potential(seed, class_count, payoff):
    P, y, rng = make_game_data(seed, class_count)
    game = EnsembleGame(P, y, payoff, sample_weight=rng.integers(1, 4, len(y)))
    weights = rng.random(3) * (rng.random(3) < 0.8)
    best_potential = game.potential(game.deviate(weights, 0, game.best_response(weights, 0)))
    candidate_weights = [0, np.inf, *np.logspace(-3, 3, 200)]
    assert (
        best_potential
        >= max(game.potential(game.deviate(weights, 0, candidate_weight)) for candidate_weight in candidate_weights)
        - 1e-9
    )


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("payoff", [*PAYOFFS, lambda y, p: -np.var(p)])
def test_polish_converges_to_equilibrium(payoff, class_count):
    P, y, rng = make_game_data(1, class_count)
    game, initial_weights = EnsembleGame(P, y, payoff), rng.random(3)
    final_weights = polish(game, initial_weights)
    assert game.nash_gap(final_weights) < 1e-8
    assert game.potential(final_weights) >= game.potential(initial_weights)


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("params", [{"payoff": "brier"}, {}, {"pooling": "log"}, {"pooling": "log", "penalty": 9}])
def test_solve_smooth_finds_global_optimum(params, class_count):
    P, y, rng = make_game_data(2, class_count)
    game = EnsembleGame(P, y, **{"payoff": "log_loss"} | params, sample_weight=rng.random(len(y)))
    reference = optimize.differential_evolution(
        lambda weights: -game.potential(weights), [(0, 5)] * 3, seed=0, tol=1e-4
    )
    weights = solve_smooth(game)
    assert game.potential(weights) >= -reference.fun - 1e-9
    assert game.nash_gap(weights) < 1e-9


def test_compiled_nash_de_matches_python_implementation():
    P, y, _ = make_game_data(3, row_count=201)
    python_game = EnsembleGame(P, y, lambda y, p: np.mean((p > 0.5) == y))
    results = [nash_de(game, 10, 10, random_state=5) for game in (EnsembleGame(P, y), python_game)]
    assert np.allclose(results[0].history, results[1].history)
    assert np.allclose(results[0].weights, results[1].weights)


def test_nash_de_potential_matches_reference():
    P, y, _ = make_game_data(4, row_count=300, player_count=5)
    game = EnsembleGame(P, y)
    potentials = [game.potential(nash_de(game, random_state=seed, force_change=False).weights) for seed in range(20)]
    reference_potentials = [game.potential(literal_paper.run_ns_de(P[..., 1], y, seed)) for seed in range(4)]
    assert np.mean(potentials) >= np.mean(reference_potentials) - 0.005


def test_nash_de_stops_on_stagnation():
    assert len(nash_de(EnsembleGame([[0.9, 0.8], [0.1, 0.2]], [1, 0]), max_gen=50, random_state=0).history) == 1 + 5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[0.1], [1.2]], [0, 1]), "from 0 to 1"),
        (([[0.1], [np.nan]], [0, 1]), "NaN"),
        (([[0.1], [0.2]], [0, 1, 1]), "2 rows"),
        (([[0.1], [0.2], [0.3]], [0, 1, 2]), "3 classes"),
        (([[0.1], [0.2]], [0, 1], "luck"), "payoff must be one of .*, got 'luck'"),
    ],
)
def test_invalid_game_arguments_raise(arguments, message):
    with pytest.raises(ValueError, match=message):
        EnsembleGame(*arguments)
