"""Tests for read_table and read_new_rows: file formats, encodings, headers, footers and parse errors."""

import gzip

import numpy as np
import pandas as pd
import pytest
from helpers import make_nash_classifier
from sklearn.linear_model import LogisticRegression

from nash_stacking import compare, read_new_rows, read_table
from nash_stacking.io import raw_table
from nash_stacking.io.formats import read_raw_table
from nash_stacking.tasks.dataset import check_dataset

rng = np.random.default_rng(0)
CLEAN_TABLE = pd.DataFrame(
    {
        "âge": rng.integers(20, 90, 40).astype(float),
        "dose": np.where(np.arange(40) % 9 == 4, np.nan, rng.normal(50, 9, 40).round(3)),
        "ward": rng.choice(["médecine", "Küche, süd"], 40),
        "seen": pd.Timestamp("2024-01-02") + pd.to_timedelta(np.arange(40) * 5, unit="D"),
        "outcome": ["ill", "well"] * 20,
    }
)


def format_csv(table=CLEAN_TABLE, **options):
    return table.to_csv(**{"index": False, "lineterminator": "\n"} | options)


CSV_VARIANTS = {
    "clean": format_csv(),
    "semicolons": format_csv(sep=";", decimal=",", date_format="%d.%m.%Y"),
    "tabs": format_csv(sep="\t", date_format="%d/%m/%Y"),
    "spaces": format_csv(sep=" ", na_rep="?", date_format="%m/%d/%Y"),
    "quoted decimal commas": format_csv(decimal=",", date_format="%d %b %Y"),
    "bom": format_csv().encode("utf-8-sig"),
    "utf-16": format_csv(sep="\t").encode("utf-16"),
    "windows": format_csv(lineterminator="\r\n").encode("cp1252"),
    "old mac": format_csv(lineterminator="\r"),
    "title": "Study 7, spring\nExported today,,,,\n\n" + format_csv(),
    "footer": format_csv() + "\nSource: the ward\n",
    "empty rows": format_csv().replace("ill\n", "ill\n,,,,\n\n"),
    "trailing separator": format_csv().replace("\n", ",\n"),
    "trailing separator in the header": format_csv().replace("\n", ",\n", 1),
    "trailing separator in the rows": format_csv().replace("l\n", "l,\n"),
    "saved index": format_csv(index=True),
    "row names": format_csv(index=True, index_label=False),
    "missing words": format_csv(na_rep="\tNA "),
    "stray spaces": format_csv(sep=";").replace(";", " ;\t").replace("\n", " \n"),
    "case": format_csv().replace("ill\n", "ILL \n", 3),
    "identifier": format_csv(CLEAN_TABLE.set_axis(rng.permutation(900)[:40]), index=True, index_label="Patient ID"),
    "counter": format_csv(CLEAN_TABLE.set_axis(range(1, 41)), index=True, index_label="n"),
    "no label": format_csv() + "30,1.5,médecine,2024-01-01,?\n",
}


def write_file(directory, content, name="table.csv"):
    (directory / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return directory / name


def assert_equals_clean_table(X, y):
    pd.testing.assert_frame_equal(X.assign(outcome=y).reset_index(drop=True), CLEAN_TABLE, check_dtype=False)
    assert [dtype.kind for dtype in X.dtypes] == list("ffOM")


@pytest.mark.parametrize("target", ["outcome", None])
@pytest.mark.parametrize("variant", CSV_VARIANTS)
def test_csv_variants_parse_to_same_table(variant, target, tmp_path):
    assert_equals_clean_table(*read_table(write_file(tmp_path, CSV_VARIANTS[variant]), target))


def test_read_table_supports_excel_parquet_gzip_and_arff(tmp_path):
    CLEAN_TABLE.to_excel(tmp_path / "t.xlsx", startrow=2, startcol=1, index=False)
    CLEAN_TABLE.to_parquet(tmp_path / "t.parquet")
    write_file(tmp_path, gzip.compress(format_csv().encode()), "t.csv.gz")
    arff_types = ["numeric", "numeric", "string", "string", "{ill,well}"]
    header = "@relation t\n" + "".join(
        f"@attribute {name} {arff_type}\n" for name, arff_type in zip(CLEAN_TABLE, arff_types)
    )
    write_file(
        tmp_path, header + "@data\n" + format_csv(header=False, na_rep="?").replace("ill\n", "\till,\n"), "t.arff"
    )
    for name in ("t.xlsx", "t.parquet", "t.csv.gz", "t.arff"):
        assert_equals_clean_table(*read_table(tmp_path / name, "outcome"))


def test_read_table_parses_alternative_number_formats(tmp_path):
    content = 'a;y\n(2.5);x\n2.5-;y\n−2.5;x.\n"$1,250.00";Y\n5%;x\n1 250;y\n'
    X, y = read_table(write_file(tmp_path, content), "y")
    assert X["a"].tolist() == [-2.5, -2.5, -2.5, 1250, 0.05, 1250]
    assert y.tolist() == list("xyxyxy")


def test_read_table_without_header(tmp_path):
    X, y = read_table(write_file(tmp_path, format_csv(header=False)))
    assert_equals_clean_table(X.set_axis(CLEAN_TABLE.columns[:4], axis=1), y)
    assert len(read_new_rows(write_file(tmp_path, format_csv(CLEAN_TABLE.iloc[:1, :4], header=False)), X)) == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ('a,b,outcome\n1,2,x\n3,4,"y\n5,6,x\n7,8,y\n', "quote near line 3"),
        ("a,outcome\n", "no rows"),
        (format_csv().replace("outcome", "result"), "'outcome'.*'âge', 'dose', 'ward', 'seen', 'result'"),
        (format_csv().replace("ward", "dose"), "table.csv must be unique, got duplicate 'dose'"),
        (format_csv() + "1,2,3,4,5,6\n", "line 42 has 6 fields"),
        (format_csv() + "1,2,ill\n", "line 42 has 3 fields"),
        (
            format_csv(CLEAN_TABLE.assign(dose=[f"{n} {'g' if n == 7 else 'mg'}" for n in range(40)])),
            "'dose', line 9: '7 g'",
        ),
        ("a,outcome\n25/02/2024,x\n02/25/2024,y\n", "line 3: '02/25/2024' starts with the month"),
        (
            format_csv(
                CLEAN_TABLE.assign(
                    outcome=[
                        f"name {first_letter}{second_letter}"
                        for first_letter in "abcde"
                        for second_letter in "abcdefgh"
                    ]
                )
            ),
            "continuous",
        ),
        ("a;outcome\n1,250;x\n3,400;y\n", "line 2: '1,250'.*decimal"),
        ("a,outcome\n01/02/2024,x\n03/04/2024,y\n", "dayfirst"),
        (bytes(range(256)) * 9, "not text"),
    ],
)
def test_malformed_or_ambiguous_file_error_message(content, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        read_table(write_file(tmp_path, content), "outcome")


@pytest.mark.parametrize("filename", ["t.xlsx", "t.parquet", "t.arff"])
def test_corrupt_file_error_includes_filename(filename, tmp_path):
    with pytest.raises(ValueError, match=f"Cannot read {filename}"):
        read_table(write_file(tmp_path, "not what it says", filename))


def test_column_and_byte_limits(tmp_path, monkeypatch):
    with pytest.raises(ValueError, match="at most 50,000 columns"):
        read_table(write_file(tmp_path, ("1," * 50_001 + "1\n") * 3))
    monkeypatch.setattr(raw_table, "MAX_BYTES", 5000)
    with pytest.raises(ValueError, match="size exceeds the limit"):
        read_table(write_file(tmp_path, gzip.compress(b"1,2\n" * 5000), "t.csv.gz"))


def test_identifier_columns_are_dropped_and_numeric_columns_kept(tmp_path, caplog):
    unique_columns = {"platelets": rng.permutation(9000)[:40], "lipid": np.sort(rng.random(40)), "NO": rng.random(40)}
    table = CLEAN_TABLE.assign(
        id=range(40),
        name=[f"n{number}" for number in range(40)],
        genotype=["AA", "Aa", "aa", "aa"] * 10,
        **unique_columns,
    )
    path = write_file(tmp_path, format_csv(table))
    X, _ = read_table(path, "outcome")
    assert set(table) - set(X) == {"id", "name", "outcome"}
    assert "'id'" in caplog.text
    assert X["genotype"].nunique() == 3
    assert set(table) - set(read_table(path, "outcome", keep="id", drop=["dose"])[0]) == {"dose", "name", "outcome"}


def test_repeated_identifier_is_used_as_groups(tmp_path):
    X, y = read_table(write_file(tmp_path, format_csv(CLEAN_TABLE.assign(patient_id=np.arange(40) // 2))), "outcome")
    assert len(set(check_dataset(X.iloc[:30], y.iloc[:30]).groups)) == 15
    assert "patient_id" not in X
    assert "20 groups" in str(compare({"lr": LogisticRegression()}, X, y, cv=2))


def test_read_new_rows_uses_training_schema(tmp_path):
    X, _ = read_table(write_file(tmp_path, "id;dose;stage;day;y\n1;2,5;3+;25/03/2024;a\n2;1,5;1;01/03/2024;b\n"), "y")
    path = write_file(tmp_path, "Day;stage;extra;dose;id\n02/03/2024;1;x;1,250;007\n")
    X_new = read_new_rows(path, X, dayfirst=True)
    assert X_new.reset_index().iloc[0].tolist() == ["007", 1.25, "1", pd.Timestamp("2024-03-02")]
    with pytest.raises(ValueError, match="dayfirst"):
        read_new_rows(path, X)
    with pytest.raises(ValueError, match="no column 'day'"):
        read_new_rows(write_file(tmp_path, "stage;dose\n1;2\n"), X)


def test_read_new_rows_accepts_model_or_table_without_attrs(tmp_path):
    X, y = read_table(write_file(tmp_path, CSV_VARIANTS["identifier"]), "outcome")
    path = write_file(tmp_path, CSV_VARIANTS["semicolons"], "new.csv")
    assert not X.attrs
    assert not y.attrs
    pd.testing.assert_frame_equal(read_new_rows(path, make_nash_classifier().fit(X, y)), read_new_rows(path, X))
    with pytest.raises(ValueError, match="has been fitted"):
        read_new_rows(path, make_nash_classifier())


@pytest.mark.parametrize("with_target", [False, True])
@pytest.mark.parametrize("target_index", [0, 2, 4])
def test_headerless_new_rows_are_matched_by_column_index(target_index, with_target, tmp_path):
    table = CLEAN_TABLE.iloc[:, :4].copy()
    table.insert(target_index, "outcome", CLEAN_TABLE["outcome"])
    X, _ = read_table(write_file(tmp_path, format_csv(table, header=False)), target_index + 1)
    X_new = table[:5] if with_target else table[:5].drop(columns="outcome")
    assert read_new_rows(write_file(tmp_path, format_csv(X_new, header=False)), X).reset_index(drop=True).equals(X[:5])


HEALTH_CSV = "health,age,weight,y\nPoor,30,60,0\nGood,40,70,1\nPoor,50,80,1\nGood,60,94,0\n"


@pytest.mark.parametrize(
    ("trailing_lines", "expected_row_count"),
    [
        ("Average,33,90,1\n", 5),
        ("Average,33,90,1\nAverage,45,76,1\n", 6),
        ("Total,33,90,1\n", 5),
        ("Mean,41,66,0\nSum,35,61,1\n", 6),
        ("Total,180,304,2\n", 4),
        ("Total:,999,999,9\n", 4),
        ("Total,180,304,2\nAverage,45,76,0.5\nSource: the ward,,,\n", 4),
        ("Confidential\n", 4),
    ],
)
def test_trailing_row_is_dropped_only_if_footer(trailing_lines, expected_row_count, tmp_path):
    assert len(read_table(write_file(tmp_path, HEALTH_CSV + trailing_lines), "y")[0]) == expected_row_count


def test_read_new_rows_preserves_all_rows_in_order(tmp_path):
    X, _ = read_table(write_file(tmp_path, HEALTH_CSV + "Average,33,90,1\nvery good,20,50,0\n"), "y")
    content = "health,age,weight\nGood,30,60\n,,\n?,?,?\nodd,old,\nPoor,50,80\nAverage,40,70\nvery good,,\n,,\n,,\n"
    X_new = read_new_rows(write_file(tmp_path, content), X)
    assert X_new["health"].fillna("").tolist() == ["Good", "", "", "odd", "Poor", "Average", "very good"]
    assert X_new.loc[4, "age"] == "old"


NON_ASCII_WORDS = [
    "Sí",
    "Não",
    "größer",
    "Niño",
    "µg/L",
    "37 °C",
    "Crohn’s",
    "10–20",
    "sœur",
    "Århus",
    "½",
    "É",
    "Växjö",
]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("row_count", [4, 200])
def test_encoding_detection_preserves_non_ascii_text(encoding, row_count, tmp_path):
    for word in NON_ASCII_WORDS:
        content = "age,answer,y\n" + f"31,{word},0\n47,other,1\n" * (row_count // 2)
        assert set(read_table(write_file(tmp_path, content.encode(encoding)), "y")[0]["answer"]) == {word, "other"}


def test_utf8_with_single_currency_symbol_is_not_decoded_as_windows_1252(tmp_path):
    path = write_file(tmp_path, "CIC0,SM1_Dz(Z),GATS1i,NdsCH,NdssC,MLOGP,target,€\n3.734,0.223,1.2,0,0,1.5,3.77,€\n")
    assert read_raw_table(path).cells.iloc[0]["€"] == "€"


def test_explicit_encoding(tmp_path):
    path = write_file(tmp_path, "пол,y\nмуж,0\nжен,1\n".encode("cp1251"))
    X, _ = read_table(path, "y", encoding="cp1251")
    assert read_new_rows(path, X, encoding="cp1251")["пол"].tolist() == ["муж", "жен"]
    with pytest.raises(ValueError, match="table.csv.*encoding"):
        read_table(path, "y", encoding="utf-8")


@pytest.mark.parametrize("sheet_state", ["hidden", "veryHidden"])
def test_hidden_sheet_is_read_only_by_name(sheet_state, tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as writer:
        CLEAN_TABLE.to_excel(writer, sheet_name="now", index=False)
        pd.concat([CLEAN_TABLE, CLEAN_TABLE]).to_excel(writer, sheet_name="old", index=False)
        writer.sheets["old"].sheet_state = sheet_state
    assert_equals_clean_table(*read_table(tmp_path / "t.xlsx"))
    assert len(read_table(tmp_path / "t.xlsx", sheet="old")[0]) == 80


def test_excel_numeric_cells_ignore_decimal_comma(tmp_path):
    pd.DataFrame({"dose": [1.125, "2,5", "3,25"], "y": [0, 1, 0]}).to_excel(tmp_path / "t.xlsx", index=False)
    assert read_table(tmp_path / "t.xlsx")[0]["dose"].tolist() == [1.125, 2.5, 3.25]


@pytest.mark.parametrize(
    ("attribute_type", "cell"),
    [
        ("date", "2024-03-04T10:30:00"),
        ('DATE "dd/MM/yyyy HH:mm"', '"04/03/2024 10:30"'),
        ("date yyyyMMdd'T'HHmm", "20240304T1030"),
    ],
)
def test_arff_dates_and_integers(attribute_type, cell, tmp_path):
    header = (
        f"@relation t\n@attribute 'first seen' {attribute_type}\n@attribute dose integer\n@attribute y {{a,b}}\n@data\n"
    )
    X, _ = read_table(write_file(tmp_path, f"{header}{cell},2.5,a\n?,3,b\n", "t.arff"))
    assert X.iloc[0].tolist() == [pd.Timestamp("2024-03-04 10:30"), 2.5]


@pytest.mark.parametrize("filename", ["t.csv.gz", "t.xlsx", "t.parquet"])
def test_corrupted_bytes_raise_or_preserve_shape(filename, tmp_path):
    path = tmp_path / filename
    {"t.csv.gz": CLEAN_TABLE.to_csv, "t.xlsx": CLEAN_TABLE.to_excel, "t.parquet": CLEAN_TABLE.to_parquet}[filename](
        path, index=False
    )
    valid_bytes = path.read_bytes()
    error_count = 0
    for offset in range(0, len(valid_bytes), len(valid_bytes) // 12):
        for corrupted_bytes in (valid_bytes[:offset], valid_bytes[:offset] + bytes(40) + valid_bytes[offset + 40 :]):
            try:
                table = read_raw_table(write_file(tmp_path, corrupted_bytes, filename))
            except ValueError as error:
                assert f"Cannot read {filename}" in str(error)
                error_count += 1
            else:
                assert table.cells.shape == CLEAN_TABLE.shape
    assert error_count >= 12


@pytest.mark.parametrize(
    ("labels", "expected_classes"),
    [
        (["none", "1", "2"], ["1", "2", "none"]),
        (["NA", "EU", "APAC"], ["APAC", "EU", "NA"]),
        (["NA", "0", "1.0"], [0, 1]),
        (["NA", "ILL", "WELL"], ["ILL", "WELL"]),
        (["30 days", "60 days"], ["30 days", "60 days"]),
        (["TRUE", "FALSE"], ["FALSE", "TRUE"]),
    ],
)
def test_target_label_parsing(labels, expected_classes, tmp_path):
    table = pd.DataFrame({"x": np.arange(12) / 7, "y": np.resize(labels, 12)})
    assert sorted(set(read_table(write_file(tmp_path, format_csv(table)))[1])) == expected_classes


def test_keep_and_kinds_propagate_from_reader_to_model(tmp_path):
    table = CLEAN_TABLE.assign(id=range(40), code=[f"c{number}" for number in range(40)], grade=np.arange(40) % 30)
    X, y = read_table(
        write_file(tmp_path, format_csv(table)), "outcome", keep=["id", "code"], kinds={"grade": "category"}
    )
    schema = make_nash_classifier().fit(X.copy(), y).schema_
    assert [schema[name].kind for name in ("id", "code", "grade")] == ["number", "category", "category"]


@pytest.mark.parametrize("last_line", ["Max,,", ",refused,", "Average,20,1", "Total,55,2", "PT:2,,", "#A2,,", ",,"])
def test_read_new_rows_keeps_last_row_with_matching_field_count(last_line, tmp_path):
    template = pd.DataFrame({"name": ["a", "b"], "age": [20, 60], "z": [1, 2]})
    assert len(read_new_rows(write_file(tmp_path, f"name,age,z\nAnn,20,1\n{last_line}\n"), template)) == 2


def test_rare_category_in_first_row_is_not_inferred_as_header(tmp_path):
    X, _ = read_table(write_file(tmp_path, "X,30,1.5,0\n" + "F,40,1,1\nM,50,0,0\n" * 4))
    assert len(X) == 9
    assert len(read_new_rows(write_file(tmp_path, "M,?,?\nF,40,1\nF,50,0\n"), X)) == 3


def test_read_new_rows_uses_training_parse_options_or_raises(tmp_path):
    X_train = pd.DataFrame({"seen": ["25/03/2024", "01/03/2024"] * 5, "dose": ["2,5", "0,75"] * 5})
    model = make_nash_classifier().fit(X_train, [0, 1] * 5)
    for content in ('seen,dose\n03/04/2024,"1,250"\n', "seen;dose;other;version\n03/04/2024;1,250;05/13/2024;2.1\n"):
        assert read_new_rows(write_file(tmp_path, content), model).iloc[0].tolist() == [
            pd.Timestamp("2024-04-03"),
            1.25,
        ]
    path = write_file(tmp_path, "seen;dose\n03/04/2024;1,250\n05/13/2024;2.5\n")
    with pytest.raises(ValueError, match="order differs from training"):
        read_new_rows(path, model)
    assert read_new_rows(path, model, dayfirst=False).iloc[0].tolist() == [pd.Timestamp("2024-03-04"), 1.25]


def test_thousands_separator_is_inferred_from_training_range(tmp_path):
    X, _ = read_table(write_file(tmp_path, "n;z;y\n9.100;1;a\n14.200;2;b\n"), decimal=",")
    assert read_new_rows(write_file(tmp_path, "n;z\n12.500;1\n"), X)["n"].tolist() == [12500]


def test_arff_two_digit_years(tmp_path):
    content = '@relation t\n@attribute dob date "dd/MM/yy"\n@attribute y {a,b}\n@data\n25/03/45,a\n01/01/05,b\n'
    assert read_table(write_file(tmp_path, content, "t.arff"))[0]["dob"].dt.year.tolist() == [1945, 2005]
