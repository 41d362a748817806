"""Compare the time and peak memory of `read_table` and `pandas.read_csv` on 300,000 rows, each in a new process."""

import logging
import resource
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from harness import ResultStore, pin_to_one_core, time_call

from nash_stacking import read_table

ROW_COUNT = 300_000
READERS = {"read_table": read_table, "read_csv": pd.read_csv}


def make_numeric_table(rng: np.random.Generator) -> pd.DataFrame:
    return pd.DataFrame(rng.normal(size=(ROW_COUNT, 20))).add_prefix("x").assign(y=rng.integers(2, size=ROW_COUNT))


def make_hospital_table(rng: np.random.Generator) -> pd.DataFrame:
    """Generate an identifier, rounded numeric columns with missing values, categorical columns and a date."""
    table = pd.DataFrame(rng.normal(size=(ROW_COUNT, 12)).round(3)).add_prefix("lab")
    table = table.mask(rng.random(table.shape) < 0.03)
    table.insert(0, "patient_id", 100_000 + np.arange(ROW_COUNT))
    return table.assign(
        age=rng.integers(18, 90, ROW_COUNT),
        sex=rng.choice(["F", "M"], ROW_COUNT),
        ward=rng.choice([f"ward {index}" for index in range(30)], ROW_COUNT),
        smoker=rng.choice(["yes", "no", "?"], ROW_COUNT),
        seen=(np.datetime64("2020-01-01") + rng.integers(1500, size=ROW_COUNT)).astype(str),
        outcome=rng.choice(["ill", "well"], ROW_COUNT),
    )


def write_table(kind: str, path: Path) -> None:
    {"numbers": make_numeric_table, "hospital export": make_hospital_table}[kind](np.random.default_rng(0)).to_csv(
        path, index=False
    )


def measure_reader(reader: str, path: Path) -> dict[str, float]:
    logging.getLogger("nash_stacking").setLevel(logging.ERROR)
    initial_peak_kib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    seconds = time_call(READERS[reader], path)[1]
    peak_increase_bytes = 1024 * (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - initial_peak_kib)
    return {"seconds": seconds, "file_mb": path.stat().st_size / 1e6, "memory_mb": peak_increase_bytes / 1e6}


if __name__ == "__main__":
    pin_to_one_core()
    results = ResultStore("reading_speed")
    with (
        tempfile.TemporaryDirectory() as temp_directory,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as executor,
    ):
        path = Path(temp_directory, "table.csv")
        for kind in ("numbers", "hospital export"):
            if not results.has_row(file=kind):
                executor.submit(write_table, kind, path).result()
                results.append_rows(
                    [
                        {"file": kind, "reader": name} | executor.submit(measure_reader, name, path).result()
                        for name in READERS
                    ]
                )
