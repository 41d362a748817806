"""Compute summary ratios from the benchmark results, and plot log loss against fit time."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import bootstrap, gmean

MODEL_LABELS = {
    "nash": "Nash stack (ours)",
    "nash_high": "Nash stack, high effort (ours)",
    "multilevel": "three-level stack (ours)",
    "medium_quality": "AutoGluon medium",
    "best_quality": "AutoGluon best, 60 s",
    "sklearn_stacking": "scikit-learn stacking",
    "sklearn_voting": "scikit-learn voting",
    "mlxtend": "mlxtend stacking",
}
OUTLIER_DATASET = "tissues"  # Its near-zero losses give extreme ratios that dominate a mean.


def load_test_scores(results_directory: Path) -> pd.DataFrame:
    """Load the results of all comparisons, and the stored best_quality results, whose fit time is a fixed 60 s."""
    scores = pd.read_csv(results_directory / "quality.csv")
    best_quality_scores = pd.read_csv(results_directory / "autogluon.csv").query("preset == 'best_quality'")
    best_quality_scores = best_quality_scores.rename(columns={"preset": "contender"}).merge(
        scores[["kind", "table"]].drop_duplicates()
    )
    return pd.concat([scores, best_quality_scores.assign(match="stored")], ignore_index=True)


def compute_paired_ratios(
    scores: pd.DataFrame, numerator: str, denominator: str, metric: str = "log_loss"
) -> pd.DataFrame:
    """Return both models' per-dataset means of `metric` on their common folds, and `numerator / denominator`."""
    # Timings are paired only within one comparison. Log loss is deterministic across runs.
    keys = ["kind", "table", "fold"] + ([] if metric == "log_loss" else ["match"])
    paired_scores = scores.pivot_table(metric, keys, "contender").reindex(columns=[numerator, denominator]).dropna()
    by_dataset = paired_scores.groupby(["kind", "table"])
    means = by_dataset.mean()
    return means.assign(ratio=means[numerator] / means[denominator], folds=by_dataset.size())


def format_geometric_mean(ratios: pd.Series, digits: int = 2) -> str:
    """Format the geometric mean of `ratios` with a 95% bootstrap confidence interval over datasets."""
    ci_low, ci_high = bootstrap([ratios], gmean, method="percentile", random_state=0).confidence_interval
    return f"{gmean(ratios):.{digits}f} ({ci_low:.{digits}f} to {ci_high:.{digits}f})"


def compare_classifiers(scores: pd.DataFrame, model_name: str, baseline_name: str) -> dict[str, str]:
    """Summarise the model's log loss ratio to the baseline, and its fit speedup if both ran in one comparison."""
    paired_losses = compute_paired_ratios(scores, model_name, baseline_name)
    ratios_without_outlier = paired_losses["ratio"].drop(OUTLIER_DATASET, level="table", errors="ignore")
    speedup = compute_paired_ratios(scores, baseline_name, model_name, "fit_seconds")["ratio"]
    return {
        "log loss, median": f"{paired_losses['ratio'].median():.3f}",
        "geometric mean": format_geometric_mean(paired_losses["ratio"]),
        f"without {OUTLIER_DATASET}": f"{gmean(ratios_without_outlier):.2f}",
        "lower on": f"{(paired_losses['ratio'] < 1).sum()} of {len(paired_losses)}",
        "folds": str(paired_losses["folds"].sum()),
        "speed": f"{gmean(speedup):.1f}×" if len(speedup) else "",
    }


def load_regression_means(results_directory: Path) -> pd.DataFrame:
    """Load each test dataset's means over folds, with one column per metric and model."""
    return (
        pd.read_csv(results_directory / "regression.csv").groupby(["table", "contender"], sort=False).mean().unstack()
    )


def compare_regressors(means: pd.DataFrame, model_name: str, baseline_name: str) -> dict[str, str]:
    """Summarise the model's RMSE ratio to the baseline, and its fit speedup."""
    rmse_ratios = means["rmse", model_name] / means["rmse", baseline_name]
    speedup = means["fit_seconds", baseline_name] / means["fit_seconds", model_name]
    return {
        "RMSE, median": f"{rmse_ratios.median():.3f}",
        "geometric mean": format_geometric_mean(rmse_ratios, digits=3),
        "lower on": f"{(rmse_ratios < 1).sum()} of {len(rmse_ratios)}",
        "speed": f"{gmean(speedup):.2g}×",
        "least speed": f"{speedup.min():.2g}×",
    }


def _compute_relative_time(scores: pd.DataFrame, name: str) -> float:
    if name == "best_quality":  # Ratio of its time limit to the Nash stack's fit time.
        scores = scores.assign(match="any")
    return compute_paired_ratios(scores, name, "nash", "fit_seconds")["ratio"].median()


def plot_loss_against_time(scores: pd.DataFrame) -> Figure:
    """Plot each model's median log loss and fit time relative to the Nash stack, on datasets of kind "clean"."""
    scores = scores[scores["kind"] == "clean"]
    figure = Figure(figsize=(5.2, 4.6), layout="constrained")
    ax = figure.subplots()
    for (name, label), marker in zip(MODEL_LABELS.items(), "o*sDDvPX"):
        loss_ratio = 1 if name == "nash" else compute_paired_ratios(scores, name, "nash")["ratio"].median()
        time_ratio = 1 if name == "nash" else _compute_relative_time(scores, name)
        ax.scatter(time_ratio, loss_ratio, s=70, marker=marker, label=label)
    ax.set(
        xscale="log", xlabel="time to fit, relative to the Nash stack", ylabel="log loss, relative to the Nash stack"
    )
    ax.xaxis.set_major_formatter("{x:g}×")
    ax.set_title("The median clean table: lower left is better")
    figure.legend(loc="outside lower center", ncols=2, frameon=False, columnspacing=0.5, handletextpad=0.2)
    return figure


if __name__ == "__main__":
    script_directory = Path(__file__).parent
    plot_loss_against_time(load_test_scores(script_directory / "results")).savefig(
        script_directory.parent / "nbs" / "quality_against_time.png", dpi=110
    )
