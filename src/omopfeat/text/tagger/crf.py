"""The conditional random field that turns each token's scores into well-formed entities.

Label 0 is outside any entity. Each type then has four: begin, inside, end and single.
"""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from omopfeat.text.tagger.iob import Entity

_BEGIN, _INSIDE, _END, _SINGLE = range(4)
_NEVER = -1e4


def to_labels(entities: Sequence[Entity], length: int, types: Sequence[str]) -> NDArray[np.int64]:
    labels = np.zeros(length, dtype=np.int64)
    for start, end, name in entities:
        first = 1 + 4 * types.index(name)
        labels[start:end] = first + _INSIDE
        labels[start] = first + _BEGIN
        labels[end - 1] = first + (_END if end - start > 1 else _SINGLE)
    return labels


def to_entities(labels: NDArray[np.int64], types: Sequence[str]) -> tuple[Entity, ...]:
    entities, start = [], 0
    for position in np.flatnonzero(labels).tolist():
        kind, role = divmod(int(labels[position]) - 1, 4)
        if role in (_BEGIN, _SINGLE):
            start = position
        if role in (_END, _SINGLE):
            entities.append(Entity(start, position + 1, types[kind]))
    return tuple(entities)


class CRF(nn.Module):
    """Every row must end in padding. Padding is always outside, which closes the last entity."""

    def __init__(self, types: int) -> None:
        super().__init__()
        labels = torch.arange(1 + 4 * types)
        kind, role = (labels - 1) // 4, (labels - 1) % 4  # outside behaves as a single
        is_open, goes_on = role <= _INSIDE, (role == _INSIDE) | (role == _END)
        allowed = torch.where(is_open[:, None], goes_on & (kind[:, None] == kind), ~goes_on)
        self.rules, self.padding = _NEVER * ~allowed, _NEVER * (labels > 0)
        self.transitions = nn.Parameter(torch.zeros(allowed.shape))

    def loss(self, scores: Tensor, real: Tensor, labels: Tensor) -> Tensor:
        """The negative log-likelihood of the labels, summed over the rows."""
        scores, moves = scores.where(real[..., None], self.padding), self.transitions + self.rules
        first, *rest = scores.unbind(1)
        paths = moves[0] + first
        for token in rest:
            paths = (paths[:, :, None] + moves).logsumexp(1) + token
        pairs = len(moves) * functional.pad(labels[:, :-1], (1, 0)) + labels
        taken = moves.flatten().gather(0, pairs.flatten())
        return paths.logsumexp(1).sum() - scores.gather(2, labels[..., None]).sum() - taken.sum()

    def decode(self, scores: Tensor, real: Tensor) -> Tensor:
        """Each row's most likely labels, by Viterbi's algorithm."""
        scores, moves = scores.where(real[..., None], self.padding), self.transitions + self.rules
        first, *rest = scores.unbind(1)
        best, sources = moves[0] + first, []
        for token in rest:
            best, source = (best[:, :, None] + moves).max(1)
            best = best + token
            sources.append(source)
        path = [best.argmax(1, keepdim=True)]
        for source in reversed(sources):
            path.append(source.gather(1, path[-1]))
        return torch.cat(path[::-1], dim=1)
