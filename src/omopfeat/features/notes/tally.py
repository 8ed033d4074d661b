"""How often each note has each item, such as a concept in a context or a word."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse


@dataclass(frozen=True)
class Tally:
    """Notes by items. The columns of `items` say what an item is; its rows are distinct."""

    X: sparse.csr_matrix
    items: pd.DataFrame

    @classmethod
    def of(cls, found: pd.DataFrame, notes: int) -> Self:
        """Count occurrences, which have `note` (a position) and the columns of an item."""
        column, items = _number(found.drop(columns="note"))
        return cls(ones(found["note"], column, (notes, len(items))), items)

    @classmethod
    def stacked(cls, parts: Sequence[Self]) -> Self:
        """The notes of one part after another's."""
        place, items = _number(pd.concat([part.items for part in parts], ignore_index=True))
        places = np.split(place, np.cumsum([len(part.items) for part in parts])[:-1])
        blocks = [
            sparse.csr_matrix((X.data, own[X.indices], X.indptr), (X.shape[0], len(items)))
            for X, own in zip((part.X for part in parts), places, strict=True)
        ]
        return cls(sparse.vstack(blocks, format="csr"), items)

    def to(self, new: pd.DataFrame) -> Self:
        """Count each item for the rows of `new` that have its position as their index.

        So an item can be dropped, merged with others, or counted for several.
        """
        column, items = _number(new)
        return type(self)(self.X @ ones(new.index, column, (len(self.items), len(items))), items)

    def where(self, keep: Any) -> Self:
        at = np.flatnonzero(keep)
        return type(self)(self.X[:, at], self.items.iloc[at].reset_index(drop=True))

    def people(self, owners: sparse.csr_matrix) -> NDArray[Any]:
        """How many have each item, of the people in a matrix of people by notes."""
        return np.bincount((owners @ self.X).indices, minlength=len(self.items))


def ones(rows: Any, columns: Any, shape: tuple[int, int]) -> sparse.csr_matrix:
    """A matrix with the number of times that each cell is listed."""
    cells = (np.asarray(rows, np.int64), np.asarray(columns, np.int64))
    return sparse.csr_matrix((np.ones(len(cells[0]), np.float32), cells), shape)


def _number(rows: pd.DataFrame) -> tuple[NDArray[np.int32], pd.DataFrame]:
    """Each row's place among the distinct rows, and those in order."""
    place = rows.groupby(list(rows), dropna=False).ngroup().to_numpy(np.int32)
    example = np.empty(place.max(initial=-1) + 1, np.int64)
    example[place] = np.arange(len(place))
    return place, rows.iloc[example].reset_index(drop=True)
