"""Tests for the detection of groups, identifiers, near-duplicates and target leakage."""

import numpy as np
import pandas as pd
import pytest
from helpers import make_nash_classifier
from hypothesis import given, strategies
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GroupKFold, KFold, LeaveOneGroupOut, TimeSeriesSplit, train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from nash_stacking import DATASETS, compare, load_dataset, read_table
from nash_stacking.cli import main
from nash_stacking.cross_fitting.folds import make_folds
from nash_stacking.tasks.dataset import check_dataset


def make_visit_data(patient_count=60, visits_per_patient=5, noise_scale=0.2, seed=0):
    """Return features, a random per-patient target and the patient ID of each row."""
    rng = np.random.default_rng(seed)
    patient_ids = np.arange(patient_count).repeat(visits_per_patient)
    measurements = rng.normal(size=(patient_count, 6))[patient_ids] + rng.normal(0, noise_scale, (len(patient_ids), 6))
    outcome = rng.permutation(np.arange(patient_count) % 2)[patient_ids]
    return pd.DataFrame(measurements).add_prefix("x"), pd.Series(outcome, name="y"), patient_ids


def has_group_disjoint_folds(groups, X, y, cv=4, **options):
    folds = make_folds(cv, check_dataset(X, y, **options), 0)
    return all(set(groups[train]).isdisjoint(groups[test]) for train, test in folds)


def test_visits_span_folds_without_identifier():
    X, y, patient_ids = make_visit_data()
    assert not has_group_disjoint_folds(patient_ids, X, y)


TABLE_OPERATIONS = {
    "join": lambda X, y: (X.join(pd.DataFrame({"z": 0.0}, X.index.unique())), y),
    "merge": lambda X, y: (X.assign(key=1).merge(pd.DataFrame({"key": [1], "z": [0.5]})), y),
    "reset": lambda X, y: (X.reset_index(drop=True), y),
    "scaled": lambda X, y: (StandardScaler().fit_transform(X), y),
    "array labels": lambda X, y: (X, y.to_numpy()),
    "mapped labels": lambda X, y: (X.to_numpy(), y.map({0: "no", 1: "yes"})),
    "index as column": lambda X, y: (X.reset_index(), y.to_numpy()),
    "concatenated": lambda X, y: (pd.concat([X[:100], X[100:]]).to_numpy(), pd.concat([y[:100], y[100:]])),
}


@pytest.mark.parametrize("operation", TABLE_OPERATIONS)
@pytest.mark.parametrize("options", [{}, {"groups": "ref"}, {"drop": "ref"}])
def test_groups_persist_through_table_operations(operation, options, tmp_path):
    X, y, patient_ids = make_visit_data()
    X.assign(ref=[f"R{identifier}" for identifier in patient_ids], y=y).to_csv(tmp_path / "t.csv", index=False)
    assert has_group_disjoint_folds(
        patient_ids, *TABLE_OPERATIONS[operation](*read_table(tmp_path / "t.csv", **options))
    )


def test_groups_reach_inner_folds_through_split_and_pipeline(tmp_path):
    X, y, patient_ids = make_visit_data()
    X.assign(patient_id=patient_ids, y=y).to_csv(tmp_path / "t.csv", index=False)
    X, _, y, _ = train_test_split(*read_table(tmp_path / "t.csv"), random_state=0)
    pipeline = make_pipeline(StandardScaler(), make_nash_classifier([("knn", KNeighborsClassifier(1))])).fit(X, y)
    assert pipeline[-1].summary()["auc"].max() < 0.7


ID_ENCODERS = {
    "text": lambda patient_ids: [f"01-{identifier:03}" for identifier in patient_ids],
    "from one": lambda patient_ids: patient_ids + 1,
    "long": lambda patient_ids: np.random.default_rng(1).integers(10**6, 10**7, 1000)[patient_ids],
    "huge": lambda patient_ids: 2**62 + patient_ids,
    "categorical": lambda patient_ids: pd.Categorical(patient_ids),
}


@pytest.mark.parametrize("name", ["USUBJID", "Patient No.", "ref"])
@pytest.mark.parametrize("id_format", ID_ENCODERS)
@pytest.mark.parametrize(("patient_count", "visits_per_patient"), [(12, 20), (150, 2)])
def test_identifier_detection_ignores_name_dtype_and_row_order(name, id_format, patient_count, visits_per_patient):
    X, y, patient_ids = make_visit_data(patient_count, visits_per_patient)
    X.insert(3, name, ID_ENCODERS[id_format](patient_ids))
    order = np.random.default_rng(0).permutation(len(y))
    assert check_dataset(X.iloc[order], y.iloc[order]).table.schema[name].kind == "identifier"
    assert has_group_disjoint_folds(patient_ids[order], X.iloc[order], y.iloc[order])


@pytest.mark.parametrize("constant_part", ["outcome", "measurements"])
@pytest.mark.parametrize("id_format", ["text", "from one"])
def test_identifier_is_detected_from_constant_target_or_features(constant_part, id_format):
    X, y, patient_ids = make_visit_data(noise_scale=10 if constant_part == "outcome" else 0.2)
    y = np.sort(y) if constant_part == "outcome" else np.random.default_rng(0).integers(2, size=300)
    assert has_group_disjoint_folds(patient_ids, X.assign(ref=ID_ENCODERS[id_format](patient_ids)), y)


def test_patient_level_measurement_defines_groups_and_remains_feature():
    X, y, patient_ids = make_visit_data()
    X["height"] = np.random.default_rng(0).normal(170, 9, 60)[patient_ids]
    assert check_dataset(X, y).table.schema["height"].kind == "number"
    assert has_group_disjoint_folds(patient_ids, X, y)


def test_grouping_selects_identifiers_that_prevent_leakage(tmp_path):
    X, y, patient_ids = make_visit_data(120, 3)
    family_ids = patient_ids // 2
    X = X.assign(visit_id=range(360), doctor_id=np.random.default_rng(0).integers(30, size=360), patient_id=patient_ids)
    assert has_group_disjoint_folds(patient_ids, X, y)
    assert not has_group_disjoint_folds(family_ids, X, y)
    X, y = (
        X.assign(kin=[f"K{identifier}" for identifier in family_ids]),
        pd.Series(y.to_numpy()[6 * family_ids], name="y"),
    )
    X.assign(y=y).to_csv(tmp_path / "t.csv", index=False)
    assert has_group_disjoint_folds(family_ids, X, y)
    assert has_group_disjoint_folds(family_ids, *read_table(tmp_path / "t.csv"))


@given(strategies.integers(0, 10**6), strategies.sampled_from([12, 40, 200]), strategies.booleans())
def test_district_and_age_remain_features(seed, district_count, has_repeated_visits):
    rng = np.random.default_rng(seed)
    patient_ids = np.arange(1200).repeat(2 if has_repeated_visits else 1)
    district = rng.integers(district_count, size=1200)
    age = rng.integers(18, 90, 1200)
    is_positive = rng.normal(0, 1.2, district_count)[district] + (age - 55) / 15 + rng.logistic(size=1200) > 0
    X = pd.DataFrame(rng.normal(size=(len(patient_ids), 3))).add_prefix("x")
    X = X.assign(
        where=[f"d{identifier}" for identifier in district[patient_ids]],
        district_id=district[patient_ids],
        v=age[patient_ids],
    )
    dataset = check_dataset(X.assign(patient_id=patient_ids), is_positive[patient_ids])
    assert [dataset.table.schema[name].kind for name in ("where", "district_id", "v")] == [
        "category",
        "category",
        "number",
    ]
    assert dataset.groups is None or dataset.groups.max() == 1199
    if has_repeated_visits:
        assert dataset.groups is not None
        assert np.array_equal(pd.factorize(dataset.groups)[0], patient_ids)


def test_predictive_integer_column_is_not_identifier():
    X = pd.DataFrame({"v": np.random.default_rng(0).integers(60, size=600), "z": np.linspace(0, 1, 600)})
    dataset = check_dataset(X, X["v"] > 25)
    assert dataset.table.schema["v"].kind == "number"
    assert dataset.groups is None


def test_sorted_measurement_is_not_identifier():
    birth_weights = np.sort(np.random.default_rng(0).normal(2900, 700, 400).round(-1))
    dataset = check_dataset(pd.DataFrame({"bwt": birth_weights, "heavy": birth_weights > 3500}), birth_weights < 2500)
    assert dataset.table.schema["bwt"].kind == "number"
    assert dataset.groups is None


def test_ambiguous_identifier_warning_suggests_kinds_override(caplog):
    X, y, code_ids = make_visit_data(30, 10, noise_scale=10)
    X["icd"] = [f"C{identifier}" for identifier in code_ids]
    result = compare({"tree": DecisionTreeClassifier()}, X, y, cv=3)
    assert "kinds={'icd': 'category'}" in str(result)
    assert "kinds=" in caplog.text
    assert result.scores["auc"].mean() < 0.7
    for options in ({"kinds": {"icd": "category"}}, {}):
        assert (
            compare({"nash": make_nash_classifier(kinds={"icd": "category"})}, X, y, cv=3, **options)
            .scores["auc"]
            .mean()
            > 0.99
        )


def test_row_number_is_unavailable_to_learners():
    X, y, _ = make_visit_data(300, 1)
    passthrough_pipeline = make_pipeline(
        make_column_transformer(("passthrough", ["x0", "n"])), DecisionTreeClassifier()
    )
    model = make_nash_classifier([("own", passthrough_pipeline), ("tree", DecisionTreeClassifier())]).fit(
        X.assign(n=range(300)), np.sort(y)
    )
    assert model.summary()["auc"].max() < 0.62


@pytest.mark.parametrize("cv", [KFold(4, shuffle=True, random_state=0), GroupKFold(4), TimeSeriesSplit(3), "list"])
def test_detected_groups_apply_to_any_splitter(cv):
    X, y, patient_ids = make_visit_data()
    folds = list(KFold(7).split(X)) if cv == "list" else cv
    assert has_group_disjoint_folds(patient_ids, X.assign(patient_id=patient_ids), y, folds)


def test_date_low_cardinality_or_unnamed_index_is_not_groups():
    X, y, patient_ids = make_visit_data()
    low_cardinality_indexes = [pd.Index(y, name="class"), pd.CategoricalIndex(patient_ids % 3, name="stage")]
    for index in (*low_cardinality_indexes, pd.to_datetime(patient_ids, unit="D").rename("day"), pd.Index(patient_ids)):
        assert check_dataset(X.set_axis(index), y.set_axis(index)).groups is None


def test_read_table_accepts_explicit_low_cardinality_groups(tmp_path):
    X, y, patient_ids = make_visit_data()
    X.assign(site=patient_ids % 3, y=y).to_csv(tmp_path / "t.csv", index=False)
    X, y = read_table(tmp_path / "t.csv", groups="site")
    assert has_group_disjoint_folds(patient_ids % 3, X.to_numpy(), y)


@pytest.mark.parametrize("name", ["patient_id", "ref"])
def test_patient_id_takes_precedence_over_visit_index(name):
    X, y, patient_ids = make_visit_data(12, 30)
    X = X.assign(**{name: patient_ids + 1, "visit": np.arange(360) % 30})
    assert has_group_disjoint_folds(patient_ids, X.set_index("visit"), y.to_numpy())
    assert has_group_disjoint_folds(patient_ids, X.set_index([name, "visit"]), y.to_numpy())


def test_patient_id_is_extracted_from_composite_identifier(tmp_path, capsys):
    X, y, patient_ids = make_visit_data()
    X_with_barcode = X.assign(
        barcode=[f"P{identifier}-V{row_index % 5}" for row_index, identifier in enumerate(patient_ids)]
    )
    X_with_barcode.assign(y=y).to_csv(tmp_path / "t.csv", index=False)
    assert has_group_disjoint_folds(patient_ids, X_with_barcode, y)
    assert has_group_disjoint_folds(patient_ids, *read_table(tmp_path / "t.csv"))
    assert main(["evaluate", str(tmp_path / "t.csv"), "--folds", "2"]) == 0
    assert "60 groups" in capsys.readouterr().out
    assert (
        check_dataset(X.assign(barcode=[f"shelf{row_index % 59}-{row_index}" for row_index in range(300)]), y).groups
        is None
    )


@pytest.mark.parametrize("id_format", ["text", "from one"])
def test_identifier_is_detected_in_merged_cells(id_format, tmp_path):
    X, y, patient_ids = make_visit_data()
    X = X.assign(patient_id=ID_ENCODERS[id_format](patient_ids), visit=np.arange(300) % 5)
    X.assign(y=y).set_index(["patient_id", "visit"]).to_excel(tmp_path / "t.xlsx")
    assert has_group_disjoint_folds(patient_ids, *read_table(tmp_path / "t.xlsx"))
    assert has_group_disjoint_folds(patient_ids, X.assign(patient_id=X["patient_id"].where(X["visit"] == 0)), y)


def test_ordered_categorical_identifier_defines_groups():
    X, y, patient_ids = make_visit_data()
    assert has_group_disjoint_folds(patient_ids, X.assign(Subject=pd.Categorical(patient_ids, ordered=True)), y)


def test_short_runs_with_constant_column_define_groups():
    rng = np.random.default_rng(0)
    patient_ids = np.arange(100).repeat(4)
    X = pd.DataFrame({"ref": patient_ids, "age": np.arange(400) % 4, "smoker": rng.integers(2, size=100)[patient_ids]})
    assert has_group_disjoint_folds(patient_ids, X, rng.integers(2, size=400))


def test_groups_and_duplicates_are_detected_in_large_table():
    X, y, patient_ids = make_visit_data(12_000, 3)
    assert has_group_disjoint_folds(patient_ids, X.assign(ref=patient_ids + 1), y)
    assert check_dataset(pd.concat([X, X[:9000].round(2)]), pd.concat([y, y[:9000]])).duplicate_count >= 9000


def test_district_with_district_level_features_remains_category():
    rng = np.random.default_rng(0)
    district = np.sort(rng.integers(40, size=1200))
    X = pd.DataFrame(np.hstack([rng.normal(size=(1200, 2)), rng.normal(size=(40, 2))[district]])).add_prefix("x")
    X = X.assign(where=[f"d{identifier}" for identifier in district])
    dataset = check_dataset(X, rng.normal(size=40)[district] + rng.logistic(size=1200) > 0)
    assert dataset.table.schema["where"].kind == "category"
    assert dataset.groups is None


@pytest.mark.parametrize("variant", ["one column rounded", "a source column", "many jittered"])
def test_rounded_and_jittered_duplicates_share_fold(variant):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(100, 15, size=(150, 5 if variant == "a source column" else 4))).add_prefix("x")
    if variant == "one column rounded":
        X = X.round().assign(x0=X["x0"])
        parts = [X, X.round(1)]
    elif variant == "a source column":
        parts = [X.assign(source="a"), X.round(2).assign(source="b")]
    else:
        parts = [X + rng.normal(0, 0.01, X.shape) for _ in range(20)]
    source_indices = np.tile(np.arange(150), len(parts))
    assert has_group_disjoint_folds(
        source_indices, pd.concat(parts, ignore_index=True), rng.integers(2, size=150)[source_indices]
    )


def replace_one_cell_per_row(table, value):
    modified = table.copy()
    modified[np.arange(len(table)), np.arange(len(table)) % table.shape[1]] = value
    return modified


PERTURBATIONS = {
    "four decimals": lambda table: table.round(4),
    "one decimal": lambda table: table.round(1),
    "single precision": lambda table: table.astype(np.float32),
    "jittered": lambda table: table + np.random.default_rng(1).normal(0, 0.01, table.shape),
    "one missing value": lambda table: replace_one_cell_per_row(table, np.nan),
    "a corrected cell": lambda table: replace_one_cell_per_row(table, np.random.default_rng(1).normal(size=len(table))),
}


@pytest.mark.parametrize("perturbation", PERTURBATIONS)
@pytest.mark.parametrize("column_count", [6, 60])
@pytest.mark.parametrize("duplicate_count", [30, 200])
def test_near_duplicates_share_duplicate_id(perturbation, column_count, duplicate_count):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, column_count))
    source_indices = np.r_[:200, :duplicate_count]
    duplicate_ids = check_dataset(
        np.vstack([X, PERTURBATIONS[perturbation](X[:duplicate_count])]), rng.integers(2, size=200)[source_indices]
    ).duplicate_ids
    assert (duplicate_ids[200:] == duplicate_ids[:duplicate_count]).mean() > 0.9
    assert len(np.unique(duplicate_ids)) >= 198


@given(strategies.integers(0, 10**6), strategies.integers(1, 8), strategies.sampled_from([0, 1, 8]))
def test_independent_rows_are_not_near_duplicates(seed, column_count, decimals):
    rng = np.random.default_rng(seed)
    X = (rng.lognormal(size=(500, column_count)) * 10).round(decimals)
    dataset = check_dataset(X, X[:, 0] * rng.lognormal(size=500) > 10)
    assert dataset.groups is None
    assert dataset.duplicate_count <= pd.DataFrame(X).duplicated().sum()


@pytest.mark.parametrize("cv", [5, LeaveOneGroupOut()])
def test_duplicates_do_not_merge_explicit_groups(cv):
    rng = np.random.default_rng(0)
    site_ids = np.arange(300) // 60
    X = rng.integers(3, size=(100, 6)).repeat(3, axis=0)
    folds = make_folds(cv, check_dataset(X, rng.integers(2, size=100).repeat(3), groups=site_ids), 0)
    assert sorted(set(site_ids[test]).pop() for _, test in folds) == list(range(5))
    assert all(len(test) == 60 and len(train) == 240 for train, test in folds)


@pytest.mark.parametrize("name", ["pima", "statlog_heart", "cleveland", "ckd", "wbc"])
def test_leakage_checks_have_no_false_positives_on_clinical_datasets(name):
    X, y = load_dataset(name)
    result = compare({"tree": DecisionTreeClassifier()}, X, y, cv=3)
    assert len(result.schema.encoded_columns) == DATASETS[name].features
    assert not result.study.warnings
    assert result.study.dataset.split_groups is None


LEAKY_FEATURES = {
    "a threshold": lambda is_positive, noise: np.where(is_positive, -1, 1) * (1 + np.abs(noise)),
    "a middle range": lambda is_positive, noise: np.where(
        is_positive, np.tanh(noise), np.sign(noise) * (3 + np.abs(noise))
    ),
    "a category": lambda is_positive, noise: np.where(is_positive, "b", np.where(noise > 0, "a", "c")),
    "missingness": lambda is_positive, noise: np.where(is_positive, noise, np.nan),
}


@pytest.mark.parametrize("variant", LEAKY_FEATURES)
def test_target_leakage_warning_names_column(variant):
    X, y, _ = make_visit_data(300, 1)
    X["after"] = LEAKY_FEATURES[variant](y == 1, X["x0"])
    (message,) = [message for message in compare({"lr": LogisticRegression()}, X, y, cv=3).notes if "leak" in message]
    assert "'after'" in message
    assert "'x0'" not in message


@pytest.mark.parametrize("rows_per_town", [16, 18, 20])
def test_category_that_determines_numeric_target_is_kept(rows_per_town):
    rng = np.random.default_rng(rows_per_town)
    names = np.array(
        [
            f"{prefix}{suffix}"
            for prefix in ["Ash", "Elm", "Oak", "Fir", "Yew", "Ivy"]
            for suffix in ["ton", "ford", "by", "ham", "wick"]
        ]
    )
    codes = rng.permutation(np.arange(30 * rows_per_town) % 30)
    X = pd.DataFrame(rng.normal(size=(len(codes), 4)), columns=list("abcd")).assign(town=names[codes])
    y = rng.normal(size=30)[codes] + 0.1 * rng.normal(size=len(codes))
    result = compare({"ridge": Ridge()}, X, y, cv=3)
    assert result.summary().loc["ridge", "r2"] > 0.9
