"""Tests that format 1 keeps its keys, and that they map to the attributes and parameters of the current classes."""

import ast
import dataclasses
import inspect
import json
import subprocess
import sys
from functools import cached_property
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone

from nash_stacking import NashStackingClassifier, NashStackingRegressor, load_model, save_model
from nash_stacking.learners.base import BaseLearner
from nash_stacking.learners.linear import LinearLearner
from nash_stacking.serialization.archive import pack_archive, unpack_archive
from nash_stacking.serialization.codecs import ObjectCodec
from nash_stacking.serialization.format_v1 import CLASSIFIER_FORMAT, REGRESSOR_FORMAT, list_record_codecs

SAMPLE_DIRECTORY = Path(__file__).with_name("model_files") / "version_1"
SAMPLE_PATHS = sorted(SAMPLE_DIRECTORY.glob("*.nash"))
OBJECT_CODECS = [codec for codec in list_record_codecs() if isinstance(codec, ObjectCodec)]
# Released files have these keys, in this order. Never edit this table to make a test pass.
EXPECTED_KEYS = {
    "adding trees": "sizes splits columns thresholds values",
    "additive": "standardiser_ coefficients_ kept_ bends_",
    "bends": "columns knots mean slope",
    "blend by pooling of numbers": "strategies pooling",
    "blend by pooling of risks": "strategies pooling",
    "boosting": "n_estimators learning_rate num_leaves random_state expansion_ flagged_ trees_",
    "classifier": (
        "written_by settings has_default_learners record copied_rows optimistic schema has_column_names origin "
        "label_type labels positive threshold blend enrichments learners"
    ),
    "classifier settings": (
        "cr cv effort f keep_copies_together max_gen min_sensitivity payoff pooling pop_size pos_label "
        "random_state shrinkage solver threshold time_limit"
    ),
    "clouds": "standardiser_ means_ roots_ offsets_",
    "column": "name kind why style values counts low high holes is_chosen groups_rows",
    "enrichment": "kept evidence useful mean spread",
    "errors": "predictions sizes ranked lowest at_lowest is_never_negative",
    "evidence": "rates slopes rarity",
    "expansion": "numeric medians holed sources codes shares",
    "fit to a number": "learner scale enrichment",
    "fit to classes": "learner classes priors enrichment",
    "focused network": "layers decay random_state standardiser_ layers_ scales_ stepped_ middles_ widths_",
    "forest": "n_estimators max_depth random_state expansion_ prior_ trees_",
    "forest of means": "n_estimators max_depth random_state expansion_ prior_ trees_",
    "kernel": "standardiser_ coefficients_ landmarks random_state kept_ scales_ landmarks_",
    "linear": "standardiser_ coefficients_",
    "network": "layers decay random_state standardiser_ layers_",
    "one class": "",
    "origin": "outcome class_rows had_groups had_weights typical profile seen common",
    "pairs": "random_state standardiser_ pairs_ learner_",
    "pairs for a number": "random_state standardiser_ pairs_ learner_",
    "pooling of numbers": "rule means prior",
    "pooling of risks": "rule floors prior log_prior",
    "profile": "means deviations quartiles",
    "record": "fitted_on scores learners nash_gap",
    "record with cuts": "fitted_on scores learners nash_gap cuts",
    "regressor": (
        "written_by settings has_default_learners record copied_rows optimistic schema has_column_names origin "
        "outcomes errors blend enrichments learners"
    ),
    "regressor settings": "cv effort keep_copies_together payoff random_state shrinkage time_limit",
    "residuals": "random_state trend_ learner_ rest_",
    "scale": "centre spread low high",
    "schema": "columns index_names",
    "shape": "standardiser_ coefficients_ expansion_",
    "standardiser": "expansion flagged unit squash mean factor",
    "straight": "standardiser_ coefficients_",
    "style": "decimal dayfirst missing unit latest_year",
    "trended kernel": "standardiser_ coefficients_ landmarks random_state kept_ scales_ landmarks_ lines_",
    "typical row": "values leaders",
    "veiled value": "key number words",
    "voting trees": "sizes splits columns thresholds values",
}


def read_document(path):
    with path.open("rb") as file:
        return unpack_archive(file)


def write_modified_sample(sample_name, modify_document, output_directory):
    """Write a copy of a sample with a modified JSON document and valid checksums, and return its path."""
    document, array_store = read_document(SAMPLE_DIRECTORY / f"{sample_name}.nash")
    modify_document(document)
    path = output_directory / "modified.nash"
    path.write_bytes(pack_archive(document, array_store))
    return path


def list_defined_attributes(object_type):
    """Return the dataclass fields, the cached properties, and the attributes that methods assign to `self`."""
    names = (
        {field.name for field in dataclasses.fields(object_type)} if dataclasses.is_dataclass(object_type) else set()
    )
    for base in object_type.__mro__:
        if base.__module__.startswith("nash_stacking"):
            names |= {name for name, member in vars(base).items() if isinstance(member, cached_property)}
            names |= {
                node.attr
                for node in ast.walk(ast.parse(inspect.getsource(base)))
                if isinstance(node, ast.Attribute)
                and isinstance(node.ctx, ast.Store)
                and ast.unparse(node.value) == "self"
            }
    return names


def iter_nested_learners(learner):
    """Yield a fitted learner, and the fitted learners inside it."""
    yield learner
    for name, value in vars(learner).items():
        if name.endswith("_") and isinstance(value, BaseLearner):
            yield from iter_nested_learners(value)


def fit_linear_stack(estimator_type, **params):
    X = np.random.default_rng(0).normal(size=(60, 3))
    model = estimator_type(**params)
    y = X[:, 0] > 0 if estimator_type is NashStackingClassifier else X[:, 0] + X[:, 1] ** 2
    return model.set_params(estimators=[("lr", LinearLearner(task=model.task_type.name))]).fit(X, y)


def test_object_names_and_keys_are_unchanged():
    codecs = list_record_codecs()
    assert len(codecs) == len(EXPECTED_KEYS)
    assert {codec.name: " ".join(field.key for field in codec.fields) for codec in codecs} == EXPECTED_KEYS


def test_reserved_strings_are_unchanged(tmp_path):
    save_model(fit_linear_stack(NashStackingRegressor, random_state=np.random.RandomState(0)), tmp_path / "model.nash")
    document, _ = read_document(tmp_path / "model.nash")
    assert document["written_by"].startswith("nash_stacking ")
    assert document["settings"]["random_state"] == "<RandomState, not kept in the model file>"
    for model_format in (CLASSIFIER_FORMAT, REGRESSOR_FORMAT):
        assert model_format.category_placeholder_template.format(code=7) == "and forgotten, 7"


@pytest.mark.parametrize("codec", OBJECT_CODECS, ids=str)
def test_keys_map_to_distinct_attributes_that_the_class_defines(codec):
    attributes = [field.attribute for field in codec.fields]
    assert len(set(attributes)) == len(attributes)
    assert set(attributes) <= list_defined_attributes(codec.object_type)


def test_defined_attributes_exclude_file_keys_and_methods():
    attributes = list_defined_attributes(LinearLearner)
    assert "coef_" in attributes
    assert not {"standardiser_", "fit"} & attributes


def test_loaded_learners_have_every_constructor_parameter():
    learners = [
        learner
        for sample_path in SAMPLE_PATHS
        for result in load_model(sample_path).cross_fit_results_
        for estimator in result.estimators_
        for learner in iter_nested_learners(estimator)
    ]
    learner_types = {codec.object_type for codec in OBJECT_CODECS if issubclass(codec.object_type, BaseLearner)}
    assert set(map(type, learners)) == learner_types
    for learner in learners:
        assert inspect.signature(type(learner)).parameters.keys() <= vars(learner).keys(), type(learner)
        clone(learner)


@pytest.mark.parametrize("estimator_type", [NashStackingClassifier, NashStackingRegressor])
def test_round_trip_restores_each_stored_parameter(estimator_type, tmp_path):
    model = fit_linear_stack(estimator_type)
    # Prediction does not read these parameters, so each can have a value that identifies it.
    params = {name: f"value of {name}" for name in model.get_params(deep=False)}
    for name in ("estimators", "kinds", "n_jobs", "verbose"):
        del params[name]
    vars(model).update(params)
    save_model(model, tmp_path / "model.nash")
    assert params.items() <= load_model(tmp_path / "model.nash").get_params(deep=False).items()


@pytest.mark.parametrize("estimator_type", [NashStackingClassifier, NashStackingRegressor])
def test_save_model_rejects_unmapped_constructor_parameter(estimator_type, tmp_path, monkeypatch):
    model = fit_linear_stack(estimator_type)
    params = model.get_params(deep=False) | {"new_parameter": 1}
    monkeypatch.setattr(model, "get_params", lambda deep=True: params)
    with pytest.raises(ValueError, match="^Cannot save.*constructor parameters.*new_parameter"):
        save_model(model, tmp_path / "model.nash")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("sample_name", ["linear", "stays"])
@pytest.mark.parametrize(
    ("modify_document", "message"),
    [
        (
            lambda document: document["settings"].update(alpha=1),
            r"settings must .* without unknown keys, got \['alpha'\]",
        ),
        (lambda document: document["settings"].pop("cv"), "settings must be an object with the key 'cv'"),
        (lambda document: document.pop("blend"), "must be an object with the key 'blend'"),
        (
            lambda document: document["blend"]["pooling"].update(rule="max"),
            "blend.pooling.rule must be one of .* got 'max'",
        ),
        (lambda document: document["schema"]["columns"][1].update(low="x"), "columns.1.low must be a number, got 'x'"),
        (lambda document: document["origin"].update(class_rows=[]), r"class_counts must be of length \d, got \[\]"),
    ],
    ids=["unknown parameter", "missing parameter", "missing key", "invalid choice", "invalid type", "invalid length"],
)
def test_load_model_error_names_invalid_field(sample_name, modify_document, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        load_model(write_modified_sample(sample_name, modify_document, tmp_path))


def test_load_model_does_not_import_plotting_or_report():
    script = "import json, sys, nash_stacking; nash_stacking.load_model(sys.argv[1]); print(json.dumps([*sys.modules]))"
    process = subprocess.run(
        [sys.executable, "-c", script, SAMPLE_PATHS[0]], capture_output=True, text=True, check=True
    )
    prefixes = ("matplotlib", "nash_stacking.plotting", "nash_stacking.report")
    assert not [module for module in json.loads(process.stdout) if module.startswith(prefixes)]
