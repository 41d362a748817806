"""Tests for save_model and load_model: round trips, absence of patient data, and errors for corrupt files."""

import hashlib
import io
import json
import os
import pickle
import subprocess
import sys
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import (
    make_hospital_data,
    make_messy_data,
    make_multilevel_classifier,
    make_nash_classifier,
    make_numeric_data,
)
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import recall_score
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline

from nash_stacking import (
    NashStackingClassifier,
    NewValueWarning,
    default_learners,
    importance,
    load_dataset,
    load_model,
    read_new_rows,
    read_table,
    save_model,
)
from nash_stacking.learners.base import ENSEMBLE_KEY
from nash_stacking.learners.boosting import BoostingLearner
from nash_stacking.learners.forest import ExtraTreesLearner
from nash_stacking.learners.linear import LinearLearner
from nash_stacking.serialization import archive
from nash_stacking.serialization.format_v1 import CLASSIFIER_FORMAT, REGRESSOR_FORMAT

SAMPLE_PATHS = sorted(Path(__file__).with_name("model_files").glob("version_*/*.nash"))
pytestmark = pytest.mark.filterwarnings("ignore::nash_stacking.NewValueWarning")


def make_small_classifier(**params):
    return make_nash_classifier([("lr", LinearLearner()), ("rf", ExtraTreesLearner(n_estimators=3))], **params)


@pytest.fixture
def model_path(tmp_path):
    return tmp_path / "risk.nash"


def save_and_load(model, model_path):
    save_model(model, model_path)
    return load_model(model_path)


def read_zip_entries(model_path):
    with zipfile.ZipFile(model_path) as zip_file:
        return {name: zip_file.read(name) for name in zip_file.namelist()}


def write_zip_entries(model_path, entries, update_checksums=False):
    if update_checksums:
        checksums = {name: hashlib.sha256(data).hexdigest() for name, data in entries.items() if name != "format.json"}
        entries = entries | {"format.json": json.dumps(json.loads(entries["format.json"]) | {"sha256": checksums})}
    with zipfile.ZipFile(model_path, "w") as zip_file:
        for name, data in entries.items():
            zip_file.writestr(name, data)


def serialize_array(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


@pytest.mark.parametrize(("effort", "class_count"), [("normal", 2), ("normal", 3), ("high", 2)])
def test_loaded_model_matches_fitted_model(effort, class_count, model_path):
    X, y = make_hospital_data(class_count=class_count)
    model = NashStackingClassifier(effort=effort, cv=2, threshold="f1" if class_count == 2 else None, random_state=0)
    loaded_model = save_and_load(model.fit(X, y), model_path)
    X_new = make_hospital_data(5000, class_count, seed=1)[0]  # Enough rows to use the compiled tree traversal.
    for X_batch in (
        X_new,
        X_new[:3],
        X_new[:50].assign(surname=X_new["surname"][:50].str.upper(), postcode=7311, text="mauve"),
    ):
        probabilities, member_probabilities = loaded_model.predict_with_members(X_batch)
        expected, expected_members = model.predict_with_members(X_batch)
        assert np.allclose(probabilities, expected, rtol=0, atol=1e-9)
        assert all(
            np.allclose(member_probabilities[name], member_proba, rtol=0, atol=1e-9)
            for name, member_proba in expected_members.items()
        )
    assert (loaded_model.predict(X_new[:200]) == model.predict(X_new[:200])).all()
    assert loaded_model.threshold_ == model.threshold_
    pd.testing.assert_frame_equal(loaded_model.summary(), model.summary())
    assert loaded_model.describe_model() == model.describe_model()
    assert loaded_model.nash_gap_ == model.nash_gap_
    assert loaded_model.get_params(deep=False) == model.get_params(deep=False)
    assert (pickle.loads(pickle.dumps(loaded_model)).predict_proba(X[:3]) == loaded_model.predict_proba(X[:3])).all()


def test_save_model_is_byte_reproducible(model_path, tmp_path):
    X, y = make_hospital_data()
    save_model(save_and_load(make_small_classifier().fit(X, y), model_path), tmp_path / "again.nash")
    save_model(make_small_classifier(n_jobs=2).fit(X, y), tmp_path / "parallel.nash")
    assert (
        model_path.read_bytes() == (tmp_path / "again.nash").read_bytes() == (tmp_path / "parallel.nash").read_bytes()
    )


@pytest.mark.parametrize(
    "labels", [[0, 1], [False, True], [-1.0, 1.0], np.array(["ill", "wéll"]), np.uint8([3, 200]), pd.Series(["1", "2"])]
)
def test_round_trip_preserves_label_dtype(labels, model_path):
    X, y = make_numeric_data()
    model = make_small_classifier().fit(X, np.asarray(labels)[y])
    loaded_model = save_and_load(model, model_path)
    assert loaded_model.classes_.dtype == model.classes_.dtype
    assert (loaded_model.predict(X) == model.predict(X)).all()


@pytest.mark.parametrize(
    "column_names",
    [[3, 1, 0, 2], ["a", "β", "", "x\n"], pd.MultiIndex.from_product([["a", "b"], [1, 2]]), [0.5, 1.5, 2, 3]],
)
def test_round_trip_preserves_column_names(column_names, model_path):
    X, y = make_numeric_data()
    X = pd.DataFrame(X, columns=column_names)
    model = make_small_classifier().fit(X, y)
    assert (save_and_load(model, model_path).predict_proba(X.iloc[:, ::-1]) == model.predict_proba(X)).all()


def test_round_trip_supports_interval_float32_and_timedelta_values(model_path):
    X, y = make_numeric_data()
    table = pd.DataFrame(
        {
            "band": pd.cut(X[:, 0], 3),
            "single": pd.Categorical(np.float32([0.1, 0.7])[y]),
            "wait": pd.to_timedelta(X[:, 1], "D"),
        }
    )
    model = make_small_classifier().fit(table, y)
    with warnings.catch_warnings(action="error", category=NewValueWarning):
        assert (save_and_load(model, model_path).predict_proba(table) == model.predict_proba(table)).all()


def test_round_trip_preserves_subsampled_learner_priors(model_path):
    X, _ = make_numeric_data(31_000)
    model = make_nash_classifier([("rf", ExtraTreesLearner(n_estimators=1))], cv=KFold(2)).fit(X, X[:, 0] > 2.5)
    assert model.cross_fit_results_[0].models[0].priors is not None
    assert (save_and_load(model, model_path).predict_proba(X[:99]) == model.predict_proba(X[:99])).all()


def test_loaded_model_refit_matches_original(model_path):
    X, y = make_messy_data()
    model = make_small_classifier(kinds={"level": "number"}).set_params(rf__max_depth=2).fit(X, y)
    assert (clone(save_and_load(model, model_path)).fit(X, y).predict_proba(X) == model.predict_proba(X)).all()
    with pytest.raises(ValueError, match="KFold, not kept in the model file"):
        save_and_load(make_small_classifier(cv=KFold(3)).fit(X, y), model_path).fit(X, y)


@pytest.mark.parametrize("criterion", ["g_mean", "f1", "sensitivity"])
@pytest.mark.parametrize("pos_label", ["ill", "well"])
def test_set_threshold_on_loaded_model_matches_fit(criterion, pos_label, model_path):
    X, y = make_messy_data()
    model = make_small_classifier(threshold=criterion, min_sensitivity=0.83, pos_label=pos_label).fit(X, y)
    loaded_model = save_and_load(make_small_classifier().fit(X, y), model_path).set_threshold(
        criterion, min_sensitivity=0.83, pos_label=pos_label
    )
    assert loaded_model.threshold_ == model.threshold_
    assert (loaded_model.predict(X) == model.predict(X)).all()
    if criterion == "sensitivity":
        y_pred = loaded_model.decide(model.game_.blend(model.blend_.strategies))
        assert 0.83 <= recall_score(y, y_pred, pos_label=pos_label) < 0.85


def test_recorded_log_loss_is_not_biased_by_weight_fitting():
    rng = np.random.default_rng(0)
    learners = [(f"rf{seed}", ExtraTreesLearner(n_estimators=2, random_state=seed)) for seed in range(25)]
    model = make_nash_classifier(learners, shrinkage=0).fit(rng.normal(size=(80, 5)), np.arange(80) % 2)
    assert -model.game_.potential(model.blend_.strategies) < np.log(2) < model.record_.scores["log_loss"]


def test_model_file_contains_no_patient_data(model_path):
    X, y = make_hospital_data(237)
    save_model(
        NashStackingClassifier(random_state=0).fit(X.rename_axis("visit"), y, groups=np.arange(237) + 98_765_000),
        model_path,
    )
    entries = read_zip_entries(model_path)
    file_content = b"".join(entries.values()).lower()
    assert b"green" in file_content  # Positive control: a frequent category is stored as plain text.
    assert not [
        token
        for token in ("mrn-", "surnamec", "xylophonist", "quillfeather", "0731", "98765")
        if f'"{token}'.encode() in file_content or (token.isalpha() and token.encode() in file_content)
    ]
    stored_floats = np.load(io.BytesIO(entries["float64.npy"]))
    assert np.isin(X[["a", "c", "d"]], stored_floats).mean() < 0.1  # Only the medians are stored.
    assert not {237, 189, 190} & {
        len(nested_list) for nested_list in find_nested_lists(json.loads(entries["model.json"]))
    }


@pytest.mark.parametrize(("patient_count", "visits_per_patient"), [(16, 12), (30, 25)])
def test_model_file_omits_names_and_rare_text_in_grouped_data(patient_count, visits_per_patient, model_path):
    X, y = make_numeric_data(patient_count * visits_per_patient)
    patient_ids = np.arange(patient_count).repeat(visits_per_patient)
    referral = np.where(np.arange(len(y)) % 2, "doctor", "self").astype(object)
    referral[0] = "Other: wife of Dr Quimby"
    X = pd.DataFrame(
        {
            "a": X[:, 0],
            "carer": [f"Carer {chr(65 + patient_id)}son" for patient_id in patient_ids],
            "referral": referral,
        }
    )
    model = make_small_classifier().fit(X, y, groups=patient_ids)
    assert (save_and_load(model, model_path).predict_proba(X) == model.predict_proba(X)).all()
    model_json = read_zip_entries(model_path)["model.json"]
    assert b"doctor" in model_json
    assert b"Carer" not in model_json
    assert b"Quimby" not in model_json


def test_singleton_category_is_not_stored_or_target_encoded(model_path):
    X, y = make_numeric_data(400)
    codes = np.append(np.arange(380) % 30, 100 + np.arange(20))
    X = pd.DataFrame({"a": X[:, 0], "postcode": [f"N{code}" for code in codes]})
    model = NashStackingClassifier(random_state=0).fit(X, y)
    loaded_model = save_and_load(model, model_path)
    assert [loaded_model.schema_["postcode"].category_index.get_code(postcode) for postcode in X["postcode"][380:]] == [
        None
    ] * 20
    probabilities = model.predict_proba(X[380:].assign(a=0.0))
    assert np.ptp(probabilities[:, 1]) < 1e-6
    assert np.allclose(loaded_model.predict_proba(X[380:].assign(a=0.0)), probabilities)


def test_save_model_stores_parse_options(model_path, tmp_path):
    X, y = make_messy_data()
    save_model(make_small_classifier().fit(X[["a", "day"]], y), model_path, missing=[2], dayfirst=True)
    (tmp_path / "new.csv").write_text("a,day\n2,03/04/2021\n")
    row = read_new_rows(tmp_path / "new.csv", like=load_model(model_path)).iloc[0]
    assert np.isnan(row["a"])
    assert row["day"] == pd.Timestamp("2021-04-03")


def test_load_model_rejects_oversized_category_count(model_path):
    entries = read_zip_entries(SAMPLE_PATHS[2])
    model_json = json.loads(entries["model.json"])
    next(column for column in model_json["schema"]["columns"] if column["counts"])["counts"][0] = 2**64
    write_zip_entries(model_path, entries | {"model.json": json.dumps(model_json).encode()}, update_checksums=True)
    with pytest.raises(ValueError, match="counts.0 must be an integer of magnitude at most"):
        load_model(model_path)


@pytest.mark.parametrize(
    "sample_path", [candidate_path for candidate_path in SAMPLE_PATHS if candidate_path.stem == "linear"], ids=str
)
def test_released_model_detects_training_data(sample_path, caplog):
    importance(load_model(sample_path), *read_table(sample_path.with_name("linear_training.csv"), "high"))
    assert "was fitted on these rows" in caplog.text


def find_nested_lists(node):
    children = node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
    return [node] * isinstance(node, list) + [
        nested_list for child in children for nested_list in find_nested_lists(child)
    ]


def test_pima_model_file_is_under_one_megabyte(model_path):
    save_model(NashStackingClassifier(random_state=0).fit(*load_dataset("pima")), model_path)
    assert model_path.stat().st_size < 1e6


@pytest.mark.parametrize("sample_path", SAMPLE_PATHS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_released_formats_reproduce_expected_predictions(sample_path):
    model = load_model(sample_path)
    X_new = read_new_rows(sample_path.with_name(f"{sample_path.stem}_rows.csv"), like=model)
    expected = pd.read_csv(sample_path.with_name(f"{sample_path.stem}_expected.csv"))
    for repeat_count in (1, 200):
        predictions = model.predict_outputs(pd.concat([X_new] * repeat_count))[ENSEMBLE_KEY][-len(X_new) :]
        table = model.make_prediction_table(predictions)
        pd.testing.assert_frame_equal(table, expected[table.columns], check_dtype=False, rtol=0, atol=1e-5)


def test_samples_cover_all_codecs_and_default_learners_are_serializable():
    models = [
        load_model(sample_path)
        for sample_path in SAMPLE_PATHS
        if sample_path.parent.name == f"version_{archive.FORMAT_VERSION}"
    ]
    active_crossfits = [model.cross_fit_results_[player] for model in models for player in model.blend_.active_players]
    codecs = {"classification": CLASSIFIER_FORMAT.learner_codec, "regression": REGRESSOR_FORMAT.learner_codec}
    used_codecs = {
        codecs[learner.task].find_variant(learner) for crossfit in active_crossfits for learner in crossfit.estimators_
    }
    assert used_codecs == {variant for codec in codecs.values() for variant in codec.variants}
    assert {model.blend_.pooling.rule for model in models} == {"log", "linear", "additive"}
    assert any(fold.priors is not None for crossfit in active_crossfits for fold in crossfit.models)
    assert all(codecs[task].find_variant(learner) for task in codecs for _, learner in default_learners("high", task))


class CustomBoosting(BoostingLearner):
    """A subclass can override prediction, so save_model must reject it."""


@pytest.mark.parametrize(
    "model",
    [
        make_nash_classifier(),
        make_nash_classifier([("lr", LinearLearner()), ("mine", CustomBoosting())]),
        make_multilevel_classifier(),
        make_pipeline(make_small_classifier()),
    ],
)
def test_save_model_rejects_unsupported_estimators(model, model_path):
    with pytest.raises(ValueError, match="joblib.dump"):
        save_model(model.fit(*make_numeric_data()), model_path)
    assert not model_path.exists()


def test_failed_save_preserves_existing_file(model_path, monkeypatch):
    X, y = make_numeric_data()
    save_model(make_small_classifier().fit(X, y), model_path)
    original_bytes = model_path.read_bytes()
    with pytest.raises(NotFittedError):
        save_model(make_small_classifier(), model_path)
    with pytest.raises(ValueError, match="column name must be a string, a number or a tuple of those, got Timestamp"):
        save_model(
            make_small_classifier().fit(pd.DataFrame(X, columns=pd.date_range("2020", periods=4)), y), model_path
        )
    with pytest.raises(ValueError, match="Expected .nash, got"):
        save_model(make_small_classifier().fit(X, y), model_path.with_suffix(".csv"))

    def raise_disk_full(descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        save_model(make_small_classifier().fit(X, 1 - y), model_path)
    assert model_path.read_bytes() == original_bytes
    assert list(model_path.parent.iterdir()) == [model_path]


def get_load_error_message(model_path):
    with pytest.raises(ValueError, match="^Cannot load") as exc_info:
        load_model(model_path)
    assert "\n" not in str(exc_info.value)
    assert len(str(exc_info.value)) < len(str(model_path)) + 300
    return str(exc_info.value)


class PickleExploit:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_load_model_reports_cause_for_invalid_files(model_path, tmp_path, monkeypatch):
    valid_entries = read_zip_entries(SAMPLE_PATHS[2])
    manifest = json.loads(valid_entries["format.json"])
    exploit = PickleExploit(tmp_path / "sprung")
    for entries, update_checksums, message in [
        (
            valid_entries | {"format.json": json.dumps(manifest | {"version": 2}), "more": ""},
            False,
            "version 2.*Upgrade",
        ),
        (
            valid_entries | {"model.json": valid_entries["model.json"].replace(b'"ill"', b'"dead"')},
            False,
            "modified .*checksums",
        ),
        (valid_entries | {"notes.txt": "hello"}, False, "extra entries .*notes.txt"),
        ({"sheet.xml": ""}, False, "ZIP archive with no format.json"),
        (valid_entries | {"format.json": " " * 20_000}, False, "uncompressed size of format.json must be at most"),
        (valid_entries | {"bool.npy": serialize_array(np.array([exploit]))}, True, "corrupt"),
        (valid_entries | {"model.json": b"[" * 100_000}, True, "corrupt"),
    ]:
        write_zip_entries(model_path, entries, update_checksums)
        assert pd.Series([get_load_error_message(model_path)]).str.contains(message).all()
    for content in (b"", pickle.dumps(exploit), SAMPLE_PATHS[2].read_bytes()[:-1], SAMPLE_PATHS[2].read_bytes()[:5000]):
        model_path.write_bytes(content)
        assert "truncated" in get_load_error_message(model_path) or "corrupt" in get_load_error_message(model_path)
    assert not exploit.path.exists()
    monkeypatch.setattr(archive, "MAX_TOTAL_BYTES", 10_000)
    assert "uncompressed size of the archive must be at most" in get_load_error_message(SAMPLE_PATHS[2])


def test_bit_flips_are_rejected_or_leave_entries_unchanged(model_path):
    rng = np.random.default_rng(0)
    valid_bytes = SAMPLE_PATHS[0].read_bytes()
    # Half of the offsets are in the ZIP central directory, at the end of the file.
    for byte_offset in [*rng.integers(len(valid_bytes), size=150), *(-1 - rng.integers(450, size=150))]:
        content = bytearray(valid_bytes)
        content[byte_offset] ^= 1 << rng.integers(8)
        model_path.write_bytes(content)
        try:
            load_model(model_path)
        except ValueError:
            get_load_error_message(model_path)
        else:
            assert read_zip_entries(model_path) == read_zip_entries(SAMPLE_PATHS[0])


def test_fuzzed_files_do_not_crash_process():
    """Run fuzz.py in a subprocess with Numba bounds checks, so that an out-of-bounds index raises."""
    script_path = Path(__file__).with_name("model_files") / "fuzz.py"
    process = subprocess.run([sys.executable, script_path, "120"], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    rejected_count, loaded_count = map(int, process.stdout.split())
    assert rejected_count > 30
    assert loaded_count > 10
