"""Measure cold-start latency and the speedup from `n_jobs=2`. Run on an idle machine."""

import subprocess
import sys
from pathlib import Path

from harness import ResultStore, time_call
from sklearn.datasets import make_classification

from nash_stacking import MultiLevelStackingClassifier, NashStackingClassifier

CLI_PATH = Path(sys.executable).with_name("nash-stacking")
FIRST_FIT_SCRIPT = "import nash_stacking as ns; ns.NashStackingClassifier().fit(*ns.load_dataset('pima'))"
COLD_START_COMMANDS = {
    "nash-stacking --help": [CLI_PATH, "--help"],
    "import, and fit pima": [sys.executable, "-c", FIRST_FIT_SCRIPT],
    "nash-stacking evaluate pima": [CLI_PATH, "evaluate", "pima"],
}

if __name__ == "__main__":
    results = ResultStore("latency")
    for task, command in COLD_START_COMMANDS.items():
        if not results.has_row(task=task):
            results.append_rows(
                [
                    {
                        "task": task,
                        "seconds": time_call(subprocess.run, command, check=True, capture_output=True, repeats=2)[1],
                    }
                ]
            )
    X, y = make_classification(5000, 20, n_informative=10, random_state=0)
    for name, estimator_class in {"nash": NashStackingClassifier, "multilevel": MultiLevelStackingClassifier}.items():
        for n_jobs in (1, 2):
            # The minimum of three runs excludes worker process startup.
            if not results.has_row(task=(task := f"{name}, 5,000 rows, n_jobs={n_jobs}")):
                results.append_rows(
                    [
                        {
                            "task": task,
                            "seconds": time_call(estimator_class(n_jobs=n_jobs, random_state=0).fit, X, y, repeats=3)[
                                1
                            ],
                        }
                    ]
                )
