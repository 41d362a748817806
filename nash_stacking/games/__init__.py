"""The game of Lung (2023): payoffs, pooling, best responses, Nash ascendancy, NS-DE and the convex solver."""
