"""Mentions as NOTE_NLP records them: reading a site's own, and writing ours."""

import re
from collections.abc import Iterator

import pandas as pd

from omopfeat.cdm.notes import given_notes
from omopfeat.cdm.reader import Cdm
from omopfeat.errors import InputError
from omopfeat.features.notes import vocabulary
from omopfeat.text.language import CONTEXTS

NOTES_AT_ONCE = 20_000
TERM_COLUMNS = ["term_exists", "term_temporal", "term_modifiers"]

_YES = {"y", "yes", "t", "true", "1"}
_NO = {"n", "no", "f", "false", "0"}
_PAST = {"past", "history", "historical", "history of", "before"}
_DOUBT = {"hypothetical", "conditional", "possible", "probable", "uncertain", "low", "very low"}
_NEGATIVE = {"negated", "negative", "absent", "-1"}
_PATIENT = {"patient", "pt", "self", "", "null", "none"}
_FLAGS = {
    **dict.fromkeys(("negation", "negated", "negative", "absent"), "negated"),
    **dict.fromkeys(("history", "historical", "history of", "historyof"), "history"),
    **dict.fromkeys(("hypothetical", "conditional", "possible", "rule out"), "hypothetical"),
    **dict.fromkeys(("uncertain", "uncertainty"), "hypothetical"),
    **dict.fromkeys(("family", "family history"), "family"),
}
"""Modifiers that name a context when they are true, or stand alone."""


def recorded_mentions(cdm: Cdm, notes: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, int]]:
    """For each batch of distinct notes: `note`, `concept_id` and `level`, and the batch's size."""
    cdm.require("note_nlp", 'notes.source = "note_nlp"')
    for start in range(0, len(notes), NOTES_AT_ONCE):
        own = notes.iloc[start : start + NOTES_AT_ONCE]
        found = cdm.fetch("notes/recorded.sql", given_notes(own)).to_pandas()
        sections = vocabulary.describe(cdm, found["section_concept_id"].unique())["name"]
        about_family = sections.index[sections.str.contains("family", case=False, na=False)]
        found["in_family"] = found["section_concept_id"].isin(about_family)
        ways = found[[*TERM_COLUMNS, "in_family"]].drop_duplicates()
        levels = [level_of(*way) for way in ways.itertuples(index=False)]
        found = found.merge(ways.assign(level=pd.array(levels, "str")))
        found["note"] = pd.Index(own["note_id"]).get_indexer(found["note_id"])
        yield found[["note", "concept_id", "level"]], len(own)


def level_of(exists: str, temporal: str, modifiers: str, in_family: bool = False) -> str | None:
    """The contexts of a row, as docs/notes.md lists the ways of writing them."""
    exists = _plain(exists)
    if exists not in {*_YES, *_NO, ""}:
        raise InputError(
            f"note_nlp has {exists[:20]!r} in term_exists, which is neither true nor false. Use "
            "Y or N, T or F, 1 or 0, or null."
        )
    pairs = [re.split("[=:]", part, maxsplit=1) for part in re.split("[;,|\n]", modifiers)]
    found = {_context(*map(_plain, pair)) for pair in pairs}
    found |= {_context("temporal", _plain(temporal)), "family" if in_family else None}
    # The flag is also false for a relative's or a doubtful condition, and then it says no more.
    if exists in _NO and not found & {"hypothetical", "family"}:
        found.add("negated")
    return " ".join(context for context in CONTEXTS if context in found) or None


def term_columns(level: str | None, section: str | None) -> tuple[str, str, str]:
    """The values of `TERM_COLUMNS` for one of our mentions, from which `level_of` gives it back."""
    held = (level or "").split()
    modifiers = {
        "negation": str("negated" in held).lower(),
        "conditional": str("hypothetical" in held).lower(),
        "subject": "family" if "family" in held else "patient",
        "section": section,
    }
    return (
        "N" if set(held) - {"history"} else "Y",
        "past" if "history" in held else "present",
        ";".join(f"{key}={value}" for key, value in modifiers.items() if value),
    )


def _context(key: str, value: str = "true") -> str | None:
    if key in ("subject", "experiencer"):
        return None if value in _PATIENT else "family"
    if key in ("section", "section name"):
        return "family" if "family" in value else None
    if key in ("temporal", "temporality", "status") and value in _PAST:
        return "history"
    if key in ("polarity", "certainty", "assertion", "negation") and value in _NEGATIVE:
        return "negated"
    if key in ("temporal", "temporality", "certainty", "assertion") and value in _DOUBT:
        return "hypothetical"
    if key == "uncertain" and "low" in value:
        return "hypothetical"
    return _FLAGS.get(key.removeprefix("is ")) if value in _YES else None


def _plain(text: str) -> str:
    return " ".join(text.strip(" {}[]\"'").replace("_", " ").casefold().split())
