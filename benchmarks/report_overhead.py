"""Measure the time that a report adds to cross-validation, and the variation of interval widths across seeds."""

import logging
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from catalogue import load_data
from harness import ResultStore, pin_to_one_core, time_call

from nash_stacking import NashStackingClassifier, compare, write_report

CLI_PATH = Path(sys.executable).with_name("nash-stacking")
DATASET_NAMES = ["appendicitis", "cleveland", "pima", "wbc", "software_pc1", "hayes_roth", "weather"]
SEED_COUNT = 5
MULTI_SEED_MAX_ROWS = 3000  # Larger datasets use one seed.


def measure_report(dataset_name: str, work_directory: Path) -> dict[str, float]:
    X, y = load_data(dataset_name)
    models = {"nash": NashStackingClassifier()}
    runs = [
        time_call(compare, models, X, y, cv=5, members=True, random_state=seed)
        for seed in range(1 if len(X) > MULTI_SEED_MAX_ROWS else SEED_COUNT)
    ]
    interval_widths = [result.metrics().eval("ci_high - ci_low") for result, _ in runs]
    width_ratios = (
        np.max(interval_widths, axis=0) / np.min(interval_widths, axis=0)
        if len(runs) > 1
        else np.full(len(interval_widths[0]), np.nan)
    )
    report_durations = [
        time_call(write_report, result, X, y, work_directory / "report.html")[1] for result, _ in runs[:3]
    ]
    X.assign(target=y).to_csv(work_directory / "table.csv", index=False)
    command = [CLI_PATH, "evaluate", work_directory / "table.csv", "--jobs", "1"]
    commands = [command, [*command, "--report", work_directory / "report.html"]]
    command_seconds, report_command_seconds = (
        time_call(subprocess.run, argv, check=True, capture_output=True)[1] for argv in commands
    )
    return {
        "rows": len(X),
        "compare_seconds": min(seconds for _, seconds in runs),
        "report_seconds": min(report_durations),
        "command_seconds": command_seconds,
        "report_command_seconds": report_command_seconds,
        **dict(zip("width_" + interval_widths[0].index, width_ratios)),
    }


if __name__ == "__main__":
    pin_to_one_core()
    logging.getLogger("nash_stacking").setLevel(logging.ERROR)
    results = ResultStore("report_overhead")
    for dataset_name in DATASET_NAMES:
        if not results.has_row(table=dataset_name):
            with tempfile.TemporaryDirectory() as work_directory:
                results.append_rows([{"table": dataset_name} | measure_report(dataset_name, Path(work_directory))])
