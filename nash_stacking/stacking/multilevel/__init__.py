"""The multi-level stack of Arukonda and Cheruku (2023), with its presets and learner screening."""
