"""Tests for the validation statistics, against statsmodels. Run by `make test-libraries`."""

import numpy as np
import pytest
import statsmodels.api as sm
from helpers import FixedLogisticModel, make_repeated_visits
from scipy.special import logit
from statsmodels.stats.proportion import proportion_confint

from nash_stacking import validate

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")


def run_validation(cluster_size):
    X, y, patient_ids = make_repeated_visits(400, cluster_size)
    result = validate(FixedLogisticModel(-1, [1.4, 0, 0]), X, y, groups=patient_ids)
    return result, y, result.out_of_fold()["probability_1"].to_numpy(), patient_ids


@pytest.mark.parametrize("cluster_size", [1, 4])
def test_calibration_matches_statsmodels_glm(cluster_size):
    result, y, y_proba, patient_ids = run_validation(cluster_size)
    models = {
        "slope": sm.GLM(y, sm.add_constant(logit(y_proba)), sm.families.Binomial()),
        "intercept": sm.GLM(y, np.ones(len(y)), sm.families.Binomial(), offset=logit(y_proba)),
    }
    for name, model in models.items():
        robust_fit = model.fit(cov_type="cluster", cov_kwds={"groups": patient_ids, "use_correction": False})
        value, low, high = result.calibration().loc[name]
        assert value == pytest.approx(robust_fit.params[-1], abs=1e-5)
        assert (high - low) / 2 / 1.96 == pytest.approx(max(robust_fit.bse[-1], model.fit().bse[-1]), rel=0.02)


def test_rates_have_exact_binomial_intervals():
    result, y, y_proba, _ = run_validation(1)
    for threshold, row in result.thresholds().iterrows():
        y_pred = y_proba >= threshold
        for name, mask in {"sensitivity": y == 1, "specificity": y == 0, "precision": y_pred, "npv": ~y_pred}.items():
            correct_count = (y_pred == y)[mask].sum()
            expected = [correct_count / mask.sum(), *proportion_confint(correct_count, mask.sum(), method="beta")]
            assert np.allclose(row[[name, f"{name}_low", f"{name}_high"]], expected)


def test_grouped_brier_score_uses_clustered_standard_error():
    result, y, y_proba, patient_ids = run_validation(4)
    ols = sm.OLS((y - y_proba) ** 2, np.ones(len(y))).fit(cov_type="cluster", cov_kwds={"groups": patient_ids})
    value, low, high = result.metrics().loc["brier"]
    assert value == pytest.approx(ols.params[0])
    assert (high - low) / 2 / 1.96 == pytest.approx(ols.bse[0], rel=0.1)


def test_baseline_difference_matches_paired_clustered_t_test():
    result, y, y_proba, patient_ids = run_validation(4)
    baseline_proba = result.out_of_fold("baseline: logistic regression")["probability_1"].to_numpy()
    ols = sm.OLS((y - y_proba) ** 2 - (y - baseline_proba) ** 2, np.ones(len(y)))
    ols = ols.fit(cov_type="cluster", cov_kwds={"groups": patient_ids}, use_t=True)
    comparison = result.baselines().loc["logistic regression", "brier"]
    assert np.allclose(
        comparison[["difference", "ci_low", "ci_high", "p_value"]], [*ols.params, *ols.conf_int()[0], *ols.pvalues]
    )
