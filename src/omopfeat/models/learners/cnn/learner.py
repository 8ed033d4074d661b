"""The CNN's place in the pipeline."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from omopfeat.evaluation.splits import Flags, Floats, Positions
from omopfeat.features.matrix import FeatureMatrix
from omopfeat.models.inputs import Inputs, demographic, in_grid
from omopfeat.models.learner import Learner, Settings
from omopfeat.models.learners.cnn.codes import Codes
from omopfeat.models.learners.cnn.estimator import CNN, require_torch
from omopfeat.models.learners.cnn.step import OUTSIDE
from omopfeat.models.sample import Fit, Sample
from omopfeat.study.cnn import CNNSettings
from omopfeat.study.training import Training


class _CommonCodes(Inputs):
    """The grid, age and sex. Without a grid, nothing.

    A code is kept or dropped with all its bins: one code in one bin can be a single person's, and
    the model file lists its features.
    """

    has_variants = False

    def takes(self, columns: pd.DataFrame) -> Flags:
        grid = in_grid(columns)
        return (grid | demographic(columns)) if grid.any() else grid

    def common(
        self,
        X: sparse.csr_matrix,
        people: NDArray[np.int64],
        columns: pd.DataFrame,
        min_prevalence: float,
    ) -> Flags:
        kept, grid = super().common(X, people, columns, 0), in_grid(columns)
        if kept[grid].any():
            codes, bins = Codes.of(columns), columns["bin"][grid].to_numpy(int)
            common = super().common(codes.totals(X), people, codes.table, min_prevalence)
            kept[grid] = common[codes.of_column[grid]] & (bins <= bins[kept[grid]].max())
        return kept & kept[grid].any()

    def complete(
        self, matrix: FeatureMatrix, rows: Positions, min_prevalence: float
    ) -> FeatureMatrix:
        grid, people = in_grid(matrix.columns), matrix.rows["person_id"].to_numpy()[rows]
        if not grid.any():
            return matrix
        codes = Codes.of(matrix.columns)
        common = super().common(codes.totals(matrix.X)[rows], people, codes.table, min_prevalence)
        # Each common code's columns are replaced by a full set, where its first one stood.
        full = grid & common[codes.of_column]
        bins = matrix.columns["bin"].fillna(0).to_numpy(int)
        owner = np.arange(len(grid))
        _, first, code = np.unique(codes.of_column[full], return_index=True, return_inverse=True)
        owner[full] = owner[full][first][code]
        copies = np.where(full, (bins.max() + 1) * (owner == np.arange(len(grid))), 1)
        start, source = copies.cumsum() - copies, np.repeat(np.arange(len(grid)), copies)
        columns = matrix.columns.iloc[source].reset_index(drop=True)
        columns["bin"] = columns["bin"].mask(full[source], np.arange(len(source)) - start[source])
        X, place = matrix.X, (start[owner] + bins * full).astype(np.int32)
        X = sparse.csr_matrix((X.data, place[X.indices], X.indptr), (X.shape[0], len(source)))
        return FeatureMatrix(
            X if X.has_sorted_indices else X.sorted_indices(), matrix.rows, columns
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class _Fit(Fit):
    estimator: CNN


class CNNLearner(Learner):
    grid: ClassVar = {"penalty": [0.2, 0.6, 1.8]}
    inputs: ClassVar = _CommonCodes()

    def require(self, training: Training) -> None:
        require_torch(CNNSettings.model_validate(training.settings.get("cnn", {})).device)

    def in_folds(self, settings: Settings) -> Settings:
        # A fold has no importances to measure, so only early stopping needs rows held out.
        return settings if settings["early_stopping"] else settings | {"holdout": 0.0}

    def fit(self, sample: Sample, settings: Settings, seed: int) -> Fit:
        cnn = CNN(sample.columns, CNNSettings(**settings), seed)
        cnn.fit(sample.X, sample.y, sample.groups)
        return _Fit((cnn.step_,), np.zeros(len(sample.columns)), estimator=cnn)

    def importance(self, sample: Sample, fit: Fit) -> Floats:
        """The AUROC lost on the held-out training rows. A code's bins share its loss equally."""
        assert isinstance(fit, _Fit)
        rows = fit.estimator.held_out_
        if not len(rows):
            return np.full(len(sample.columns), np.nan)
        losses = fit.estimator.auroc_losses(sample.X[rows], sample.y[rows])["auroc_loss"].to_numpy()
        codes = Codes.of(sample.columns)
        outside = codes.of_column == OUTSIDE
        row = np.where(outside, len(codes.table) + outside.cumsum() - 1, codes.of_column)
        return np.asarray((losses / np.bincount(row))[row])
