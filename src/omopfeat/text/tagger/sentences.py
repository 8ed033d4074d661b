"""Annotated sentences as the tagger reads them, and how well it finds their entities."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from omopfeat.text.scanning import scan
from omopfeat.text.tagger.iob import Entity, Sentence

LONGEST = 200  # tokens; a longer sentence is read in parts


def retokenise(
    sentences: Sequence[Sentence],
) -> tuple[list[str], list[list[int]], list[list[Entity]]]:
    """Cut the tokens as notes are cut, or the tagger would learn forms that it never meets.

    Returns the distinct forms, each sentence as positions in them, and each one's entities.
    """
    given = [token for sentence in sentences for token in sentence.tokens]
    parts = scan(given)
    edges, form = parts.note.searchsorted(np.arange(len(given) + 1)).tolist(), parts.form.tolist()
    rows, entities, first = [], [], 0
    for tokens, found in sentences:
        at = edges[first : first + len(tokens) + 1]
        rows.append(form[at[0] : at[-1]])
        moved = (Entity(at[start] - at[0], at[end] - at[0], name) for start, end, name in found)
        entities.append([entity for entity in moved if entity.start < entity.end])
        first += len(tokens)
    return parts.forms.to_pylist(), rows, entities


def in_parts(row: list[int], entities: list[Entity]) -> Iterator[tuple[list[int], list[Entity]]]:
    """Cut a sentence into parts of about LONGEST tokens, never inside an entity."""
    start, inside = 0, []
    upcoming = entities[::-1]
    while start < len(row):
        end = start + LONGEST
        while upcoming and upcoming[-1].start < end:
            entity = upcoming.pop()
            inside.append(Entity(entity.start - start, entity.end - start, entity.type))
            end = max(end, entity.end)
        yield row[start:end], inside
        start, inside = end, []


def measure(annotated: Sequence[Sequence[Entity]], found: Sequence[Sequence[Entity]]) -> pa.Table:
    """Precision, recall and F1 over all types and then for each. Only an exact match is right."""
    counts: Counter[tuple[str | None, str]] = Counter()
    for truth, guess in zip(annotated, found, strict=True):
        sides = {"annotated": truth, "found": guess, "right": set(truth) & set(guess)}
        for side, entities in sides.items():
            counts.update((name, side) for entity in entities for name in (None, entity.type))
    rows = []
    for name in [None, *sorted({name for name, _ in counts if name})]:
        true, guessed, right = (counts[name, side] for side in ("annotated", "found", "right"))
        rows.append(
            {
                "type": name,
                "annotated": true,
                "found": guessed,
                "precision": right / guessed if guessed else None,
                "recall": right / true if true else None,
                "f1": 2 * right / (true + guessed) if true + guessed else None,
            }
        )
    return pa.Table.from_pylist(rows)
