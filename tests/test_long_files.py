"""Tests that the Arrow fast path for large files matches the line-by-line parser."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from nash_stacking import load_dataset, read_table
from nash_stacking.io import formats

CELL_VALUES = [
    "1",
    "2.5",
    " 3",
    "4 ",
    "",
    "yes",
    "é",
    '"a,b"',
    '"a;b"',
    '"say ""no"""',
    ' "x"',
    "5'3\"",
    "\t7",
    "NA",
    "#1",
]
IRREGULAR_LINES = [
    "",
    ",,",
    "a,b,c",
    " a, b, c",
    "Total,1,2",
    "a note,,",
    "# remark",
    "1,2",
    "1,2,3,",
    '1,"two\nlines",3',
    '1,"open,3',
]


def read_raw_table_or_error(path):
    try:
        table = formats.read_raw_table(path)
    except ValueError as error:
        return str(error)
    return table.cells.astype(object).to_dict("split"), table.has_header, table.diagnostics, table.empty_lines


@settings(max_examples=400, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    rows=st.lists(st.lists(st.sampled_from(CELL_VALUES), min_size=3, max_size=3), max_size=4),
    irregular_lines=st.lists(st.tuples(st.integers(0, 20), st.sampled_from(IRREGULAR_LINES)), max_size=1),
    header=st.sampled_from(["a,b,c", "Ward 7\n\na,b,c", "a,b,c,", "b,c", ""]),
    line_terminator=st.sampled_from(["\n", "\r\n", "\r"]),
    has_trailing_newline=st.booleans(),
)
def test_arrow_and_line_parsers_return_same_table(
    tmp_path, monkeypatch, rows, irregular_lines, header, line_terminator, has_trailing_newline
):
    lines = [f"{row_index},{row_index % 3}.5,{row_index % 2}" for row_index in range(12)] + [
        ",".join(row) for row in rows
    ]
    for line_index, line in irregular_lines:
        lines.insert(line_index, line)
    text = "\n".join([header, *lines] if header else lines) + "\n" * has_trailing_newline
    path = tmp_path / "table.csv"
    path.write_bytes(text.replace("\n", line_terminator).encode())
    monkeypatch.setattr(formats, "_ARROW_SAMPLE_LINES", 1000)
    expected = read_raw_table_or_error(path)
    monkeypatch.setattr(formats, "_ARROW_SAMPLE_LINES", 8)
    assert read_raw_table_or_error(path) == expected


@pytest.mark.parametrize("options", [{}, {"sep": ";", "decimal": ","}, {"quoting": 1, "lineterminator": "\r\n"}])
def test_large_csv_uses_arrow_and_matches_line_parser(tmp_path, monkeypatch, options):
    X, y = load_dataset("ckd")
    table = X.assign(outcome=y).sample(3000, replace=True, random_state=0)
    table.insert(0, "patient_id", [f"P{row_index}" for row_index in range(3000)])
    table.insert(1, "seen", np.datetime64("2020-01-01") + np.arange(3000) % 700)
    table.to_csv(tmp_path / "long.csv", index=False, **options)
    assert formats.read_raw_table(tmp_path / "long.csv").cells.dtypes.iloc[0] == "string"
    arrow_result = read_table(tmp_path / "long.csv")
    monkeypatch.setattr(formats, "_ARROW_SAMPLE_LINES", 10_000)
    line_parser_result = read_table(tmp_path / "long.csv")
    pd.testing.assert_frame_equal(arrow_result[0], line_parser_result[0])
    pd.testing.assert_series_equal(arrow_result[1], line_parser_result[1])
