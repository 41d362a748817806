"""Tests for `write_predictions` and for execution on a read-only file system."""

import os
import stat
import subprocess
import sys

import pandas as pd
import pytest
from helpers import make_messy_data, make_nash_classifier

from nash_stacking import NewValueWarning, write_predictions


@pytest.fixture(scope="module")
def model():
    return make_nash_classifier().fit(*make_messy_data())


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o666])
def test_write_predictions_follows_symlink_and_preserves_mode(model, mode, tmp_path):
    (tmp_path / "safe").mkdir()
    target_path = tmp_path / "safe" / "risks.csv"
    target_path.touch()
    target_path.chmod(mode)
    (tmp_path / "link.csv").symlink_to(target_path)
    write_predictions(model, make_messy_data()[0], tmp_path / "link.csv")
    assert (tmp_path / "link.csv").is_symlink()
    assert len(pd.read_csv(target_path)) == 120
    assert stat.S_IMODE(target_path.stat().st_mode) == mode
    assert os.listdir(target_path.parent) == ["risks.csv"]


@pytest.mark.parametrize("filename", ["risks.xlsx", "risks.XLS", "risks.parquet", "risks.csv.gz"])
def test_write_predictions_rejects_unsupported_extension(model, filename, tmp_path):
    with pytest.raises(ValueError, match="suffix must match the output format"):
        write_predictions(model, make_messy_data()[0], tmp_path / filename)
    assert not os.listdir(tmp_path)


def test_notes_column_is_per_row_and_omitted_when_empty(model, tmp_path):
    X_new = make_messy_data()[0][1:4]
    write_predictions(model, X_new, tmp_path / "risks.csv")
    assert "notes" not in pd.read_csv(tmp_path / "risks.csv")
    with pytest.warns(NewValueWarning) as warning_records:
        write_predictions(model, X_new.assign(text=["red", "=pink", "red"], a=[0, 0, 1e6]), tmp_path / "risks.csv")
    notes = pd.read_csv(tmp_path / "risks.csv")["notes"].fillna("").tolist()
    assert notes == ["", "text is unknown (=pink)", "a is far out of range (1000000)"]
    assert len(warning_records) == 1


READ_ONLY_CACHE_SCRIPT = """
import numba.core.caching, numpy as np

def raise_read_only_error(self):
    raise OSError("Read-only file system")

numba.core.caching._CacheLocator.ensure_cache_path = raise_read_only_error
import nash_stacking as ns
import nash_stacking.games.differential_evolution, nash_stacking.solvers.smo
X = np.random.default_rng(0).normal(size=(5000, 3))
print(ns.NashStackingClassifier().fit(X[:100], X[:100, 0] > 0).score(X, X[:, 0] > 0) > 0.9)
"""


def test_numba_runs_without_writable_cache_directory():
    process = subprocess.run([sys.executable, "-c", READ_ONLY_CACHE_SCRIPT], capture_output=True, text=True)
    assert process.stdout == "True\n", process.stderr
