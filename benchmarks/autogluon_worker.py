"""AutoGluon subprocess: fits on train.csv in the directory `argv[1]`, then predicts test.csv and records timings."""

import importlib
import json
import sys
import timeit
from pathlib import Path

import pandas as pd
from autogluon.tabular import TabularPredictor

# Import the backends first, so that the timings exclude import time.
for module_name in ("lightgbm", "catboost", "xgboost", "torch"):
    importlib.import_module(module_name)

work_directory = Path(sys.argv[1])
preset = sys.argv[2]
batch_size = int(sys.argv[3])
is_regression = sys.argv[4] == "regression"
train_data = pd.read_csv(work_directory / "train.csv")
test_data = pd.read_csv(work_directory / "test.csv")
fit_params = {"presets": preset, "time_limit": 60, "num_cpus": 1}
if preset == "best_quality":
    fit_params |= {"dynamic_stacking": False, "ag_args_ensemble": {"fold_fitting_strategy": "sequential_local"}}
task_params = {"problem_type": "regression", "eval_metric": "rmse"} if is_regression else {"eval_metric": "log_loss"}
predictor = TabularPredictor("target", **task_params, path=str(work_directory / "model"), verbosity=0)
timings = {"fit_seconds": timeit.timeit(lambda: predictor.fit(train_data, **fit_params), number=1)}
predictor.persist()  # Otherwise each prediction reads the models from disk.
predict = predictor.predict if is_regression else predictor.predict_proba
predictions = predict(test_data) if is_regression else predict(test_data).sort_index(axis=1)
if batch_size:
    batch = test_data.sample(batch_size, replace=True, random_state=0).reset_index(drop=True)
    timings["one_row_seconds"] = min(timeit.repeat(lambda: predict(test_data[:1]), number=1, repeat=10))
    timings["batch_seconds"] = timeit.timeit(lambda: predict(batch), number=1)
(work_directory / "result.json").write_text(json.dumps([predictions.to_numpy().tolist(), timings]))
