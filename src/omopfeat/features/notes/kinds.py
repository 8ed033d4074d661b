"""From what was found in notes to each kind of feature."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

import pandas as pd
from scipy import sparse

from omopfeat.features.matrix import COLUMN_TYPES
from omopfeat.features.notes import vocabulary
from omopfeat.features.notes.extraction import RAW_KIND
from omopfeat.features.notes.plan import NotePlan, needed_by
from omopfeat.features.notes.tally import Tally
from omopfeat.study.notes import ENTITY_KINDS, LEVEL_KINDS, NOTE_DOMAIN
from omopfeat.text.hierarchy import apply_hierarchy, fit_hierarchy
from omopfeat.text.spelling import apply_spelling, fit_spelling

_SAID = {
    "unigram": "word",
    "bigram": "pair of words",
    "pos": "word",
    "entity": "entity",
    "typed_entity": "entity",
    "negated_entity": "entity",
    **dict.fromkeys(LEVEL_KINDS, "entities with these words"),
}


def kind_of(key: str) -> str:
    """A plain concept's key is its id, and any other starts with its kind and a colon."""
    return key.partition(":")[0] if ":" in key else "concept"


@dataclass(frozen=True)
class Maker:
    """Makes tallies whose items are the columns of a `FeatureMatrix`."""

    plan: NotePlan
    training: sparse.csr_matrix
    """Training people by notes."""
    related: frozenset[int] | None
    """The concepts that the ontology filter keeps."""
    wanted: Collection[str] | None
    """In scoring, the keys of the model's features. They stand for all that training chose: which
    concepts are related, which terms are common enough, and the nodes of the hierarchy."""

    def features(self, raw: Mapping[str, Tally], kinds: Collection[str]) -> Iterator[Tally]:
        raw = dict(raw)
        if "entity" in raw and self.plan.study.notes.spelling:
            raw["entity"] = self._respelled(raw["entity"])
        for kind in kinds:
            found = self._in_contexts(raw[RAW_KIND[kind]], kind)
            if RAW_KIND[kind] == "concept":
                yield self._concepts(found, kind)
            else:
                yield self._words(self._terms(found, kind), kind)

    def _in_contexts(self, found: Tally, kind: str) -> Tally:
        if "level" not in found.items:
            return found
        levels = [set(level.split()) for level in found.items["level"].fillna("")]
        needed = {"negated"} if kind == "negated_entity" else set()
        refused = set(self.plan.study.notes.without) - needed
        return found.where([needed <= level and not level & refused for level in levels])

    def _concepts(self, found: Tally, kind: str) -> Tally:
        if kind == "concept" and self.related is not None and self.wanted is None:
            found = found.where(found.items["concept_id"].isin(self.related))
        ids = found.items["concept_id"]
        known = vocabulary.describe(self.plan.cdm, ids.unique()).reindex(ids).set_axis(ids.index)
        if kind == "concept_class":
            classes = known["domain_id"] + "/" + known["concept_class_id"]
            found = found.to(found.items[["level"]].assign(term=classes)[classes.notna()])
            terms = found.items["term"]
            return _described(found, kind, f"{kind}:" + terms, terms + " (class in notes)")
        key = ids.astype("str")
        name = known["name"].fillna(key) + " (in notes)"
        return _described(found, kind, key if kind == "concept" else f"{kind}:" + key, name)

    def _terms(self, found: Tally, kind: str) -> Tally:
        items = found.items
        if kind == "typed_entity":
            return found.to(items[["level"]].assign(term=items["term"] + "/" + items["type"]))
        if kind in LEVEL_KINDS:
            nodes = self._nodes(found, kind)
            above = apply_hierarchy(nodes, items["term"], [LEVEL_KINDS[kind]])
            linked = items[["level"]].assign(term=pd.Series(above, dtype=object)).explode("term")
            return found.to(linked.dropna(subset="term").astype("str"))
        return found.to(items[["term", "level"]]) if kind in ENTITY_KINDS else found

    def _words(self, found: Tally, kind: str) -> Tally:
        if self.wanted is None:
            found = found.where(found.people(self.training) >= self.plan.study.notes.min_people)
        else:
            found = found.where((f"{kind}:" + found.items["term"]).isin(self.wanted))
        terms = found.items["term"]
        return _described(
            found, kind, f"{kind}:" + terms, '"' + terms + f'" ({_SAID[kind]} in notes)'
        )

    def _nodes(self, entities: Tally, kind: str) -> list[str]:
        if self.wanted is None:
            return fit_hierarchy(self._people_by_term(entities))
        return [key.partition(":")[2] for key in self.wanted if kind_of(key) == kind]

    def _respelled(self, entities: Tally) -> Tally:
        study = self.plan.study
        length = study.notes.spelling_min_length

        def fit() -> pd.DataFrame:
            # Rare spellings link the groups, and then leave: they may be someone's name. Training
            # goes on without them too, so that it reads a note just as scoring will.
            people = self._people_by_term(entities)
            groups = fit_spelling(people, length).items()
            common = [group for group in groups if people[group[0]] >= study.min_cell_count]
            return pd.DataFrame(common, columns=["term", "form"], dtype="str")

        types = {"term": "str", "form": "str"}
        table = self.plan.learned.table("note_spelling", types, fit, needed_by(ENTITY_KINDS))
        groups = dict(table.dropna().itertuples(index=False))
        forms = apply_spelling(groups, entities.items["term"], length)
        return entities.to(entities.items.assign(term=pd.array(forms, "str")))

    def _people_by_term(self, entities: Tally) -> dict[str, int]:
        """The number of training people with each term that any of them has."""
        terms = entities.to(entities.items[["term"]])
        counts = zip(terms.items["term"], terms.people(self.training).tolist(), strict=True)
        return {term: people for term, people in counts if people}


def _described(found: Tally, kind: str, key: pd.Series, name: pd.Series) -> Tally:
    columns = found.items.reindex(columns=["concept_id", "level"]).astype({"level": "str"})
    name = name.astype("str") + (": " + columns["level"]).fillna("")
    columns = columns.assign(domain=NOTE_DOMAIN, key=key, name=name)
    return Tally(found.X, columns[list(COLUMN_TYPES)].astype(COLUMN_TYPES).assign(kind=kind))
