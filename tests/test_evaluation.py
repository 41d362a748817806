import matplotlib.pyplot as plt
import numpy as np
import pytest
from helpers import make_messy_data, make_multilevel_classifier, make_nash_classifier, make_numeric_data
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer, recall_score
from sklearn.model_selection import StratifiedKFold, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC

import nash_stacking
from nash_stacking import compare


@pytest.mark.parametrize("class_count", [2, 3])
def test_scores_match_cross_validate(class_count):
    X, y = make_numeric_data(class_count=class_count)
    suffix = "" if class_count == 2 else "_macro"
    scoring = {"auc": "roc_auc_ovr", "log_loss": "neg_log_loss", "brier": "neg_brier_score", "accuracy": "accuracy"}
    scoring |= {"sensitivity": f"recall{suffix}", "precision": f"precision{suffix}", "f1": f"f1{suffix}"}
    scoring |= {"specificity": make_scorer(recall_score, pos_label=0)} if class_count == 2 else {}
    expected = cross_validate(GaussianNB(), X, y, scoring=scoring, cv=StratifiedKFold(4, shuffle=True, random_state=0))
    scores = compare({"nb": GaussianNB()}, X, y, cv=4).scores
    assert all(np.allclose(scores[name], np.abs(expected[f"test_{name}"])) for name in scoring)


def test_pos_label_is_reported_and_configurable():
    X, y = make_numeric_data()
    results = [
        compare({"nb": GaussianNB()}, X, np.where(y, "ckd", "notckd"), pos_label=label) for label in (None, "notckd")
    ]
    assert "Positive class: ckd" in str(results[0])
    assert "positive: notckd" in str(results[1].summary())
    assert np.allclose(results[0].scores["sensitivity"], results[1].scores["specificity"])


def test_p_values_match_scipy():
    result = compare({"a": GaussianNB(), "b": LogisticRegression(C=0.01)}, *make_numeric_data(), cv=5, repeats=2)
    scores_a, scores_b = result.by_fold().to_numpy().T
    expected = {
        "paired": stats.ttest_rel(scores_a, scores_b).pvalue,
        "mannwhitney": stats.mannwhitneyu(scores_a, scores_b, alternative="less").pvalue,
    }
    assert {test_name: result.p_values(test=test_name).iloc[1] for test_name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("class_count", [2, 3])
def test_comparison_member_scores_plots_and_exports(class_count):
    X, y = make_messy_data(class_count=class_count)
    result = compare(
        {"n": make_nash_classifier(), "m": make_multilevel_classifier(), "$lr_": LogisticRegression(), "svm": SVC()},
        X,
        y + r"$\x$",
        cv=3,
        members=True,
    )
    assert np.allclose(result.by_fold()["n: lr"], result.by_fold()["$lr_"])
    assert "n: plain average" in result.by_fold()
    assert result.metric == "auc"
    assert result.by_fold("log_loss")["svm"].isna().all()
    assert "svm" in result.summary().to_markdown()
    assert r"\$lr\_" in result.summary().to_latex(escape=True)
    for name in ("scores", "roc", "precision_recall", "calibration", "confusion", "weights"):
        figure, ax = plt.subplots()
        assert getattr(nash_stacking, f"plot_{name}")(result, ax=ax) is ax
        assert ax.has_data()
        figure.canvas.draw()
        plt.close(figure)


def test_auc_is_nan_for_folds_with_missing_class():
    X, y = make_numeric_data()
    result = compare({"n": make_nash_classifier()}, X, np.arange(120) < 3, cv=5, members=True)
    assert result.by_fold("auc")["n"].isna().sum() == 2
    assert np.isfinite(result.summary()["log_loss"]).all()


def test_roc_curve_styles_are_unique_beyond_color_cycle():
    result = compare(
        {f"lr {exponent}": LogisticRegression(C=0.5**exponent) for exponent in range(14)}, *make_numeric_data(), cv=2
    )
    ax = nash_stacking.plot_roc(result)
    assert len({(line.get_color(), line.get_linestyle()) for line in ax.lines[:14]}) == 14
    plt.close(ax.figure)


def test_plot_stack_rejects_nash_classifier():
    with pytest.raises(ValueError, match="use plot_weights"):
        nash_stacking.plot_stack(make_nash_classifier().fit(*make_numeric_data()))


@pytest.mark.parametrize("make_estimator", [make_nash_classifier, make_multilevel_classifier])
def test_html_repr_is_compact_and_escaped(make_estimator):
    X, y = make_messy_data()
    X = X.rename(columns={"a": "<script>a"})
    model = make_estimator(threshold=0.3, pos_label="<b>ill").fit(X, "<b>" + y)
    result = compare({"<i>stack": model}, X, "<b>" + y, cv=2)
    for html in (model._repr_mimebundle_()["text/html"], result._repr_html_()):
        assert "&lt;b&gt;ill" in html
        assert "<table" in html
        assert "0.3" in html
        assert len(html) < 10_000
        assert not any(tag in html for tag in ("<script", "<b>", "<i>"))
    assert (
        "sk-" in make_estimator()._repr_mimebundle_()["text/html"]
    )  # An unfitted estimator uses scikit-learn's HTML repr.
