"""Reference implementation of the stack paper's pipeline from library components, used as the speed baseline."""

from typing import Any, Self

import numpy as np
import pandas as pd
from imblearn.over_sampling import ADASYN, SMOTE
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_predict, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from nash_stacking.preprocessing.transformers import make_preprocessor
from nash_stacking.pso.swarm import particle_swarm
from nash_stacking.schema.columns import MAX_DISCRETE_VALUES

LOGISTIC_SEARCH = (LogisticRegression(), {"C": [0.001, 0.01]})
KNN_SEARCH = (KNeighborsClassifier(), {"n_neighbors": [5, 7, 11, 13]})
MLP_PARAM_GRID = {
    "activation": ["tanh", "relu"],
    "alpha": [0.0001, 0.001, 0.005, 0.05],
    "learning_rate": ["constant", "adaptive"],
}
LEVELS = [
    [
        LOGISTIC_SEARCH,
        KNN_SEARCH,
        (DecisionTreeClassifier(random_state=0), {"max_depth": [5, 6]}),
        (SVC(), {"C": [50, 100], "gamma": [0.001, 0.01]}),
        (MLPClassifier(random_state=0), MLP_PARAM_GRID),
    ],
    [LOGISTIC_SEARCH, KNN_SEARCH, (BaggingClassifier(random_state=0), {"n_estimators": [100, 500, 1000]})],
]


def cast_low_cardinality_columns(X: pd.DataFrame) -> pd.DataFrame:
    """Cast the low-cardinality columns of `X` to the category dtype, as `from_paper()` does."""
    return X.astype(dict.fromkeys(X.columns[X.nunique() <= MAX_DISCRETE_VALUES], "category"))


def ensure_predict_proba(model: Any) -> Any:
    return CalibratedClassifierCV(model, ensemble=False) if isinstance(model, SVC) else model


class ReferenceStack:
    def __init__(self, impossible_zeros: tuple[str, ...]) -> None:
        self.preprocessor = make_preprocessor(impossible_zeros)

    def fit(self, X: pd.DataFrame, y: pd.Series) -> Self:
        features = self.preprocessor.fit_transform(cast_low_cardinality_columns(X)).to_numpy()
        labels = y.to_numpy()
        try:
            features, labels = ADASYN(random_state=0).fit_resample(features, labels)
        except RuntimeError, ValueError:  # imblearn's ADASYN raises on separated or nearly balanced classes.
            features, labels = SMOTE(random_state=0).fit_resample(features, labels)
        folds = StratifiedKFold(10, shuffle=True, random_state=0)
        self.levels = []
        for level in LEVELS:
            searches = [GridSearchCV(*learner, scoring="roc_auc", cv=folds).fit(features, labels) for learner in level]
            models = [ensure_predict_proba(search.best_estimator_) for search in searches]
            oof_probabilities = [
                cross_val_predict(model, features, labels, cv=folds, method="predict_proba") for model in models
            ]
            self.levels.append([model.fit(features, labels) for model in models])
            features = np.column_stack([probabilities[:, 1] for probabilities in oof_probabilities])

        def compute_loss(params: np.ndarray) -> float:
            model = SVC(C=params[0], gamma=params[1])
            return -cross_val_score(model, features, labels, scoring="roc_auc", cv=folds).mean()

        best_params = particle_swarm(
            compute_loss, [(0.1, 10), (0.1, 10)], swarm_size=20, max_iter=100, random_state=0
        ).x
        self.final_estimator = ensure_predict_proba(SVC(C=best_params[0], gamma=best_params[1])).fit(features, labels)
        return self

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        features = self.preprocessor.transform(X).to_numpy()
        for level in self.levels:
            features = np.column_stack([model.predict_proba(features)[:, 1] for model in level])
        return self.final_estimator.predict_proba(features)
