"""What the training rows say about single features: the top predictors, and suspected leaks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from omopfeat.evaluation.splits import Outcome, Positions
from omopfeat.evaluation.univariate import column_aurocs, people_with
from omopfeat.features.matrix import COLUMN_TYPES, IDENTITY, FeatureMatrix
from omopfeat.findings import Finding
from omopfeat.models.training import Trained

TOP = 50
SEPARATING_AUROC = 0.9
_MOST_NAMED = 10


@dataclass(frozen=True, eq=False)
class Predictors:
    """One window's features that a model takes, indexed by their position in its matrix."""

    features: pd.DataFrame

    @classmethod
    def describe(
        cls, matrix: FeatureMatrix, outcome: Outcome, rows: Positions, models: Sequence[Trained]
    ) -> "Predictors":
        kept = np.unique(np.concatenate([model.kept for model in models]))
        X, y = matrix.X[rows][:, kept], outcome.y[rows]
        people = matrix.rows["person_id"].to_numpy()[rows]
        features = matrix.columns.iloc[kept][list(COLUMN_TYPES)].set_axis(kept)
        return cls(
            features.assign(
                auroc=column_aurocs(X, y),
                cases_with=people_with(X[y], people[y]),
                controls_with=people_with(X[~y], people[~y]),
            )
        )

    def top(self, trained: Trained) -> pd.DataFrame:
        """The features that matter most to a model. Its importances add up to 1 over all."""
        order = np.argsort(-trained.importance, kind="stable")[:TOP]
        order = order[trained.importance[order] > 0]
        top = self.features.loc[trained.kept[order]].reset_index(drop=True)
        signs = np.sign(top["auroc"] - 0.5) if trained.signs is None else trained.signs[order]
        top = top.assign(
            rank=np.arange(1, len(top) + 1),
            importance=trained.importance[order] / trained.importance.sum(),
            direction=signs.astype(np.int64),
        )
        return top[
            ["rank", *COLUMN_TYPES, "importance", "direction", "cases_with", "controls_with"]
        ]


def separating(windows: Mapping[str, Predictors]) -> list[Finding]:
    """Name each feature that nearly separates the classes alone, in either direction."""
    every = pd.concat([each.features.assign(window=name) for name, each in windows.items()])
    every["auroc"] = np.maximum(every["auroc"], 1 - every["auroc"])
    strong = every[every["auroc"] >= SEPARATING_AUROC]
    strong = strong.sort_values("auroc", ascending=False, kind="stable")
    features = [rows for _, rows in strong.groupby(IDENTITY, dropna=False, sort=False)]
    messages = [
        f'"{rows["name"].iloc[0]}" ({rows["domain"].iloc[0]} {rows["key"].iloc[0]}) nearly '
        f"separates cases from non-cases on its own, with an AUROC of up to "
        f"{rows['auroc'].iloc[0]:.2f} (windows: {', '.join(rows['window'])}). If it restates the "
        "label or follows from it, list its code set under exclude in [features]."
        for rows in features[:_MOST_NAMED]
    ]
    if len(features) > _MOST_NAMED:
        messages.append(f"{len(features) - _MOST_NAMED:,} more features nearly separate them too.")
    return [Finding("warning", "leakage", message) for message in messages]
