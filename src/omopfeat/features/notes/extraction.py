"""One pass over the text of some notes, for all the kinds of feature that are wanted."""

from collections import defaultdict
from collections.abc import Collection, Iterator

import pandas as pd
import pyarrow as pa

from omopfeat.features.notes import vocabulary
from omopfeat.features.notes.plan import NotePlan, require_extras
from omopfeat.features.notes.reading import read_texts
from omopfeat.features.notes.recorded import recorded_mentions
from omopfeat.features.notes.tally import Tally
from omopfeat.findings import Finding
from omopfeat.study.notes import CONCEPT_KINDS, ENTITY_KINDS, TERM_KINDS
from omopfeat.text import terms
from omopfeat.text.batches import map_batches
from omopfeat.text.mentions import find_mentions, span_levels

RAW_KIND = {
    **dict.fromkeys(CONCEPT_KINDS, "concept"),
    **{kind: kind for kind in TERM_KINDS},
    **dict.fromkeys(ENTITY_KINDS, "entity"),
}
"""What each kind of feature is made from."""


def tally_notes(plan: NotePlan, notes: pd.DataFrame, kinds: Collection[str]) -> dict[str, Tally]:
    """A tally of distinct listed notes for each raw kind that `kinds` need.

    A concept has `concept_id` and `level`, an entity `term`, `type` and `level`, and others `term`.
    """
    require_extras(plan.study, kinds)
    raw = {RAW_KIND[kind] for kind in kinds}
    parts = defaultdict(list)
    if plan.study.notes.source == "note_nlp" and "concept" in raw:
        raw.remove("concept")
        parts["concept"] = [
            Tally.of(found[~found["concept_id"].isin(plan.hidden)], count)
            for found, count in recorded_mentions(plan.cdm, notes)
        ]
        if plan.learned.training is not None and not any(p.X.nnz for p in parts["concept"]):
            message = (
                "note_nlp has no concept for any of these notes, so it gives no features. Check "
                "its note_nlp_concept_id, or remove notes.source to read the text."
            )
            plan.cdm.note(Finding("warning", "data", message))
    if raw:
        for texts in read_texts(plan.cdm, notes, "Finding features in notes"):
            for name, found in _occurrences(plan, texts, raw):
                parts[name].append(Tally.of(found, len(texts)))
    return {name: Tally.stacked(parts.pop(name)) for name in list(parts)}


def _occurrences(
    plan: NotePlan, texts: list[str], raw: Collection[str]
) -> Iterator[tuple[str, pd.DataFrame]]:
    language = plan.language
    is_untagged = "entity" in raw and plan.tagger is None
    if plan.hidden or is_untagged or "concept" in raw:
        mentions = find_mentions(texts, plan.index).to_pandas()
        is_hidden = mentions["concept_id"].isin(plan.hidden)
        if set(raw) != {"concept"}:
            texts = _blanked(texts, mentions[is_hidden])
        mentions = mentions[~is_hidden]
    if "concept" in raw:
        yield "concept", mentions[["note", "concept_id", "level"]]
    if "unigram" in raw:
        yield "unigram", terms.lemma_unigrams(texts, language).to_pandas()
    if "bigram" in raw:
        yield "bigram", terms.lemma_bigrams(texts, language).to_pandas()
    if "pos" in raw:
        yield "pos", terms.lemma_pos(texts, plan.study.notes.spacy_model).to_pandas()
    if "entity" in raw:
        found = _as_entities(plan, texts, mentions) if is_untagged else _tagged(plan, texts)
        yield "entity", _lemmatised(plan, found)


def _blanked(texts: list[str], spans: pd.DataFrame) -> list[str]:
    """The texts with spaces in place of some spans, so that every offset still holds."""
    texts = list(texts)
    for note, own in spans.groupby("note"):
        text, pieces, at = texts[note], [], 0
        for start, end in zip(own["start"], own["end"], strict=True):
            pieces += [text[at:start], " " * (end - start)]
            at = end
        texts[note] = "".join([*pieces, text[at:]])
    return texts


def _tagged(plan: NotePlan, texts: list[str]) -> pd.DataFrame:
    tagger, language = plan.tagger, plan.language
    assert tagger is not None

    def tag(batch: pa.Array) -> pa.Table:
        found = tagger.tag(batch, language)
        note, start, end = (found[name].to_numpy() for name in ("note", "start", "end"))
        return found.append_column("level", span_levels(batch, note, start, end, language))

    return map_batches(tag, texts, workers=1).to_pandas()


def _as_entities(plan: NotePlan, texts: list[str], mentions: pd.DataFrame) -> pd.DataFrame:
    """Without a tagger, the entities are the concepts as written, and their types the classes."""
    classes = vocabulary.describe(plan.cdm, mentions["concept_id"].unique())["concept_class_id"]
    spans = mentions[["note", "start", "end"]].itertuples(index=False)
    return mentions.assign(
        type=mentions["concept_id"].map(classes).astype("str").fillna("Concept"),
        text=[texts[note][start:end] for note, start, end in spans],
    )


def _lemmatised(plan: NotePlan, entities: pd.DataFrame) -> pd.DataFrame:
    if types := plan.study.notes.entity_types:
        entities = entities[entities["type"].isin(types)]
    written = entities["text"].unique().tolist()
    lemmas = dict(zip(written, terms.lemma_phrases(written, plan.language), strict=True))
    found = entities.assign(term=entities["text"].map(lemmas))
    found = found.astype(dict.fromkeys(["term", "type", "level"], "str"))
    return found.loc[found["term"] != "", ["note", "term", "type", "level"]]
