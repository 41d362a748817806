"""Shared benchmark utilities: a resumable result store, CPU pinning and timing."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

RESULTS_DIRECTORY = Path(__file__).parent / "results"


class ResultStore:
    """An append-only CSV file, from which an interrupted run resumes. Delete rows to measure them again."""

    def __init__(self, name: str) -> None:
        self.path = RESULTS_DIRECTORY / f"{name}.csv"

    def read_rows(self) -> pd.DataFrame:
        return pd.read_csv(self.path)

    def has_row(self, **key: Any) -> bool:
        return self.path.exists() and bool((self.read_rows()[list(key)] == pd.Series(key)).all(axis=1).any())

    def append_rows(self, rows: list[dict[str, Any]]) -> None:
        table = pd.DataFrame(rows)
        if self.path.exists():
            table = table.reindex(columns=self.read_rows().columns)
        table.to_csv(self.path, mode="a", header=not self.path.exists(), index=False, float_format="%.5g")
        print(table.to_string(header=False, index=False), flush=True)


def pin_to_one_core() -> None:
    """Pin this process and its children to the first core in its CPU affinity set."""
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    os.environ["OMP_NUM_THREADS"] = "1"
    threadpool_limits(1)


def time_call(function: Callable[..., Any], *args: Any, repeats: int = 1, **kwargs: Any) -> tuple[Any, float]:
    """Call `function` `repeats` times; return its last result and the minimum duration in seconds."""
    durations = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function(*args, **kwargs)
        durations.append(time.perf_counter() - start)
    return result, min(durations)
