import numpy as np
import pandas as pd
import pytest
from helpers import make_fast_learners, make_messy_data, make_multilevel_classifier, make_numeric_data
from imblearn import FunctionSampler
from imblearn.combine import SMOTEENN, SMOTETomek
from imblearn.over_sampling import ADASYN, SMOTE, SMOTEN, SMOTENC, RandomOverSampler
from imblearn.under_sampling import ClusterCentroids, NearMiss, RandomUnderSampler
from sklearn.base import clone
from sklearn.datasets import make_classification

from nash_stacking import (
    DATASETS,
    IQRCapper,
    MultiLevelStackingClassifier,
    NewValueWarning,
    load_dataset,
    make_preprocessor,
    resample,
)
from nash_stacking.io import datasets


@pytest.mark.parametrize("name", datasets.CLINICAL_DATASETS)
def test_clinical_datasets_load_offline(name):
    X, y = load_dataset(name)
    assert (len(X), y.sum()) == {
        "pima": (768, 268),
        "statlog_heart": (270, 120),
        "cleveland": (303, 139),
        "ckd": (400, 250),
        "wbc": (569, 212),
    }[name]


def make_stub_dataset(name, labels):
    metadata = DATASETS[name]
    return pd.DataFrame(np.zeros((metadata.rows, metadata.features))), np.repeat(
        labels, [metadata.positives, metadata.rows - metadata.positives]
    )


def test_local_dataset_file_is_loaded_and_validated(tmp_path, monkeypatch):
    monkeypatch.setenv("NASH_STACKING_DATA", str(tmp_path))
    X, y = make_stub_dataset("monks3", [1, 0])
    X.assign(target=y).to_csv(tmp_path / "monks3.csv.gz", index=False)
    assert load_dataset("monks3")[1].sum() == 288
    X.assign(target=1 - y).to_csv(tmp_path / "monks3.csv.gz", index=False)
    with pytest.raises(ValueError, match="266"):
        load_dataset("monks3")


def test_downloaded_dataset_is_encoded_and_validated(tmp_path, monkeypatch):
    monkeypatch.delenv("NASH_STACKING_DATA", raising=False)
    monkeypatch.setattr(datasets, "fetch_openml", lambda **_: make_stub_dataset("wilt", ["2", "1"]))
    assert load_dataset("wilt")[1][0] == 1
    with pytest.raises(ValueError, match="'phoneme' must have"):
        load_dataset("phoneme")
    X, y = make_stub_dataset("sick_euthyroid", ["sick-euthyroid", "negative"])
    X.set_index(y).to_csv(tmp_path / "thyroid", header=False)
    monkeypatch.setattr(datasets, "fetch_file", lambda url: tmp_path / "thyroid")
    assert load_dataset("sick_euthyroid")[1][0] == 1


def test_iqr_capper_matches_equation_6():
    table = pd.DataFrame(
        {"wide": np.r_[-500, 1:100, 900.0], "rare": [0] * 100 + [1], "flat": [5] * 99 + [6, 7], "text": "a"}
    )
    capped = IQRCapper().fit_transform(table)
    assert capped["wide"].agg(["min", "max"]).tolist() == [25 - 1.5 * 65, 90 + 1.5 * 65]
    assert capped.drop(columns="wide").equals(table.drop(columns="wide"))


def test_preprocessor_preserves_names_and_uses_training_statistics():
    X_train = pd.DataFrame({"sugar": [0, 2, 4, 9], "sex": list("ffmf")})
    preprocessor = make_preprocessor(["sugar"]).fit(X_train)
    with pytest.warns(NewValueWarning, match="'sex' is unknown"):
        transformed = preprocessor.transform(pd.DataFrame({"sugar": [0, 4], "sex": ["m", "x"]}, [7, 9]))
    assert list(transformed) == ["sugar", "sex=m"]
    assert transformed.loc[7, "sugar"] == transformed.loc[9, "sugar"]
    assert transformed["sex=m"].tolist() == [1, 0.25]


@pytest.mark.parametrize(("minority_count", "class_separation"), [(20, 50), (49, 0), (2, 0), (1, 0)])
def test_adasyn_succeeds_where_imblearn_raises(minority_count, class_separation):
    y = (np.arange(100) < minority_count).astype(int)
    X = np.random.default_rng(0).normal(size=(100, 3)) + class_separation * y[:, None]
    with pytest.raises((ValueError, RuntimeError)):
        ADASYN().fit_resample(X, y)
    assert y[resample(X, y, "adasyn", 0)[1]].mean() == pytest.approx(0.5, abs=0.01)
    assert make_multilevel_classifier().fit(X, y).predict_proba(X).shape == (100, 2)


def test_adasyn_matches_imblearn():
    X, y = make_classification(200, 5, weights=[0.8], random_state=0)
    X_resampled, source_indices = resample(X, y, "adasyn", 3)
    expected, expected_labels = ADASYN(random_state=3).fit_resample(X, y)
    assert np.allclose(X_resampled, expected)
    assert (y[source_indices] == expected_labels).all()


@pytest.mark.parametrize("sampler", ["adasyn", "smote", "borderline", "random", SMOTE(), RandomUnderSampler()])
def test_resample_creates_no_new_categories(sampler):
    X, y = make_messy_data()
    X["code"], y = np.random.default_rng(0).choice([3, 6, 7], 120), y.where(np.arange(120) < 50, "well")
    X_resampled, source_indices = resample(X, y, sampler, 0)
    assert len(X_resampled) != len(X)
    assert 0.4 < (y.iloc[source_indices] == "ill").mean() < 0.6
    discrete_columns = ["text", "level", "flag", "code"] if isinstance(sampler, str) else ["text", "level"]
    assert all(set(X_resampled[name].dropna()) <= set(X[name].dropna()) for name in discrete_columns)


@pytest.mark.parametrize(
    "sampler",
    [
        SMOTE(),
        SMOTENC([0]),
        SMOTENC([2, 0]),
        SMOTEENN(),
        SMOTETomek(),
        RandomOverSampler(shrinkage=1),
        ClusterCentroids(),
        SMOTE(sampling_strategy={"ill": 70}),
    ],
)
def test_sampler_instance_matches_imblearn(sampler):
    X, y = make_numeric_data(150)
    X[:, [0, 2]] = X[:, [0, 2]].round()
    labels = np.where(y & (np.arange(150) < 70), "ill", "well")
    X_resampled, source_indices = resample(X, labels, sampler, 3)
    expected, expected_labels = clone(sampler).set_params(random_state=3).fit_resample(X, labels)
    assert np.allclose(X_resampled, expected)
    assert (labels[source_indices] == expected_labels).all()


@pytest.mark.filterwarnings("ignore:.*as of SciPy 1.18:DeprecationWarning")  # SMOTEN calls SciPy's old distances.
@pytest.mark.parametrize("sampler", [SMOTENC([0]), SMOTENC(["ward"]), SMOTENC("auto"), SMOTEN(), NearMiss()])
def test_sampler_receives_categorical_columns_in_input_order(sampler):
    X, y = make_numeric_data(150)
    wards = pd.Categorical(np.random.default_rng(0).choice(["a", "b", "c"], 150))
    table = pd.DataFrame({"ward": wards, "x": X[:, 0], "z": X[:, 1]})
    y = y & (np.arange(150) < 70)
    if isinstance(sampler, NearMiss):
        assert resample(table, y, sampler)[0].equals(table.iloc[resample(table, y, sampler)[1]])
        return
    if isinstance(sampler, SMOTEN):
        table = table.assign(x=pd.cut(table["x"], 3, labels=list("lmh")), z=pd.cut(table["z"], 2, labels=list("uv")))
        table = table.astype(str)
    expected = clone(sampler).set_params(random_state=3).fit_resample(table, y)[0]
    pd.testing.assert_frame_equal(resample(table, y, sampler, 3)[0].astype(object), expected.astype(object))


@pytest.mark.parametrize("resample_first", [False, True])
def test_stack_resamples_before_encoding(resample_first, spy):
    X, y = make_numeric_data(150)
    table = pd.DataFrame({"ward": np.resize(["a", "b", "c"], 150), "x": X[:, 0]})
    make_multilevel_classifier(
        [*make_fast_learners(), ("spy", spy)], sampler=SMOTENC([0]), resample_first=resample_first
    ).fit(table, y & (np.arange(150) < 70))
    for X_train, *_ in spy.log:
        assert set(X_train[:, 1:].ravel()) == {0, 1}
        assert len(np.unique(X_train[:, 0])) > 150
    assert spy.log


def test_function_sampler_receives_unencoded_values():
    X, y = make_messy_data()
    sampler = FunctionSampler(func=lambda X, y: (X[X["text"] != "red"], y[X["text"] != "red"]), validate=False)
    X_resampled, source_indices = resample(X, y, sampler)
    assert X_resampled.equals(X[X["text"] != "red"])
    assert X.iloc[source_indices].equals(X_resampled)


def test_synthetic_rows_are_weighted_and_not_scored(spy):
    X, y = make_numeric_data()
    y[:60] = 0
    model = make_multilevel_classifier([("spy", spy)]).fit(X, y, sample_weight=np.where(y, 3, 2))
    assert sum(len(X_test) for _, X_test, _ in spy.log) == len(model.oof_probabilities_) == 120
    assert all(len(weights) > 120 and 0.4 < (weights == weights.max()).mean() < 0.6 for *_, weights in spy.log)


def test_resampling_does_not_inflate_probabilities():
    X, y = make_classification(4000, 8, weights=[0.9], flip_y=0, class_sep=0.6, random_state=1)
    y_proba = MultiLevelStackingClassifier(random_state=0).fit(X[:1000], y[:1000]).predict_proba(X[1000:])[:, 1]
    assert y_proba.mean() == pytest.approx(0.1, abs=0.025)
