"""The particle swarm of Arukonda and Cheruku (2023), and PSOSearchCV."""
