"""Tests for schema inference and value parsing across containers, dtypes and file formats."""

import datetime
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import polars
import pytest
from helpers import make_multilevel_classifier, make_nash_classifier, make_numeric_data
from hypothesis import given, settings, strategies
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

from nash_stacking import (
    MultiLevelStackingClassifier,
    NashStackingClassifier,
    NewValueWarning,
    compare,
    read_new_rows,
    read_table,
)
from nash_stacking.leakage.groups import infer_schema_with_identifiers

NUMERIC_STRINGS = [f"{value:.1f}" for value in np.linspace(1.1, 9.9, 12)]
NAN = np.nan


def infer_column(cells, name="x"):
    schema, matrix = infer_schema_with_identifiers(pd.DataFrame({name: pd.Series(cells, dtype=object)}))
    return schema[name], matrix[:, 0]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        *(
            (missing_token, NAN)
            for missing_token in ("?", "ND", "n/a", "NA", "none", "-", "#NAME?", "#NUM!", "#DIV/0!", "Err:502")
        ),
        ("haemolysed", NAN),
        ("<0.4", 0.4),
        ("> 90", 90),
        ("≤5", 5),
        ("90+", 90),
        ("2 days 06:00:00", 2.25),
        ("36:00:00", 1.5),
        ("7.5 mg/dL", 7.5),
        ("7.5mmol/L", 7.5),
        ("4.2 x10^9/L", 4.2),
        ("37.5°C", 37.5),
        ("1,250.5", 1250.5),
        ("120 mm Hg", 120),
        ("USD 20", 20),
        ("0.5*", 0.5),
        ("１２．５", 12.5),
        (Decimal("2.50"), 2.5),
    ],
)
@pytest.mark.parametrize("repeat_count", [1, 30])
def test_numeric_column_parses_annotated_values(cell, expected, repeat_count):
    column, values = infer_column([cell] * repeat_count + NUMERIC_STRINGS)
    assert column.kind == "number"
    assert np.array_equal(values, [expected] * repeat_count + list(map(float, NUMERIC_STRINGS)), equal_nan=True)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "2", "3", "X", 2.0, "2.0"], ["1", "2", "3", "X"]),
        (["none", "1", "2"], ["1", "2", "none"]),
        (["02139", "10001", "?"], ["02139", "10001"]),
        (["1+", "2+", "3+"], ["1+", "2+", "3+"]),
        (["1:40", "1:160"], ["1:160", "1:40"]),
        (["1st", "2nd", "3rd"], ["1st", "2nd", "3rd"]),
        (["1", "2", "3", "3a"], ["1", "2", "3", "3a"]),
        (["<=50K", ">50K"], ["<=50K", ">50K"]),
        (["6 months", "1 year"], ["1 year", "6 months"]),
        (["NA", "EU", "APAC"], ["APAC", "EU", "NA"]),
        (["NA", "EMEA", "APAC"], ["APAC", "EMEA", "NA"]),
        (["21-17-10", "33-40-11"], ["21-17-10", "33-40-11"]),
        (["Na", "K", "Cl"], ["Cl", "K", "Na"]),
        (["ND", "NY", "CA"], ["CA", "ND", "NY"]),
        (["NA", "YES", "NO"], ["NO", "YES"]),
        (["NA", "I", "II", "III"], ["I", "II", "III"]),
        (["NA", "AA", "AG", "GG"], ["AA", "AG", "GG"]),
        (["none", "mild", "NA"], ["mild", "none"]),
        (["yes", "yes", "Y", "no", "no", "No."], ["no", "yes"]),
        (["male", "male", "M", "female", "female", "f"], ["female", "male"]),
        (["AA", "Aa", "aa"], ["AA", "Aa", "aa"]),
        (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"]),
    ],
)
def test_categorical_column_values(cells, expected):
    column, _ = infer_column(cells)
    assert (column.kind, list(column.values)) == ("category", expected)


@pytest.mark.parametrize(
    ("cells", "expected_kind"),
    [
        ([None, "?", "NA"], "empty"),
        ([f"S-{number}" for number in range(30)], "identifier"),
        ([f"seen on ward {number} with a cough" for number in range(30)], "free text"),
        ([f"{letter}{number}" for letter in ("", "", "", "", "V") for number in range(100, 130)], "category"),
        ([True, False, None], "number"),
        (2 * [*(f"{number:05}" for number in range(500, 530)), "abroad"], "category"),
        (2 * [*(f"{number:03}.1" for number in range(30)), "042", "V45.81"], "category"),
        (["07", *map(str, range(20, 60))], "number"),
        ([*NUMERIC_STRINGS, "9.9 H", "0.1 L"], "number"),
    ],
)
def test_column_kind_inference(cells, expected_kind):
    column, _ = infer_column(cells)
    assert column.kind == expected_kind
    assert column.why


@pytest.mark.parametrize(
    "cell",
    [
        "1962-07-14",
        "1962/7/14",
        "14/07/1962",
        "07/14/62",
        "14.07.1962",
        "14-Jul-62",
        "14JUL1962",
        "1962-Jul-14",
        "Jul-14-1962",
        "07.14.1962",
        "Sat Jul 14 00:00:00 1962",
        "July 14, 1962",
        "Sat, 14 Jul 1962",
        "1962-07-14T02:00:00+02:00",
        "7/14/1962 12:00 AM",
        datetime.date(1962, 7, 14),
        pd.Timestamp("1962-07-13 20:00", tz="America/New_York"),
    ],
)
def test_date_formats_are_parsed(cell):
    column, values = infer_column([cell, "?"], "dob")
    assert column.kind == "date"
    assert values[0] == datetime.date(1962, 7, 14).toordinal() - datetime.date(1970, 1, 1).toordinal()


@pytest.mark.parametrize("estimator_class", [NashStackingClassifier, MultiLevelStackingClassifier])
@pytest.mark.parametrize("extreme_date", ["9999-12-31", "0001-01-01"])
def test_dates_outside_nanosecond_range(estimator_class, extreme_date):
    X, y = make_numeric_data(60)
    dates = np.array([extreme_date, *pd.date_range("2020", periods=59).strftime("%Y-%m-%d")])
    X_text = pd.DataFrame({"ends": dates, "x": X[:, 0]})
    model = estimator_class(random_state=0).fit(X_text.assign(ends=dates.astype("datetime64[s]")), y)
    assert np.array_equal(model.predict_proba(X_text), model.predict_proba(X_text.assign(ends=dates.astype("M8[s]"))))


def make_clinic_data(seed, row_count=60):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "age": rng.integers(20, 90, row_count),
            "dose": rng.normal(5, 2, row_count).round(rng.integers(1, 5)),
            "stage": rng.choice(["1", "2", "3", "X"], row_count),
            "postal": rng.choice(["02139", "10001", "00501"], row_count),
            "smoker": rng.choice(["sí", "no"], row_count),
            "treated": rng.random(row_count) < 0.5,
            "seen": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=row_count), unit="D"),
        }
    )
    for name in rng.choice(["age", "dose", "stage", "smoker", "seen"], 3, replace=False):
        table[name] = table[name].mask(rng.random(row_count) < 0.1)
    return table, pd.Series(rng.permutation(np.resize(["ill", "well"], row_count)), name="y")


def convert_to_text(table):
    return table.astype(object).map(lambda cell: "?" if pd.isna(cell) else str(cell))


CONTAINER_CONVERTERS = {
    "objects": lambda table: table.astype(object),
    "text": convert_to_text,
    "nullable": lambda table: table.convert_dtypes(),
    "arrow": lambda table: table.convert_dtypes(dtype_backend="pyarrow"),
    "categorical": lambda table: table.astype(dict.fromkeys(["stage", "postal", "smoker"], "category")),
    "aware": lambda table: table.assign(seen=table["seen"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")),
    "polars": polars.from_pandas,
    "polars text": lambda table: polars.from_pandas(convert_to_text(table)),
    "array": lambda table: table.to_numpy(),
}


def write_arff(table, path):
    kinds = {name: "numeric" if table[name].dtype.kind in "if" else "string" for name in table}
    header = "".join(f"@attribute {name} {kind}\n" for name, kind in (kinds | {"seen": "date yyyy-MM-dd"}).items())
    path.write_text(f"@relation t\n{header}@data\n" + table.to_csv(header=False, index=False, na_rep="?"), "utf-8")


FILE_WRITERS = {
    "t.csv": lambda table, path: table.to_csv(path, index=False),
    "t.csv.gz": lambda table, path: table.to_csv(path, index=False, na_rep="NA"),
    "t.txt": lambda table, path: table.to_csv(
        path, index=False, sep=";", decimal=",", date_format="%d.%m.%Y", encoding="cp1252"
    ),
    "t.tsv": lambda table, path: table.to_csv(path, index=False, sep="\t", encoding="utf-16", date_format="%d %b %y"),
    "t.xlsx": lambda table, path: table.to_excel(path, index=False),
    "t.parquet": lambda table, path: table.to_parquet(path),
    "t.arff": write_arff,
}


@settings(max_examples=6)
@given(strategies.integers(0, 10**6), strategies.sampled_from([make_nash_classifier, NashStackingClassifier]))
def test_predictions_are_invariant_to_file_format_and_dtype(tmp_path_factory, seed, make_stack):
    X, y = make_clinic_data(seed)
    reference = make_stack(random_state=0).fit(X, y)
    expected = reference.predict_proba(X)
    for name, convert_table in CONTAINER_CONVERTERS.items():
        model = make_stack(random_state=0).fit(convert_table(X), y)
        assert np.allclose(model.predict_proba(convert_table(X)), expected, rtol=0, atol=1e-9), name
        if name != "array":
            assert np.allclose(model.predict_proba(X), expected, rtol=0, atol=1e-9), name
            assert np.allclose(reference.predict_proba(convert_table(X)), expected, rtol=0, atol=1e-9), name
    for name, write_table in FILE_WRITERS.items():
        path = tmp_path_factory.mktemp("forms") / name
        write_table(X.assign(y=y), path)
        model = make_stack(random_state=0).fit(*read_table(path, "y"))
        assert np.allclose(model.predict_proba(X), expected, rtol=0, atol=1e-9), name
        assert np.allclose(reference.predict_proba(read_new_rows(path, reference)), expected, rtol=0, atol=1e-9), name


@pytest.mark.filterwarnings("ignore::nash_stacking.NewValueWarning")
@settings(max_examples=10)
@given(strategies.integers(0, 10**6))
def test_single_row_prediction_matches_batch(seed):
    X, y = make_clinic_data(seed)
    X_text = X.assign(seen=X["seen"].dt.strftime("%d/%m/%Y"), dose=X["dose"].map("{:.4f}".format).str.replace(".", ","))
    model = make_nash_classifier().fit(X_text, y)
    X_new = X_text[:8].assign(stage=["1", 2.0, 3, "4", None, "x", "?", "2"], smoker=["no", "maybe"] * 4)
    single_row_probabilities = [
        model.predict_proba(X_new[row_index : row_index + 1].infer_objects())[0] for row_index in range(8)
    ]
    assert np.allclose(single_row_probabilities, model.predict_proba(X_new), rtol=0, atol=1e-12)


@pytest.mark.parametrize("value", [1.125, np.float32(1.125), Decimal("1.125"), "1,125"])
def test_decimal_comma_does_not_affect_numeric_objects(value):
    schema, _ = infer_schema_with_identifiers(pd.DataFrame({"x": ["2,5", "1.500,25"]}))
    assert schema.read(pd.DataFrame({"x": pd.Series([value, "?"], dtype=object)})).values[0, 0] == 1.125


@pytest.mark.parametrize(
    ("cells", "message"), [(["45%", "45"], "percent sign"), (["7 kg", "8 lb", "9 st", "5 g"], "unit")]
)
def test_mixed_units_raise(cells, message):
    with pytest.raises(ValueError, match=message):
        infer_column([*NUMERIC_STRINGS, *cells])


@pytest.mark.parametrize(("training_values", "expected"), [([20, 69], 65), ([0.2, 0.69], 0.65), (["20%", "69%"], 0.65)])
def test_percentage_is_parsed_on_training_scale(training_values, expected):
    schema, _ = infer_schema_with_identifiers(pd.DataFrame({"ef": training_values}))
    assert schema.read(pd.DataFrame({"ef": ["65%"]})).values[0, 0] == expected


def test_category_code_matches_without_leading_zero():
    X, y = make_clinic_data(0)
    model = make_nash_classifier().fit(X, y)
    assert np.array_equal(model.predict_proba(X.astype({"postal": int})), model.predict_proba(X))


def make_binary_feature_data(row_count=400):
    rng = np.random.default_rng(0)
    sign = rng.choice(["no", "yes"], row_count, p=[0.7, 0.3])
    return pd.DataFrame({"sign": sign, "z": rng.normal(size=row_count)}), (sign == "yes") ^ (
        rng.random(row_count) < 0.1
    )


def make_column_selecting_stack():
    column_transformer = make_column_transformer((OneHotEncoder(), ["sign"]))
    return make_nash_classifier(
        [
            ("own", make_pipeline(column_transformer, LogisticRegression())),
            ("tree", DecisionTreeClassifier(max_depth=1)),
        ]
    )


@pytest.mark.parametrize(
    "make_stack",
    [NashStackingClassifier, MultiLevelStackingClassifier, make_multilevel_classifier, make_column_selecting_stack],
)
@pytest.mark.parametrize("value_mapping", [{"no": "no", "yes": "yes"}, {"no": False, "yes": True}])
def test_unknown_category_is_marginalized_over_known_categories(make_stack, value_mapping):
    X, y = make_binary_feature_data()
    model = make_stack().set_params(random_state=0).fit(X.assign(sign=X["sign"].map(value_mapping)), y)
    with pytest.warns(NewValueWarning, match="'sign' is unknown in 1 of 5 rows \\('trace'\\)") as warning_records:
        proba_no, proba_yes, proba_abbreviated, proba_unknown, proba_missing = model.predict_proba(
            pd.DataFrame({"sign": ["no", "yes", "Y", "trace", None], "z": 0.0})
        )[:, 1]
    yes_fraction = (X["sign"] == "yes").mean()
    assert len(warning_records) == 1
    assert warning_records[0].filename == __file__
    assert proba_yes > proba_no + 0.5
    assert proba_abbreviated == pytest.approx(proba_yes)
    assert (
        proba_unknown
        == pytest.approx(proba_missing)
        == pytest.approx(yes_fraction * proba_yes + (1 - yes_fraction) * proba_no)
    )


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"age": 400}, "'age' is far out of range"),
        ({"age": 2}, "'age' is far out of range"),
        ({"treated": 2}, "'treated' is far out of range"),
        ({"dose": "5 lb"}, "'dose' has a new unit"),
        ({"age": -1}, "'age' is unknown"),
        ({"age": -999}, "'age' is unknown"),
        ({"dose": np.inf}, "'dose' is unknown"),
        ({"dose": "high"}, "'dose' is unknown"),
        ({"seen": "1900-01-01"}, "'seen' is far out of range"),
        ({"seen": 45000}, "'seen' is unknown"),
        ({"dose": None, "stage": None}, "'dose' is empty; 'stage' is empty"),
    ],
)
def test_anomalous_input_warns_and_gives_finite_probabilities(overrides, message):
    X, y = make_clinic_data(1)
    model = make_nash_classifier().fit(X, y)
    with pytest.warns(NewValueWarning, match=message) as warning_records:
        assert np.isfinite(model.predict_proba(X.assign(**overrides))).all()
    assert len(warning_records) == 1


def test_unused_columns_are_ignored_at_prediction():
    X, y = make_clinic_data(0)
    model = make_nash_classifier().fit(X.assign(remark=np.nan, patient_id=range(60)), y)
    assert np.array_equal(model.predict_proba(X.assign(remark="late", patient_id="new")), model.predict_proba(X))


def test_compare_emits_no_warnings_for_its_own_folds(caplog):
    X, y = make_clinic_data(0)
    X = X.assign(stage=["rare", *X["stage"][1:]], dose=[1e4, *X["dose"][1:]])
    with warnings.catch_warnings(record=True) as warning_records:
        warnings.simplefilter("always")
        compare({"nash": make_nash_classifier(), "lr": LogisticRegression()}, X, y, cv=3)
    assert not warning_records
    assert not caplog.text


def test_new_value_warning_does_not_depend_on_the_caller():
    X, y = make_clinic_data(0)
    X = X.assign(dose=[1e4, *X["dose"][1:]])
    with pytest.warns(NewValueWarning, match="dose"):
        cross_val_score(make_nash_classifier(), X, y, cv=3)
    model = make_nash_classifier().fit(X[1:], y[1:])
    with pytest.warns(NewValueWarning, match="dose") as warning_records:
        model.predict(X[:1])
    assert [record.filename for record in warning_records] == [__file__]


@pytest.mark.parametrize("make_stack", [make_nash_classifier, make_multilevel_classifier])
def test_kinds_overrides_inferred_kind(make_stack):
    X, y = make_clinic_data(0)
    kinds = {"age": "category", "postal": "number", "dose": "identifier", "smoker": "empty", "id": "number"}
    schema = make_stack(kinds=kinds).fit(X.assign(id=range(60)), y).schema_
    assert schema.to_frame()["kind"][list(kinds)].to_dict() == kinds
    assert (schema["postal"].low, schema["postal"].high) == (501, 10001)
    assert "set by the user" in repr(schema)
    assert "'1', '2', '3', 'X'" in repr(schema)


@pytest.mark.parametrize(
    ("kinds", "message"),
    [
        ({"nope": "number"}, "must be column names, got 'nope'"),
        ({"age": "float"}, r"kinds\['age'\] must be one of .* got 'float'"),
        ({"smoker": "date"}, "'smoker' cannot be a date"),
        (["age"], "must map"),
    ],
)
def test_invalid_kinds_error_message(kinds, message):
    with pytest.raises(ValueError, match=message):
        make_nash_classifier(kinds=kinds).fit(*make_clinic_data(0))


def test_schema_html_escapes_column_names():
    X, y = make_binary_feature_data(40)
    assert "<b>" not in make_nash_classifier().fit(X.rename(columns={"sign": "<b>sign"}), y).schema_._repr_html_()
