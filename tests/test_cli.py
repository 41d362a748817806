import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import make_messy_data, make_repeated_visits
from sklearn.metrics import roc_auc_score

from nash_stacking import cli, load_dataset
from nash_stacking.cli import main
from nash_stacking.cli.inputs import choose_n_jobs
from nash_stacking.cli.parser import make_parser


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    X, y = make_messy_data(60)
    table = X.rename(columns={"a": "<script>a"}).assign(y=y.map({"ill": "=ill()", "well": "<b>well"}))
    table.insert(0, "id", [f"@{index:03}" for index in range(60, 0, -1)])
    table.to_csv(tmp_path / "train.csv", index=False)
    table.iloc[:5, -2::-1].to_csv(tmp_path / "new.csv", index=False, sep=";", decimal=",")
    table.drop(columns="b").to_csv(tmp_path / "short.csv", index=False)
    (tmp_path / "link.csv").symlink_to(tmp_path / "new.csv")
    (tmp_path / "old.nash").write_bytes(b"PK")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_evaluate_prints_summary_and_writes_escaped_report(working_directory, capsys):
    assert (
        main(["evaluate", "train.csv", "--target", "y", "--folds", "2", "--model", "both", "--report", "r.html"]) == 0
    )
    output, html = capsys.readouterr(), (working_directory / "r.html").read_text(encoding="utf-8")
    assert all(substring in output.out for substring in ("multilevel", "nash: plain average", "weights"))
    assert "<script" not in html
    assert "<b>" not in html
    assert "&lt;script&gt;a" in html
    assert "http" not in html
    assert html.count("<img") == 5
    assert "scikit-learn" in html
    assert "identifier" in html


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_bars_require_tty(is_terminal, working_directory, capsys, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: is_terminal)
    assert main(["evaluate", "train.csv", "--target", "y", "--folds", "2"]) == 0
    assert main(["predict", "train.csv", "new.csv", "--target", "y", "--model", "multilevel", "--output", "o.csv"]) == 0
    output = capsys.readouterr().err
    assert [text in output for text in ("comparing:", "fitting:", "swarm:", "\r")] == [is_terminal] * 4


def test_by_and_date_accept_column_numbers(tmp_path, capsys):
    X, y = load_dataset("pima")
    path = tmp_path / "pima.csv"
    X.assign(y=y)[:200].to_csv(path, index=False)
    assert main(["evaluate", str(path), "--folds", "2", "--by", "2", "8", "plas", "--date", "1"]) == 0
    report, subgroups = capsys.readouterr().out.split("in subgroups")
    assert "in 'preg'" in report
    assert [line.split()[0] for line in subgroups.splitlines() if line.startswith(tuple(X))] == ["plas", "age"]


def test_main_with_arguments_does_not_freeze_gc(tmp_path):
    script = (
        "import gc; from nash_stacking.cli import main; main(['evaluate', 'none.csv']); print(gc.get_freeze_count())"
    )
    baseline = "import gc; print(gc.get_freeze_count())"
    freeze_counts = [subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path) for code in (script, baseline)]
    assert freeze_counts[0] == freeze_counts[1]


def test_predict_preserves_row_order_and_escapes_formulas(working_directory):
    assert main(["predict", "train.csv", "new.csv", "--target", "y", "--output", "out.csv"]) == 0
    table = pd.read_csv(working_directory / "out.csv")
    assert table["id"].tolist() == ["'@060", "'@059", "'@058", "'@057", "'@056"]
    assert (table["prediction"] == "'=ill()").tolist() == (table["probability_=ill()"] > 0.5).tolist()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("evaluate nowhere.csv", "must be an existing file or a data set name"),
        ("evaluate train.csv --target z", "The columns are"),
        ("evaluate train.csv --target c --positive 1", "applies only to classification"),
        ("evaluate pima --folds 1", "at least 2"),
        ("evaluate pima --metric luck", "metric must be one of"),
        ("evaluate train.csv --report train.csv", "suffix must match the output format"),
        ("predict train.csv new.csv --output risks.xlsx", "Expected .csv or .tsv, got .xlsx"),
        ("evaluate train.csv --target y --kind text=colour", "'identifier', 'empty'), got 'colour'"),
        ("evaluate train.csv --target y --kind text=number", "'text' cannot be a number"),
        ("evaluate train.csv --encoding klingon", "encoding"),
        ("predict train.csv new.csv --output link.csv", "also an input"),
        ("predict train.csv new.csv --output no/out.csv", "Cannot write"),
        ("predict train.csv short.csv --output out.csv", "no column 'b'"),
        ("fit train.csv --output risk.csv", "Expected .nash, got .csv"),
        (
            "fit train.csv --output risk.nash --positive dead",
            "(pos_label) must be one of ['=ill()', '<b>well'], got 'dead'",
        ),
        ("fit pima --output risk.nash --threshold 20", "in [0, 1]"),
        ("fit pima --output risk.nash --threshold youden", "g_mean"),
        ("fit pima --output risk.nash --min-sensitivity 0.8", "requires --threshold sensitivity"),
        ("predict old.nash new.csv --output out.csv", "truncated"),
        ("predict none.nash new.csv --output out.csv", "No such file"),
        ("predict old.nash new.csv --output out.csv --effort normal", "--effort applies only to fitting"),
        ("predict new.csv old.nash --output out.csv", "The model comes first"),
        ("predict train.csv new.csv --output old.nash", "suffix must match the output format"),
        ("evaluate old.nash", "is a model"),
        ("evaluate pima --by sex", "must specify a column by name or number, got 'sex'"),
        ("evaluate pima --predictions out.xlsx", "Expected .csv or .tsv, got .xlsx"),
        ("evaluate train.csv --predictions train.csv", "also an input"),
        ("validate train.csv new.csv", "MODEL must be a model file"),
    ],
)
def test_invalid_command_prints_one_error_line_and_modifies_no_files(command, message, working_directory, capsys):
    original_contents = {path: path.read_bytes() for path in working_directory.iterdir()}
    assert main(command.split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert original_contents == {path: path.read_bytes() for path in working_directory.iterdir()}


def test_help_does_not_import_numpy():
    code = "import sys, nash_stacking.cli as cli; cli.parser.make_parser().format_help(); print('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"


@pytest.mark.parametrize("is_saved", [False, True])
def test_predict_reuses_training_parse_options(is_saved, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    days = pd.date_range("2024-01-01", periods=120)
    table = pd.DataFrame({"seen": days.strftime("%d/%m/%Y"), "weight": "70 kg", "grade": [1, 2, 3, 0] * 30})
    table.assign(y=(days > "2024-02-29").astype(int)).to_csv("train.csv", index=False)
    (tmp_path / "new.csv").write_text("seen,weight,grade\n01/04/2024,70 kg,0\n04/01/2024,154 lb,7\n")
    options = "--missing 0.5 --kind grade=category"
    commands = [f"fit train.csv {options} --output risk", "predict risk new.csv --output out.tsv"]
    for command in commands if is_saved else [f"predict train.csv new.csv {options} --output out.tsv"]:
        assert main(command.split()) == 0
    predictions = pd.read_csv("out.tsv", sep="\t")
    assert predictions["prediction"].tolist() == [1, 0]
    assert predictions["notes"].fillna("").tolist() == ["", "weight is unknown (154 lb); grade is unknown (7)"]
    assert capsys.readouterr().err.count("'grade' is unknown") == 1


@pytest.mark.parametrize(
    ("flags", "row_count", "expected_n_jobs"),
    [([], 500, 1), ([], 50_000, -1), (["--jobs", "1"], 50_000, 1), (["--jobs", "3"], 50, 3)],
)
def test_n_jobs_depends_on_table_size_and_jobs_flag(flags, row_count, expected_n_jobs):
    options = make_parser().parse_args(["evaluate", "file.csv", *flags])
    assert choose_n_jobs(options, (row_count, 10), fit_count=5) == expected_n_jobs


def test_predictions_are_independent_of_n_jobs(tmp_path):
    X, y = load_dataset("ckd")
    X.assign(y=y).to_csv(tmp_path / "train.csv", index=False)
    for n_jobs in "12":
        train_path = str(tmp_path / "train.csv")
        assert (
            cli.main(["predict", train_path, train_path, "--jobs", n_jobs, "--output", str(tmp_path / f"{n_jobs}.csv")])
            == 0
        )
    assert (tmp_path / "1.csv").read_text() == (tmp_path / "2.csv").read_text()


def test_saved_model_predictions_match_refit(working_directory):
    threshold_flags = ["--threshold", "sensitivity", "--min-sensitivity", "0.95", "--positive", "<b>well"]
    assert main(["fit", "train.csv", "--output", "with.nash", *threshold_flags]) == 0
    assert main(["fit", "train.csv", "--output", "without.nash"]) == 0
    arguments_by_name = {
        "fresh": ["train.csv", *threshold_flags],
        "with": ["with.nash"],
        "without": ["without.nash", *threshold_flags],
    }
    for name, (source, *flags) in arguments_by_name.items():
        assert main(["predict", source, "train.csv", "--reasons", "3", "--output", f"{name}.csv", *flags]) == 0
    assert len({(working_directory / f"{name}.csv").read_text() for name in arguments_by_name}) == 1
    table = pd.read_csv("with.csv")
    assert ((table["prediction"] == "<b>well") & (table["probability_<b>well"] < 0.5)).any()
    assert table["reason_1"].str.contains("the odds of <b>well").all()
    assert "reason_3" in table
    assert main(["predict", "with.nash", "new.csv", "--output", "out.csv", "--positive", "=ill()"]) == 1


def test_evaluate_applies_threshold(capsys):
    sensitivities = []
    for threshold in ("0.1", "0.9"):
        assert main(["evaluate", "statlog_heart", "--folds", "2", "--threshold", threshold]) == 0
        table = capsys.readouterr().out.split("\n\n")[2].splitlines()[1:]
        row = next(line.split() for line in table if line.startswith("nash "))
        sensitivities.append(float(row[1 + table[0].split().index("sensitivity")]))
    assert sensitivities[0] > 0.9
    assert sensitivities[1] < 0.6


def test_evaluate_fit_validate_end_to_end(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, seed in {"first": 0, "second": 1}.items():
        X, y, patient_ids = make_repeated_visits(60, 3, seed)
        table = pd.DataFrame(X, columns=list("abc")).assign(died=np.where(y, "Yes", "no"), year=2000 + patient_ids // 6)
        table = table.assign(
            patient_id=[f"={seed}-{patient_id}" for patient_id in patient_ids], site=np.where(patient_ids % 2, "A", "B")
        )
        table.loc[[0, 7], "died"] = None
        table.to_csv(f"{name}.csv", index=False, sep=";", decimal=",")
    flags = "--target died --drop site year"
    assert (
        main(f"evaluate first.csv {flags} --folds 3 --by SITE --date year --report a.html --predictions a.csv".split())
        == 0
    )
    assert main(f"fit first.csv {flags} --output risk.nash".split()) == 0
    assert (
        main("validate risk.nash second.csv --by site --threshold 0.2 --report b.html --predictions b.csv".split()) == 0
    )
    output = capsys.readouterr().out
    assert "up to 2006 in 'year'" in output
    assert "178 new rows in 60 groups" in output
    assert "threshold of 20%" in output
    for stem, source in {"a": "first.csv", "b": "second.csv"}.items():
        predictions = pd.read_csv(f"{stem}.csv")
        source_rows = pd.read_csv(source, sep=";").iloc[predictions["line"] - 2]
        assert predictions["patient_id"].tolist() == ("'" + source_rows["patient_id"]).tolist()
        assert predictions["outcome"].tolist() == source_rows["died"].tolist()
        assert len(predictions) == 178
        html = (tmp_path / f"{stem}.html").read_text(encoding="utf-8")
        assert f"{roc_auc_score(predictions['outcome'] == 'Yes', predictions['probability_Yes']):.3f}" in html
        assert "rows read</th><td><span>180<" in html
        assert 'id="subgroups"' in html
    assert main("validate risk.nash first.csv".split()) == 1
    assert "fitted on 178 of these 178 rows" in capsys.readouterr().err
