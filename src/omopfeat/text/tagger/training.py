"""Training the network on annotated sentences."""

import copy
import math
import random
from collections import Counter
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from omopfeat.extras import one_torch_thread
from omopfeat.progress import log, step
from omopfeat.text.tagger.crf import to_labels
from omopfeat.text.tagger.embeddings import Embeddings
from omopfeat.text.tagger.iob import Entity, Sentence
from omopfeat.text.tagger.network import Forms, Network, padded
from omopfeat.text.tagger.sentences import in_parts, measure, retokenise

_BATCH, _RATE = 32, 0.004
_EPOCHS, _FEWEST_STEPS = 10, 600
_SWAPPED = 0.3  # the share of mentions that another of their type stands in for
_FEWEST_SENTENCES = 5  # that have a run of letters, for its weights to be trained
_Example = tuple[list[int], list[Entity]]


@one_torch_thread()
def train(
    sentences: Sequence[Sentence],
    types: Sequence[str],
    embeddings: Embeddings,
    development: Sequence[Sentence],
    epochs: int | None,
    seed: int,
) -> NDArray[np.float32]:
    """The weights of the best epoch on `development`, or of the last if that is empty."""
    distinct, rows, entities = retokenise([*sentences, *development])
    cut = len(sentences)
    examples = [part for n in range(cut) for part in in_parts(rows[n], entities[n])]
    mentions: dict[str, list[list[int]]] = {name: [] for name in types}
    for row, found in examples:
        for start, end, name in found:
            mentions[name].append(row[start:end])
    steps = math.ceil(len(examples) / _BATCH)
    epochs = epochs or max(_EPOCHS, _FEWEST_STEPS // steps)

    with torch.random.fork_rng([]), step("Training the tagger", epochs * steps) as advance:
        torch.default_generator.manual_seed(seed)
        chance = random.Random(seed)
        network = Network(types, embeddings.words, embeddings.vectors.shape[1])
        network.vectors.weight.data[1:] = torch.from_numpy(embeddings.vectors)
        forms, average = Forms(distinct, network.words), copy.deepcopy(network).eval()
        _freeze_rare_pieces(network, forms, examples)
        optimiser = torch.optim.Adam(network.parameters(), _RATE, fused=True)
        best = -1.0
        for epoch in range(epochs):
            varied = [_swap_mentions(example, mentions, chance) for example in examples]
            for taken, batch in enumerate(_batches(varied, chance), epoch * steps):
                tokens, real = padded(row for row, _ in batch)
                labels, _ = padded(to_labels(e, len(row), types).tolist() for row, e in batch)
                loss = network.crf.loss(network(forms, tokens, real), real, labels)
                optimiser.zero_grad()
                torch.autograd.backward(loss / _BATCH)
                nn.utils.clip_grad_norm_(network.parameters(), 5)
                optimiser.step()
                # The mean of recent weights does better than the last, and varies less.
                for mean, latest in zip(average.parameters(), network.parameters(), strict=True):
                    mean.data.lerp_(latest.data, max(0.01, 5 / (taken + 5)))
                advance()
            f1 = 0.0
            if development:
                f1 = measure(entities[cut:], average.find(forms, rows[cut:]))["f1"][0].as_py() or 0
                log.info("Epoch %d of %d: F1 %.3f on the development set", epoch + 1, epochs, f1)
            if f1 >= best:
                best, weights = f1, nn.utils.parameters_to_vector(average.parameters()).detach()
    return weights.numpy()


def _freeze_rare_pieces(network: Network, forms: Forms, examples: list[_Example]) -> None:
    """Otherwise the buckets that have left their seeded start would confirm a guessed name."""
    pieces = forms.pieces.tolist()
    distinct = {tuple(row) for row, _ in examples}
    seen = Counter(b for row in distinct for b in {b for form in row for b in pieces[form]})
    common = torch.tensor(
        [[seen[b] >= _FEWEST_SENTENCES] for b in range(len(network.pieces.weight))]
    )
    network.pieces.weight.register_hook(common.mul)  # type: ignore[no-untyped-call]


def _swap_mentions(
    example: _Example, mentions: dict[str, list[list[int]]], chance: random.Random
) -> _Example:
    """Put some mentions in new company, so that neither a name nor its context decides alone."""
    given, found = example
    row: list[int] = []
    entities, done = [], 0
    for start, end, name in found:
        row += given[done:start]
        mention = chance.choice(mentions[name]) if chance.random() < _SWAPPED else given[start:end]
        entities.append(Entity(len(row), len(row) + len(mention), name))
        row += mention
        done = end
    return row + given[done:], entities


def _batches(examples: list[_Example], chance: random.Random) -> list[list[_Example]]:
    """Sentences of about the same length go together, which leaves little padding."""
    ordered = sorted(examples, key=lambda example: len(example[0]) + 4 * chance.random())
    batches = [ordered[start : start + _BATCH] for start in range(0, len(ordered), _BATCH)]
    chance.shuffle(batches)
    return batches
