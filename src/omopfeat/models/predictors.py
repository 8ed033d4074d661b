"""What the training rows say about single features: the top predictors, and suspected leaks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from omopfeat.evaluation.splits import Flags, Floats, Outcome, Positions
from omopfeat.evaluation.univariate import column_aurocs, crude_odds, people_with
from omopfeat.features.matrix import COLUMN_TYPES, IDENTITY, FeatureMatrix
from omopfeat.findings import Finding
from omopfeat.models.fitted import Trained
from omopfeat.models.inputs import in_grid
from omopfeat.models.learners.cnn.codes import OFTEN
from omopfeat.models.sample import Ranking

TOP = 50
SEPARATING_AUROC = 0.9
_MOST_NAMED = 10
OF_CODES = {
    "auroc_loss": "float64",
    "cases_often": "Int64",
    "controls_often": "Int64",
    "odds_ratio": "float64",
    "odds_ratio_low": "float64",
    "odds_ratio_high": "float64",
}
"""What only a CNN's rows say of their features."""


@dataclass(frozen=True, eq=False)
class Predictors:
    """One window's training rows. A code's bins in a time grid are summed into the first."""

    X: sparse.csc_matrix
    y: Flags
    people: NDArray[np.int64]
    columns: pd.DataFrame
    owner: Positions  # the column that stands for each column
    taken: Positions  # by any model

    @classmethod
    def describe(
        cls, matrix: FeatureMatrix, outcome: Outcome, rows: Positions, models: Sequence[Trained]
    ) -> "Predictors":
        X, owner = matrix.X[rows], np.arange(matrix.X.shape[1])
        grid = np.flatnonzero(in_grid(matrix.columns))
        if len(grid):
            cells = matrix.columns.iloc[grid].assign(position=grid)
            codes = cells.groupby(["domain", "key", "level"], dropna=False)
            owner[grid] = codes["position"].transform("first")
            X = sparse.csr_matrix((X.data, owner[X.indices], X.indptr), X.shape)
            X.sum_duplicates()
        taken = np.unique(owner[np.concatenate([model.kept for model in models])])
        people = matrix.rows["person_id"].to_numpy()[rows]
        return cls(X.tocsc(), outcome.y[rows], people, matrix.columns, owner, taken)

    def features(self, trained: Trained) -> Positions:
        """Those that a model reads."""
        return np.unique(self.owner[trained.used])

    def top(self, trained: Trained) -> pd.DataFrame:
        """The features that matter most to a model. Its importances add up to 1 over all."""
        features, first, feature = np.unique(
            self.owner[trained.used], return_index=True, return_inverse=True
        )
        shares = np.bincount(feature, trained.shares, len(features)).astype(np.float64)
        order = np.argsort(-shares, kind="stable")[:TOP]
        order = order[shares[order] > 0]
        signs = None if trained.signs is None else trained.signs[first[order]]
        top = self._table(features[order], shares[order], signs)
        if trained.model.method == "cnn":
            top[list(OF_CODES)] = self._codes(trained).loc[features[order]].set_axis(top.index)
        return top

    def by_odds(self, cnn: Trained) -> pd.DataFrame:
        """A CNN's codes whose odds ratios have the intervals farthest from 1, either way."""
        codes = self._codes(cnn).dropna(subset="odds_ratio")
        clearance = np.maximum(codes["odds_ratio_low"], 1 / codes["odds_ratio_high"])
        codes = codes.loc[clearance.sort_values(ascending=False, kind="stable").index[:TOP]]
        ratios = codes["odds_ratio"].to_numpy()
        top = self._table(codes.index.to_numpy(), ratios, np.sign(ratios - 1))
        top[list(OF_CODES)] = codes.set_axis(top.index)
        return top

    def _codes(self, cnn: Trained) -> pd.DataFrame:
        """The columns `OF_CODES` for each input, indexed by its position."""
        features, feature = np.unique(self.owner[cnn.used], return_inverse=True)
        codes = features[in_grid(self.columns)[features]]
        odds = crude_odds(self.X[:, codes].tocsr() >= OFTEN, self.y, self.people).set_axis(codes)
        losses = np.bincount(feature, cnn.importance, len(features))
        return pd.DataFrame({"auroc_loss": losses}, features).join(odds).astype(OF_CODES)

    def ranked(self, ranking: Ranking) -> pd.DataFrame:
        """The best features of a selection, each with its statistic."""
        return self._table(ranking.features[:TOP], ranking.statistic[:TOP], None)

    def common(self) -> pd.DataFrame:
        """The features that enough rows have to separate the classes, since zeros tie."""
        present = self.X[:, self.taken].tocsr() != 0
        zeros = [1 - present[rows].getnnz(axis=0) / rows.sum() for rows in (self.y, ~self.y)]
        return self._features(self.taken[zeros[0] * zeros[1] / 2 < 1.001 - SEPARATING_AUROC])

    def _features(self, positions: Positions) -> pd.DataFrame:
        X, y, people = self.X[:, positions].tocsr(), self.y, self.people
        return (
            self.columns.iloc[positions]
            .reset_index(drop=True)
            .assign(
                auroc=column_aurocs(X, y),
                cases_with=people_with(X[y], people[y]),
                controls_with=people_with(X[~y], people[~y]),
            )
        )

    def _table(self, features: Positions, importance: Floats, signs: Floats | None) -> pd.DataFrame:
        top = self._features(features)
        top = top.assign(
            rank=np.arange(1, len(top) + 1),
            importance=importance,
            direction=(np.sign(top["auroc"] - 0.5) if signs is None else signs).astype(np.int64),
        )
        shown = ["rank", *COLUMN_TYPES, "importance", "direction", "cases_with", "controls_with"]
        return top.reindex(columns=[*shown, *OF_CODES]).astype(OF_CODES)


def separating(windows: Mapping[str, Predictors]) -> list[Finding]:
    """Name each feature that nearly separates the classes alone, in either direction."""
    every = pd.concat([each.common().assign(window=name) for name, each in windows.items()])
    every["auroc"] = np.maximum(every["auroc"], 1 - every["auroc"])
    strong = every[every["auroc"] >= SEPARATING_AUROC]
    strong = strong.sort_values("auroc", ascending=False, kind="stable")
    features = [rows for _, rows in strong.groupby(IDENTITY, dropna=False, sort=False)]
    messages = [
        f'"{rows["name"].iloc[0]}" ({rows["domain"].iloc[0]} {rows["key"].iloc[0]}) nearly '
        f"separates cases from non-cases on its own, with an AUROC of up to "
        f"{rows['auroc'].iloc[0]:.2f} (windows: {', '.join(rows['window'].unique())}). If it "
        "restates the label or follows from it, list its code set under exclude in [features]."
        for rows in features[:_MOST_NAMED]
    ]
    if len(features) > _MOST_NAMED:
        messages.append(f"{len(features) - _MOST_NAMED:,} more features nearly separate them too.")
    return [Finding("warning", "leakage", message) for message in messages]
