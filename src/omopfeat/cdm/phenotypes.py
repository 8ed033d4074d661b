"""A condition to start with, and the other codes that would give it away."""

import re
from dataclasses import dataclass

import pandas as pd

from omopfeat.cdm import vocabulary
from omopfeat.cdm.concepts import FIRST_LOCAL_CONCEPT
from omopfeat.cdm.people import to_frame
from omopfeat.cdm.profile import Sample
from omopfeat.cdm.reader import Cdm
from omopfeat.cdm.search import search
from omopfeat.errors import InputError
from omopfeat.study.domains import DOMAINS

FAMILIAR = {
    "diabetes": (201826, "44054006"),
    "atrial fibrillation": (313217, "49436004"),
    "stroke": (381316, "230690007"),
    "hypertension": (320128, "59621000"),
    "gastrointestinal hemorrhage": (192671, "74474003"),
}
"""Standard concepts and SNOMED codes, by which these are known even without a vocabulary."""
ENOUGH_PEOPLE = (30, 6)
STEMMED_LENGTH = 8


@dataclass(frozen=True)
class Phenotype:
    name: str
    concept_id: int
    source: tuple[str, str] | None
    """A vocabulary and a code, for a condition without a concept that other sites would know."""
    giveaways: list[int]
    """The other recorded concepts, of any domain, whose names or source values mention it."""


def choose_phenotype(cdm: Cdm, sample: Sample, text: str | None) -> Phenotype:
    """The commonest condition that `text` names, or else a familiar one that is common enough."""
    text = None if text is None else " ".join(text.lower().split())
    conditions = _conditions(cdm, sample)
    if text is None:
        chosen = _most_suitable(conditions, sample)
        words = chosen["familiar"]
    else:
        chosen = _named(cdm, sample, conditions, text)
        words = text if re.search(r"[^\W\d]{3}", text) else None
    concept_id = int(chosen["concept_id"])
    name = re.sub(r" \((disorder|finding|situation)\)$", "", chosen["name"] or "")
    giveaways: set[int] = set()
    if words := words or name:
        # "diabetes" becomes "diabet", to find "diabetic" too.
        stems = [word[:-2] if len(word) >= STEMMED_LENGTH else word for word in words.split()]
        mentions = search(cdm, " ".join(stems), sample).query("people > 0")
        giveaways = set(mentions["concept_id"].tolist()) - {0, concept_id}
    source = None
    if concept_id == 0:
        source = ("local", chosen["source_value"])
    elif concept_id >= FIRST_LOCAL_CONCEPT and chosen["vocabulary_id"] == "SNOMED":
        source = ("SNOMED", chosen["concept_code"])
    name = name or words or chosen["source_value"] or f"concept {concept_id}"
    return Phenotype(name, concept_id, source, sorted(giveaways))


def _conditions(cdm: Cdm, sample: Sample) -> pd.DataFrame:
    """The recorded conditions, commonest first. What is unknown of one is None."""
    domain = DOMAINS["condition"]
    found = to_frame(cdm.fetch("search/conditions.sql", sample.given, domain=domain, sample=sample))
    if found.empty:
        raise InputError(
            f"No condition is recorded for {sample}, so there is no phenotype to start with. "
            "`omopfeat check` shows what can be read here."
        )
    found = found.astype({"concept_id": "int64", "people": "int64"})
    found = found.join(vocabulary.describe(cdm, sorted({*found["concept_id"]} - {0})), "concept_id")
    names = {key: name for name, keys in FAMILIAR.items() for key in keys}
    code = found["concept_code"].where(found["vocabulary_id"] == "SNOMED", found["source_value"])
    found["familiar"] = [
        names.get(concept_id) or names.get(value)
        for concept_id, value in zip(found["concept_id"], code, strict=True)
    ]
    order = ["people", "concept_id", "source_value"]
    found = found.sort_values(order, ascending=[False, True, True], ignore_index=True)
    return found.astype(object).where(found.notna(), None)


def _most_suitable(conditions: pd.DataFrame, sample: Sample) -> pd.Series:
    people = conditions["people"].astype("int64")
    smaller_class = people.clip(upper=sample.people - people)
    for enough in ENOUGH_PEOPLE:
        for name in FAMILIAR:
            found = conditions[(conditions["familiar"] == name) & (smaller_class >= enough)]
            if len(found):
                return found.iloc[0]
    return conditions.iloc[int(smaller_class.argmax())]


def _named(cdm: Cdm, sample: Sample, conditions: pd.DataFrame, text: str) -> pd.Series:
    if len(familiar := conditions[conditions["familiar"] == text]):
        return familiar.iloc[0]
    found = search(cdm, text, sample).query("domain == 'condition' and people > 0")
    # A whole code or id beats a longer code, and the start of a word beats its middle, as
    # "diabetes" does not mean prediabetes.
    code = found["source_value"].fillna(found["code"]).str.lower().str.replace(".", "")
    is_exact = (code == text.replace(".", "")) | (found["concept_id"].astype("str") == text)
    is_exact |= found["name"].str.lower() == text
    described = (found["name"].fillna("") + " " + found["source_value"].fillna("")).str.lower()
    at_word = described.str.contains(rf"(?:^|\W){re.escape(text.split()[0])}")
    for candidates in (
        found[is_exact],
        found[at_word | code.str.startswith(text.replace(".", ""))],
    ):
        if len(candidates):
            best = candidates.iloc[0].astype(object)
            return best.where(best.notna(), None).rename({"code": "concept_code"})
    unnamed = "" if cdm.find("concept") else " There is no table concept: check --vocab-schema."
    raise InputError(
        f"No condition among {sample} matches {text!r}.{unnamed} Find a name, a code or an id with "
        "`omopfeat concepts`, and give that as --phenotype."
    )
