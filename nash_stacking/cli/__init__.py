"""The nash-stacking command: its parser, inputs and subcommands."""

from .entry_point import main

__all__ = ["main"]
