"""Unoptimized reference implementation of Lung (2023). It shares no code with the package."""

import numpy as np


def compute_accuracy(alpha, P, y):
    """Eq. 1, 4 and 5. An empty ensemble predicts the prior."""
    EP = P @ (alpha / alpha.sum()) if alpha.sum() > 0 else np.full(len(y), y.mean())
    return np.mean((EP > 0.5) == y)


def compute_payoff(alpha, j, P, y):
    """Eq. 2."""
    return compute_accuracy(alpha, P, y) - compute_accuracy(np.delete(alpha, j), np.delete(P, j, axis=1), y)


def compute_ascendancy(o, beta, P, y):
    """Algorithm 3."""
    k1 = k2 = 0
    for j in range(len(o)):
        if o[j] != beta[j]:
            o_switched, beta_switched = o.copy(), beta.copy()
            o_switched[j], beta_switched[j] = beta[j], o[j]
            k1 += int(compute_payoff(o_switched, j, P, y) > compute_payoff(o, j, P, y))
            k2 += int(compute_payoff(beta_switched, j, P, y) > compute_payoff(beta, j, P, y))
    return 1 if k1 < k2 else -1 if k1 > k2 else 0


def make_offspring(population, i, F, CR, rng):
    """Algorithm 2, with weights kept non-negative."""
    o, k = population[i].copy(), population.shape[1]
    i1, i2, i3 = rng.choice([index for index in range(len(population)) if index != i], 3, replace=False)
    w, j = rng.integers(k), 0
    while j < k and rng.random() < CR:
        o[w] = max(0, population[i1, w] + F * (population[i2, w] - population[i3, w]))
        w, j = (w + 1) % k, j + 1
    return o


def run_ns_de(P, y, seed, pop_size=30, max_gen=30, F=0.5, CR=0.8):
    """Algorithm 1, returning the individual with the most pairwise ascendancy wins."""
    rng = np.random.default_rng(seed)
    population, stagnant_generations = rng.random((pop_size, P.shape[1])), 0
    for _ in range(max_gen):
        stagnant_generations += 1
        for i in range(pop_size):
            o = make_offspring(population, i, F, CR, rng)
            if compute_ascendancy(o, population[i], P, y) == 1:
                population[i], stagnant_generations = o, 0
        if stagnant_generations >= max_gen / 10:
            break
    win_counts = np.zeros(pop_size)
    for a in range(pop_size):
        for b in range(a):
            if ascendancy := compute_ascendancy(population[a], population[b], P, y):
                win_counts[a if ascendancy == 1 else b] += 1
    return population[win_counts.argmax()]
