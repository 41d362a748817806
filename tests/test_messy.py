"""Tests for automatic, leakage-free feature engineering on dates, free text and high-cardinality categories."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.preprocessing import TargetEncoder as SklearnTargetEncoder

from nash_stacking import (
    MultiLevelStackingClassifier,
    NashStackingClassifier,
    NewValueWarning,
    compare,
    default_learners,
    read_new_rows,
    read_table,
)
from nash_stacking.learners import target_encoding
from nash_stacking.learners.feature_engineering import FeatureEngineer
from nash_stacking.learners.target_encoding import TargetEncoder
from nash_stacking.preprocessing.calendar import compute_calendar_features
from nash_stacking.schema.dates import convert_dates_to_days
from nash_stacking.tasks.dataset import check_dataset
from nash_stacking.tasks.output_layers import ClassificationOutput

STACK_CLASSES = [NashStackingClassifier, MultiLevelStackingClassifier]
FILLER_WORDS = "the patient was seen today and reports some mild pain after walking in ward with family".split()


def make_fast_classifier(**params):
    learners = [named_learner for named_learner in default_learners() if named_learner[0] in ("lr", "boost")]
    return NashStackingClassifier(learners, random_state=0, **params)


def make_postcode_data(row_count=6000, seed=0):
    rng = np.random.default_rng(seed)
    postcode_ids = rng.integers(500, size=row_count)
    positive_proba = 1 / (1 + np.exp(-rng.normal(scale=1.5, size=500)[postcode_ids]))
    X = pd.DataFrame(
        {"postcode": [f"N{postcode_id}" for postcode_id in postcode_ids], "age": rng.normal(size=row_count)}
    )
    return X, (rng.random(row_count) < positive_proba).astype(int)


def make_text_data(row_count=600, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=row_count)
    signal_words = np.where(y ^ (rng.random(row_count) < 0.1), "bleeding", "resting")
    texts = [" ".join(rng.permutation([*rng.choice(FILLER_WORDS, 6), word])) for word in signal_words]
    return pd.DataFrame({"note": texts, "age": rng.normal(size=row_count)}), y


def make_weekend_data(row_count=900, seed=0):
    rng = np.random.default_rng(seed)
    dates = pd.Timestamp("2015-01-01") + pd.to_timedelta(rng.integers(3000, size=row_count), unit="D")
    y = (dates.day_of_week >= 5) ^ (rng.random(row_count) < 0.05)
    return pd.DataFrame({"seen": dates.strftime("%Y-%m-%d"), "age": rng.normal(size=row_count)}), y.astype(int)


def make_admission_data(row_count=600, seed=0):
    rng = np.random.default_rng(seed)
    admission_dates = pd.Timestamp("2015-01-01") + pd.to_timedelta(rng.integers(3000, size=row_count), unit="D")
    night_counts = rng.integers(1, 20, size=row_count)
    return pd.DataFrame(
        {"admitted": admission_dates, "left": admission_dates + pd.to_timedelta(night_counts, unit="D")}
    ), night_counts > 9


def compute_holdout_auc(model, X, y):
    train_size = 2 * len(y) // 3
    return roc_auc_score(y[train_size:], model.fit(X[:train_size], y[:train_size]).predict_proba(X[train_size:])[:, 1])


@pytest.mark.filterwarnings("ignore::nash_stacking.NewValueWarning")
@pytest.mark.parametrize("stack_class", STACK_CLASSES)
def test_high_cardinality_category_auc_matches_one_hot_baseline(stack_class):
    X, y = make_postcode_data()
    one_hot_baseline = make_pipeline(OneHotEncoder(handle_unknown="ignore"), LogisticRegression())
    assert (
        compute_holdout_auc(stack_class(random_state=0), X, y)
        > compute_holdout_auc(one_hot_baseline, X[["postcode"]], y) - 0.02
    )


@pytest.mark.parametrize("make_estimator", [*STACK_CLASSES, lambda random_state: dict(default_learners())["lr"]])
@pytest.mark.parametrize("make_data", [make_text_data, make_weekend_data, make_admission_data])
def test_text_and_date_features_are_predictive(make_estimator, make_data):
    assert compute_holdout_auc(make_estimator(random_state=0), *make_data()) > 0.85


@pytest.mark.parametrize("stack_class", STACK_CLASSES)
@pytest.mark.parametrize("make_data", [make_postcode_data, make_text_data])
def test_oof_auc_is_chance_level_on_permuted_labels(stack_class, make_data):
    X, y = make_data(row_count=1200)
    model = stack_class(random_state=0).fit(X, np.random.default_rng(1).permutation(y))
    assert model.summary()["auc"].max() < 0.57


@pytest.mark.parametrize("make_data", [make_postcode_data, make_text_data])
def test_engineered_features_do_not_leak_row_label(make_data):
    X, y = make_data(row_count=900)
    y_flipped = np.where(np.arange(900) < 30, 1 - y, y)
    oof_probas = [
        make_fast_classifier(cv=list(KFold(3).split(X))).fit(X, labels).oof_probabilities_ for labels in (y, y_flipped)
    ]
    assert np.array_equal(oof_probas[0][:300], oof_probas[1][:300])
    assert not np.allclose(oof_probas[0][300:], oof_probas[1][300:])


def test_engineered_features_do_not_leak_within_group():
    """Each patient has a unique token, a unique doctor and one random label."""
    rng = np.random.default_rng(0)
    patient_ids = np.arange(200).repeat(4)
    X, _ = make_text_data(800)
    X = X.assign(
        note=X["note"] + [f" x{patient_id}x" for patient_id in patient_ids],
        doctor=[f"d{patient_id}" for patient_id in patient_ids],
    )
    y = rng.integers(2, size=200)[patient_ids]
    kinds = {"doctor": "category", "note": "free text"}
    _, grouped_features = FeatureEngineer.fit(check_dataset(X, y, groups=patient_ids, kinds=kinds))
    assert max(roc_auc_score(y, column) for column in grouped_features.T) < 0.6
    _, ungrouped_features = FeatureEngineer.fit(check_dataset(X, y, groups=np.arange(800), kinds=kinds))
    assert max(roc_auc_score(y, column) for column in ungrouped_features.T) > 0.95


def test_pickled_model_contains_no_training_words():
    X, y = make_text_data()
    pickled_model = pickle.dumps(make_fast_classifier().fit(X.assign(note=X["note"] + " Wilhelmina"), y))
    assert b"ilhelmina" not in pickled_model
    assert b"bleeding" not in pickled_model


def test_unknown_category_warns_and_predicts_intermediate_probability():
    X, y = make_postcode_data()
    model = make_fast_classifier().fit(
        X.assign(postcode=X["postcode"].mask((y == 1) & (np.arange(len(y)) % 4 == 0))), y
    )
    with pytest.warns(NewValueWarning, match="postcode"):
        unknown_proba, missing_proba = model.predict_proba(pd.DataFrame({"postcode": ["Z9", None], "age": 0.0}))[:, 1]
    assert 0.3 < unknown_proba < 0.6
    assert missing_proba > 0.9


@pytest.mark.parametrize("remove_text", [lambda X: X.drop(columns="note"), lambda X: X.assign(note=np.nan)])
def test_missing_text_column_warns(remove_text):
    X, y = make_text_data()
    with pytest.warns(NewValueWarning, match="'note' is empty"):
        assert np.isfinite(make_fast_classifier().fit(X, y).predict_proba(remove_text(X))).all()


def test_predictions_are_invariant_to_source_batch_size_and_n_jobs(tmp_path):
    X, y = make_text_data()
    X = X.assign(seen=make_weekend_data(600)[0]["seen"], ward=[f"ward {row_index % 40}" for row_index in range(600)])
    X.assign(y=y).to_csv(tmp_path / "notes.csv", index=False)
    expected = make_fast_classifier().fit(X, y).predict_proba(X)
    model = make_fast_classifier(n_jobs=2).fit(*read_table(tmp_path / "notes.csv"))
    assert np.allclose(model.predict_proba(read_new_rows(tmp_path / "notes.csv", like=model)), expected, atol=1e-6)
    assert np.allclose(model.predict_proba(X[7:8]), expected[7:8], atol=1e-6)
    assert np.allclose(model.named_estimators_["lr"].predict_proba(X), model.member_probabilities(X)["lr"])


def test_zero_weight_is_equivalent_to_dropping_row():
    X, y = make_text_data(300)
    weights = np.arange(300) >= 50
    learner = dict(default_learners())["lr"]
    corrupted_label_proba = learner.fit(X, np.where(weights, y, 1 - y), sample_weight=weights).predict_proba(X)
    assert np.allclose(corrupted_label_proba, learner.fit(X[50:], y[50:]).predict_proba(X))


@pytest.mark.parametrize("stack_class", STACK_CLASSES)
@pytest.mark.parametrize(
    "texts", [["!"] * 40, [None] * 39 + ["a b c"], [f"{row_index}" * 3000 for row_index in range(40)]]
)
def test_uninformative_text_yields_valid_probabilities(stack_class, texts):
    X, y = make_text_data(40)
    model = stack_class(kinds={"note": "free text"}, random_state=0).fit(X.assign(note=texts), y)
    assert np.allclose(model.predict_proba(X).sum(axis=1), 1)


def test_calendar_features_match_pandas():
    seconds = np.random.default_rng(0).integers(-2e9, 2e9, size=500)
    timestamps = pd.Series(pd.to_datetime(seconds, unit="s"))
    calendar_features = compute_calendar_features(convert_dates_to_days(timestamps)[:, None])
    assert np.array_equal(calendar_features[:, :7].argmax(axis=1), timestamps.dt.day_of_week)
    assert np.allclose(
        calendar_features[:, 11], timestamps.dt.hour + timestamps.dt.minute / 60 + timestamps.dt.second / 3600
    )
    assert np.allclose(calendar_features[:, 7], np.sin(2 * np.pi * (timestamps.dt.day_of_year - 1) / 365.25), atol=0.03)


def test_target_encoding_matches_scikit_learn():
    rng = np.random.default_rng(0)
    codes = rng.integers(30, size=(3000, 1))
    y = rng.integers(2, size=3000)
    positive_rates = SklearnTargetEncoder(smooth=4.0).fit(codes, y).encodings_[0]
    half_log_odds = (np.log(positive_rates / (1 - positive_rates)) - np.log(y.mean() / (1 - y.mean()))) / 2
    encoder = TargetEncoder.fit(
        csr_array(np.eye(30)[codes[:, 0]]),
        np.eye(2)[y],
        np.ones(3000),
        is_text=False,
        output_layer=ClassificationOutput(),
    )
    assert np.allclose(encoder.log_ratios[:, 0], half_log_odds, atol=1e-3)


def test_text_ridge_regression_matches_scikit_learn(monkeypatch):
    monkeypatch.setattr(target_encoding, "_CG_ITERATION_COUNT", 40)
    rng = np.random.default_rng(0)
    tokens = csr_array((rng.random((200, 50)) < 0.1).astype(np.float32))
    targets = np.eye(3)[rng.integers(3, size=200)]
    weights = rng.uniform(0.5, 1.5, size=200)
    features = TfidfTransformer().fit_transform(tokens).toarray()
    ridge = Ridge(fit_intercept=False).fit(features, targets - np.average(targets, 0, weights), weights)
    assert np.allclose(
        TargetEncoder.fit(tokens, targets, weights, True, ClassificationOutput()).transform(tokens)[:, 3:],
        ridge.predict(features),
        atol=1e-4,
    )


@pytest.mark.parametrize("class_count", [2, 3])
def test_text_containing_target_triggers_leakage_warning(class_count):
    X, _ = make_text_data(300)
    y = np.arange(300) % class_count
    baseline_result = compare({"lr": LogisticRegression()}, X, y, cv=3)
    X_leaky = X.assign(note=X["note"] + np.array([" went home", " died", " moved"])[y])
    assert "Possible target leakage" not in str(baseline_result)
    assert "Possible target leakage: 'note'" in str(compare({"lr": LogisticRegression()}, X_leaky, y, cv=3))


@pytest.mark.parametrize("options", [{}, {"kinds": {"note": "text"}}, {"keep": "note"}])
def test_text_only_file_is_read_and_fitted(tmp_path, options):
    X, y = make_text_data()
    X[["note"]].assign(y=y).to_csv(tmp_path / "notes.csv", index=False)
    assert compute_holdout_auc(make_fast_classifier(), *read_table(tmp_path / "notes.csv", **options)) > 0.85


def make_random_words(rng, word_count):
    return ["".join(letters) for letters in rng.choice(list("abcdefghiklmnoprstu"), size=(word_count, 7))]


@pytest.mark.parametrize("visits_per_patient", [3, 5, 8])
@pytest.mark.parametrize("patient_word_count", [1, 12], ids=["a name", "a history"])
def test_patient_identifying_text_does_not_leak(visits_per_patient, patient_word_count):
    rng = np.random.default_rng(0)
    patient_ids = np.arange(100).repeat(visits_per_patient)
    patient_words = np.reshape(make_random_words(rng, 100 * patient_word_count), (100, -1))[patient_ids]
    X, _ = make_text_data(len(patient_ids))
    X["note"] = [f"{' '.join(words)} {note}" for words, note in zip(patient_words, X["note"])]
    y = rng.integers(2, size=100)[patient_ids]
    assert compare({"stack": make_fast_classifier()}, X, y, cv=3).scores["auc"].mean() < 0.65


def test_distinct_texts_are_not_duplicates():
    assert check_dataset(*make_text_data()).duplicate_ids is None


def test_record_number_in_text_does_not_leak_row_order():
    X, y = make_text_data(300)
    X["note"] = [f"Record {1000 + row_index} {note}" for row_index, note in enumerate(X["note"])]
    assert make_fast_classifier().fit(X, np.sort(y)).summary()["auc"].max() < 0.62


def test_repeated_sentences_are_not_stored():
    X, y = make_text_data(250)
    sampled_indices = np.random.default_rng(0).integers(250, size=1000)
    assert b"bleeding" not in pickle.dumps(
        make_fast_classifier().fit(X.iloc[sampled_indices].assign(age=np.arange(1000) % 7), y[sampled_indices])
    )


def test_chinese_text_is_predictive():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=450)
    context_characters = rng.choice(list("患者今日入院血压正常家属陪同检查"), size=(450, 2, 6))
    texts = [
        "".join([*prefix, ("平稳", "高热")[label], *suffix]) for label, (prefix, suffix) in zip(y, context_characters)
    ]
    assert (
        compute_holdout_auc(make_fast_classifier(), pd.DataFrame({"note": texts, "age": rng.normal(size=450)}), y)
        > 0.95
    )


@pytest.mark.parametrize("site_count", [2, 3])
def test_text_is_predictive_with_few_groups(site_count):
    X, y = make_text_data()
    assert make_fast_classifier().fit(X, y, groups=np.arange(600) % site_count).summary()["auc"].max() > 0.85


def test_date_interval_leakage_warning_names_columns():
    assert "target leakage: 'the time from admitted to left'" in str(
        compare({"stack": make_fast_classifier()}, *make_admission_data(), cv=3)
    )
