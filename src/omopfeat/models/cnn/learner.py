"""The CNN's place in the pipeline."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from omopfeat.evaluation.splits import Flags, Floats
from omopfeat.evaluation.univariate import people_with
from omopfeat.models.cnn.codes import Codes
from omopfeat.models.cnn.estimator import CNN, require_torch
from omopfeat.models.cnn.step import OUTSIDE
from omopfeat.models.inputs import GridInputs, in_grid
from omopfeat.models.learner import Learner, Settings
from omopfeat.models.sample import Fit, Sample
from omopfeat.study.cnn import CNNSettings
from omopfeat.study.training import Training


class _CommonCodes(GridInputs):
    """The prevalence rule applies to a code over the whole window, and not to each of its bins."""

    def common(
        self,
        X: sparse.csr_matrix,
        people: NDArray[np.int64],
        columns: pd.DataFrame,
        min_prevalence: float,
    ) -> Flags:
        seen, grid = super().common(X, people, columns, min_prevalence), in_grid(columns)
        if grid.any():
            codes = Codes.of(columns)
            shares = people_with(codes.totals(X), people) / len(np.unique(people))
            seen[grid] &= shares[codes.of_column[grid]] >= min_prevalence
        return seen & seen[grid].any()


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
            return fit.importance
        losses = fit.estimator.auroc_losses(sample.X[rows], sample.y[rows])["auroc_loss"].to_numpy()
        codes = Codes.of(sample.columns)
        outside = codes.of_column == OUTSIDE
        row = np.where(outside, len(codes.table) + outside.cumsum() - 1, codes.of_column)
        return np.asarray((losses.clip(0) / np.bincount(row))[row])
