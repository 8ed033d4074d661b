"""The codes behind a grid's columns: their order, their scaling and their odds ratios."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from omopfeat.errors import InputError
from omopfeat.evaluation.splits import Flags, Floats, Positions
from omopfeat.evaluation.univariate import crude_odds
from omopfeat.models.inputs import demographic, in_grid
from omopfeat.models.learners.cnn.step import OUTSIDE, POOL, Layout
from omopfeat.study.cnn import CNNSettings

MAX_BINS = 10_000
OFTEN = 3  # days with a code, from which it counts towards an odds ratio
_ORDER = ["group", "domain", "key", "level"]


@dataclass(frozen=True, eq=False)
class Codes:
    """A grid's codes, sorted within their groups, and the code of each column or `OUTSIDE`."""

    table: pd.DataFrame  # group, domain, key, level, name
    of_column: Positions

    @classmethod
    def of(cls, columns: pd.DataFrame) -> "Codes":
        grid = in_grid(columns)
        if not grid.any() or not {"group", "bin"} <= set(columns):
            raise InputError(
                "The CNN needs a code-by-week grid, and these features have none. Give it columns "
                'of kind "grid", each with its group and bin.'
            )
        codes = columns[grid].groupby(_ORDER, dropna=False)
        of_column = np.full(len(columns), OUTSIDE)
        of_column[grid] = codes.ngroup()
        return cls(codes["name"].first().reset_index(), of_column)

    def totals(self, X: sparse.csr_matrix) -> sparse.csr_matrix:
        """Each row's sum over time for each code."""
        cells = np.flatnonzero(self.of_column != OUTSIDE)
        ones = np.ones(len(cells), dtype=np.float32)
        shape = (X.shape[1], len(self.table))
        return X @ sparse.csr_matrix((ones, (cells, self.of_column[cells])), shape=shape)


def lay_out(columns: pd.DataFrame, X: sparse.csr_matrix, settings: CNNSettings) -> Layout:
    """Place the columns in the grid, and learn their scaling from the rows of `X`."""
    codes, grid = Codes.of(columns), in_grid(columns)
    if not (grid | demographic(columns)).all():
        raise InputError("The CNN takes the grid, age and sex. Leave out the other columns.")
    bins = columns["bin"].astype("float64").where(grid, 0).to_numpy()
    if not ((bins >= 0) & (bins < MAX_BINS)).all():
        raise InputError(f"A grid's bins go from 0 to {MAX_BINS - 1:,}. Use a shorter window.")

    # Each group starts a new pool, so empty slots fill up the last pool of the one before.
    group, _ = pd.factorize(codes.table["group"], use_na_sentinel=False)
    sizes = np.bincount(group)
    padding = -sizes % POOL
    slot = np.arange(len(group)) + (padding.cumsum() - padding)[group]

    by_cell = settings.scaling == "cell"
    size = _cell_sizes(X) if by_cell else _code_sizes(codes.totals(abs(X)))[codes.of_column]
    extras = X[:, np.flatnonzero(~grid)].toarray().astype(np.float64)
    size[~grid] = extras.std(axis=0)
    return Layout(
        slot=np.where(grid, slot[codes.of_column], OUTSIDE).astype(np.int32),
        bin=bins.astype(np.int32),
        scale=np.divide(1, size, out=np.zeros(len(size)), where=size > 1e-9),
        centres=extras.mean(axis=0),
        group=np.repeat(np.arange(len(sizes), dtype=np.int32), (sizes + padding) // POOL),
        damping=settings.damping,
    )


def _cell_sizes(X: sparse.csr_matrix) -> Floats:
    """The paper's divisor: the most that anyone has of that code in that bin."""
    largest = np.zeros(X.shape[1], dtype=X.dtype)
    np.maximum.at(largest, X.indices, np.abs(X.data))
    return largest.astype(np.float64)


def _code_sizes(totals: sparse.csr_matrix) -> Floats:
    """The geometric mean total of those who have each code, or 0 if nobody has."""
    holders = np.bincount(totals.indices, minlength=totals.shape[1])
    logs = np.bincount(totals.indices, np.log(totals.data), totals.shape[1])
    return np.asarray(np.exp(logs / holders.clip(1)) * (holders > 0))


def odds_ratios(
    X: sparse.csr_matrix,
    columns: pd.DataFrame,
    y: Flags,
    people: NDArray[np.int64] | None = None,
    min_count: int = OFTEN,
) -> pd.DataFrame:
    """Each code's crude odds ratio, with Woolf's 95% interval.

    A person has a code if one of their rows holds it `min_count` times or more. Where a cell of
    the two-by-two table is empty, the ratio is null.
    """
    codes, y = Codes.of(columns), np.asarray(y, dtype=bool)
    people = np.arange(len(y)) if people is None else people
    return codes.table.join(crude_odds(codes.totals(X) >= min_count, y, people))
