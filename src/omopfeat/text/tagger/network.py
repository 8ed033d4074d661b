"""The BiLSTM: from a batch of sentences to a score for each token and label."""

import re
import unicodedata
import zlib
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from omopfeat.text.scanning import LONGEST_NORMALISED
from omopfeat.text.tagger.crf import CRF, to_entities
from omopfeat.text.tagger.embeddings import word_of
from omopfeat.text.tagger.iob import Entity

# Saved taggers depend on these sizes, and on how `Forms` describes a token.
_HIDDEN, _SPELLING, _PIECE, _BYTE = 128, 96, 64, 24
_BUCKETS, _MOST_PIECES, _MOST_BYTES, _SHAPES = 2**14, 48, 18, 8
_DROPOUT, _WORD_DROPOUT, _PIECE_DROPOUT = 0.5, 0.3, 0.15
_TOKENS_AT_ONCE = 4096
_LARGEST = 1e3  # no trained weight comes near


class Forms:
    """All that the network knows of each distinct token, by its position in `forms`."""

    def __init__(self, forms: Sequence[str], words: dict[str, int]) -> None:
        forms = [unicodedata.normalize("NFKC", form[:LONGEST_NORMALISED]) for form in forms]
        self.word = torch.tensor([words.get(word_of(form), 0) for form in forms])
        self.bytes = torch.from_numpy(np.array([_bytes(form) for form in forms]))
        self.pieces = torch.from_numpy(np.array([_pieces(form) for form in forms]))
        self.shape = torch.from_numpy(np.array([_shape(form) for form in forms], np.float32))


def _bytes(form: str) -> list[int]:
    """Bytes need no alphabet, so any script works. A long token keeps both its ends."""
    data = re.sub(r"\d", "0", form).encode()
    if len(data) > _MOST_BYTES:
        data = data[:8] + data[8 - _MOST_BYTES :]
    return [1, *data, 2] + [0] * (_MOST_BYTES - len(data))


def _pieces(form: str) -> list[int]:
    """Runs of 3 to 5 letters, hashed into shared buckets so that none is stored."""
    word = f"<{word_of(form[:_MOST_PIECES])}>"
    runs = [word[i : i + n] for n in (3, 4, 5) for i in range(len(word) - n + 1)][:_MOST_PIECES]
    buckets = [1 + zlib.crc32(run.encode()) % (_BUCKETS - 1) for run in runs]
    return buckets + [0] * (_MOST_PIECES - len(buckets))


def _shape(form: str) -> list[bool]:
    return [
        form.isupper(),
        form.isupper() and len(form) > 1,
        form.istitle(),
        form.islower(),
        form[1:] != form[1:].lower(),
        form.isdigit(),
        any(map(str.isdigit, form)),
        not form.isalnum(),
    ]


def padded(rows: Iterable[Sequence[int]]) -> tuple[Tensor, Tensor]:
    """Rows as one array with at least one place of padding each, and which places are real."""
    rows = list(rows)
    lengths = np.array([len(row) for row in rows])
    real = np.arange(lengths.max() + 1) < lengths[:, None]
    values = np.zeros(real.shape, dtype=np.int64)
    values[real] = np.concatenate(rows)
    return torch.from_numpy(values), torch.from_numpy(real)


class Network(nn.Module):
    def __init__(self, types: Sequence[str], words: Sequence[str], vector_size: int) -> None:
        super().__init__()
        self.types, self.words = types, {word: n for n, word in enumerate(words, 1)}
        self.vectors = nn.Embedding(len(words) + 1, vector_size)
        self.pieces = nn.EmbeddingBag(_BUCKETS, _PIECE, mode="sum")
        self.bytes = nn.Embedding(256, _BYTE)
        self.spelling = nn.Conv1d(_BYTE, _SPELLING, 4)
        width = vector_size + _PIECE + _SPELLING + _SHAPES
        # Two one-way LSTMs: a two-way one would read the padding first, or need slow packing.
        self.forwards = nn.LSTM(width, _HIDDEN, batch_first=True)
        self.backwards = nn.LSTM(width, _HIDDEN, batch_first=True)
        self.output = nn.Linear(2 * _HIDDEN, 1 + 4 * len(types))
        self.crf = CRF(len(types))
        nn.init.normal_(self.vectors.weight, std=0.1)
        nn.init.normal_(self.pieces.weight, std=0.1)

    def forward(self, forms: Forms, tokens: Tensor, real: Tensor) -> Tensor:
        inputs = self._drop(self._describe(forms, tokens))
        places, last = torch.arange(tokens.shape[1]), real.sum(1, keepdim=True) - 1
        mirror = torch.where(real, last - places, places)
        mirror += tokens.shape[1] * torch.arange(len(tokens))[:, None]

        def reverse(values: Tensor) -> Tensor:
            return functional.embedding(mirror, values.flatten(0, 1))

        states = [self.forwards(inputs)[0], reverse(self.backwards(reverse(inputs))[0])]
        scores: Tensor = self.output(self._drop(torch.cat(states, dim=2)))
        return scores

    def _describe(self, forms: Forms, tokens: Tensor) -> Tensor:
        distinct, position = torch.unique(tokens, return_inverse=True)
        letters = self.bytes(forms.bytes[distinct]).transpose(1, 2)
        spelling = self.spelling(letters).max(dim=2).values.relu() / 2
        buckets = forms.pieces[distinct]
        sizes = (buckets > 0).sum(1)
        pieces = self.pieces(buckets[buckets > 0], sizes.cumsum(0) - sizes) / sizes[:, None].sqrt()
        # Forgetting some tokens' words teaches it to read new ones by spelling and context.
        luck = torch.rand(tokens.shape) if self.training else torch.ones(tokens.shape)
        parts = [
            functional.embedding(position, torch.cat([forms.shape[distinct], spelling], dim=1)),
            self.vectors(forms.word[tokens] * (luck > _WORD_DROPOUT)),
            functional.embedding(position, pieces) * (luck > _PIECE_DROPOUT)[..., None],
        ]
        return torch.cat(parts, dim=2)

    def _drop(self, values: Tensor) -> Tensor:
        if not self.training:
            return values
        return values * ((torch.rand(values.shape) > _DROPOUT) / (1 - _DROPOUT))

    @torch.no_grad()
    def find(self, forms: Forms, sentences: Sequence[Sequence[int]]) -> list[tuple[Entity, ...]]:
        """The entities of each sentence, given as positions in `forms`."""
        found: list[tuple[Entity, ...]] = [()] * len(sentences)
        for batch in _by_length(sentences):
            tokens, real = padded(sentences[n] for n in batch)
            labels = self.crf.decode(self(forms, tokens, real), real).numpy()
            for n, row in zip(batch, labels, strict=True):
                found[n] = to_entities(row[: len(sentences[n])], self.types)
        return found


def _by_length(sentences: Sequence[Sequence[int]]) -> Iterator[list[int]]:
    order = sorted(range(len(sentences)), key=lambda n: len(sentences[n]))
    while order:
        size = max(1, _TOKENS_AT_ONCE // (len(sentences[order[-1]]) + 1))
        yield order[-size:]
        del order[-size:]


def restore(
    types: Sequence[str], words: Sequence[str], vector_size: int, weights: NDArray[np.float32]
) -> Network:
    """A network with these weights, which lie end to end in the order of its parameters."""
    with torch.random.fork_rng([]):
        network = Network(types, words, vector_size)
    if len(weights) != sum(parameter.numel() for parameter in network.parameters()):
        raise ValueError("its weights do not fit its words and types")
    if not (np.abs(weights) < _LARGEST).all():
        raise ValueError("a weight is too large or not a number")
    nn.utils.vector_to_parameters(torch.tensor(weights), network.parameters())
    return network.eval()
