"""The ARFF parser. Weka 3.6.14 reads each of WEKA_ROWS as the expected values, and rejects each of INVALID_ROWS."""

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nash_stacking import read_table
from nash_stacking.cli import main
from nash_stacking.io import raw_table
from nash_stacking.io.arff import parse_arff

HEADER = """% A comment.
@RELATION 'a study'
@attribute\tdose\treal % in mg
@ATTRIBUTE 'type of diet' {normal,\t'20% fat', "it's"}
@attribute y{a,b}
@data
"""
WEKA_ROWS = [
    ("1.5,normal,b", [1.5, "normal", "b"]),
    ("1.5\tnormal\tb", [1.5, "normal", "b"]),
    (" 1.5 normal ,b,", [1.5, "normal", "b"]),
    ("1.5,,normal,b", [1.5, "normal", "b"]),
    ("1e2,normal,b % it's a comment, {", [100, "normal", "b"]),
    ("1.5,normal,b%comment", [1.5, "normal", "b"]),
    ("'1.5','20% fat',b", [1.5, "20% fat", "b"]),
    (r"1.5,'20\% fat',b", [1.5, "20% fat", "b"]),
    (r"1.5,'it\'s',b", [1.5, "it's", "b"]),
    ("?,?,b", [None, None, "b"]),
    ("1.5,normal,b, {5}", [1.5, "normal", "b"]),
    ("{2 b}", [0, "normal", "b"]),
    ("{}", [0, "normal", "a"]),
    ("{0 ?, 1 '20% fat'}, {0.5}", [None, "20% fat", "a"]),
]
INVALID_ROWS = [
    ("1.5,'30% fat',b", "'type of diet' must be one of .* got '30% fat'"),
    ("high,normal,b", "'dose' must be numeric, got 'high'"),
    ("1.5,normal", "expected 3 values, got 2"),
    ("1.5,'normal,b", "quote is not closed"),
    ("{3 b}", "index must be an integer from 0 to 2, got '3'"),
    ("{0 1, 2}", "sparse row must have the form"),
]


def parse_first_row(document):
    table, _ = parse_arff(document)
    return [None if pd.isna(value) else value for value in table.iloc[0]]


@pytest.mark.parametrize(("row", "expected"), WEKA_ROWS)
def test_rows_match_weka(row, expected):
    assert parse_first_row(f"{HEADER}{row}\n") == expected


@pytest.mark.parametrize(("row", "message"), INVALID_ROWS)
def test_invalid_row_error_names_line_and_cause(row, message):
    with pytest.raises(ValueError, match=f"line 8: .*{message}"):
        parse_arff(f"{HEADER}1,normal,a\n{row}\n")


def test_empty_field_is_missing_and_percent_suffix_is_text():
    assert parse_first_row(f"{HEADER},,b\n") == [None, None, "b"]
    assert parse_first_row("@attribute a {5%,10%}\n@attribute b string\n@data\n5%,10%\n") == ["5%", "10%"]


@pytest.mark.parametrize(
    ("declaration", "row", "expected"),
    [
        ("url string", "a%20b", "a%20b"),
        ("fat {10%-20%,20%-30%}", "20%-30% % comment", "20%-30%"),
        ("Crohn's {yes,no}", "yes,,", "yes"),
        ("dose real\n@inputs dose", "\N{NO-BREAK SPACE}2", 2),
        ("seen date MMM d, yyyy % comment", "'Mar 4, 2024'", pd.Timestamp("2024-03-04", tz="UTC")),
        ("seen date 'yyyy-MM-dd'T'HH'", "2024-03-04T10", pd.Timestamp("2024-03-04 10:00", tz="UTC")),
        (r"seen date 'yyyy-MM-dd\'T\'HH'", "2024-03-04T10", pd.Timestamp("2024-03-04 10:00", tz="UTC")),
        ("seen date", "''", None),
    ],
)
def test_forms_from_other_writers_are_accepted(declaration, row, expected):
    assert parse_first_row(f"@attribute {declaration}\n@data\n{row}\n") == [expected]


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ("@attribute bag relational\n", "line 1: @attribute needs a name and a type"),
        ("@data\n1\n", "line 1: expected @attribute before @data"),
        ("@attribute seen date 'yyyy-MM-dd MM'\n@data\n'2024-01-02 01'\n", "pattern of attribute 'seen' .* once"),
        ("@attribute note string\n@data\n'" + r"it\'s " * 1000, "line 3: a quote is not closed"),
        ("@attribute seen date yyyy-MM-dd\n@data\n2024-01-02\n2024-13-02\n", "line 4: .*'seen'.*'2024-13-02'"),
    ],
)
def test_invalid_header_or_date_error_names_line(document, message):
    with pytest.raises(ValueError, match=message):
        parse_arff(document)


@given(st.lists(st.text(max_size=8), min_size=1, max_size=4))
def test_quoted_strings_round_trip(values):
    escapes = str.maketrans({"\\": r"\\", "'": r"\'", "\n": r"\n", "\r": r"\r"})
    header = "".join(f"@attribute a{index} string\n" for index in range(len(values)))
    row = ",".join(f"'{value.translate(escapes)}'" for value in values)
    assert parse_first_row(f"{header}@data\n{row}\n") == values


def test_sparse_file_over_cell_limit_is_rejected(monkeypatch):
    monkeypatch.setattr(raw_table, "MAX_CELLS", 30)
    with pytest.raises(ValueError, match="33 cells"):
        parse_arff(HEADER + "{}\n" * 1000)


def test_instance_weights_are_reported(tmp_path, caplog):
    path = tmp_path / "weighted.arff"
    path.write_text(f"{HEADER}1,normal,a,{{2}}\n2,'20% fat',b\n")
    with caplog.at_level("INFO"):
        X, _ = read_table(path, "y")
    assert list(X) == ["dose", "type of diet"]
    assert "instance weights are ignored" in caplog.text


def test_undeclared_value_exits_with_one_line_error(tmp_path, capsys):
    path = tmp_path / "diets.arff"
    path.write_text(f"{HEADER}1,'30% fat',a\n")
    assert main(["evaluate", str(path)]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "diets.arff: line 7" in line
    assert "'30% fat'" in line
