"""The concepts that the vocabulary relates to some seeds."""

from collections.abc import Iterable, Sequence

from omopfeat.cdm import hierarchies, vocabulary
from omopfeat.cdm.codings import CodeList, IcdReader
from omopfeat.cdm.hierarchies import given_concepts
from omopfeat.cdm.reader import Cdm
from omopfeat.errors import InputError
from omopfeat.study import Study
from omopfeat.study.codes import Codes, Concept, Icd
from omopfeat.study.section import suggest


def related_concepts(cdm: Cdm, study: Study) -> frozenset[int] | None:
    """The concepts that the study's `features.ontology` keeps, or None if it has no filter."""
    if (settings := study.features.ontology) is None:
        return None
    if settings.descendants or settings.siblings:
        hierarchies.require(cdm, "ancestor", "features.ontology, for descendants and siblings,")

    codes = study.codes[settings.seeds]
    seeds, family = seed_concepts(cdm, codes, settings.descendants)
    if not seeds:
        raise InputError(
            f"features.ontology: the vocabulary has no concept of the code set {settings.seeds!r}. "
            "Look them up with `omopfeat concepts`."
        )
    others = _follow(cdm, family, settings.relationships)
    if settings.siblings:
        found = cdm.fetch("features/siblings.sql", given_concepts(seeds))
        others |= set(found["concept_id"].to_pylist()) - seeds
    if settings.descendants:
        others |= _below(cdm, others)
    _, unwanted = seed_concepts(cdm, codes.without, descendants=True)
    return frozenset((family | others) - unwanted)


def seed_concepts(cdm: Cdm, codes: Codes, descendants: bool) -> tuple[set[int], set[int]]:
    """The listed concepts and those that they map to; then the same with their descendants."""
    categories = {code.prefix[:3] for code in (*codes.icd9, *codes.icd10)}
    listed = CodeList(cdm, codes, IcdReader(vocabulary.icd_concepts(cdm, categories), Icd()))
    coded = {*listed.source_concepts, *(concept.concept_id for concept in listed.mapped_icd())}
    # Some vocabularies keep a class in concept_ancestor alone, so any of its descendants will do.
    named = codes.concepts if listed.known_concepts else ()
    seeds = _with_standard(cdm, coded | {concept.id for concept in named})
    if not descendants:
        return seeds, seeds
    roots = _with_standard(cdm, coded | {concept.id for concept in named if concept.descendants})
    return seeds, seeds | _below(cdm, roots)


def _with_standard(cdm: Cdm, concepts: set[int]) -> set[int]:
    return concepts.union(*_relatives(cdm, concepts, ["Maps to"]).values()) - {0}


def _below(cdm: Cdm, concepts: Iterable[int]) -> set[int]:
    return vocabulary.expand(cdm, [Concept(id=concept) for concept in sorted(concepts) if concept])


def _follow(cdm: Cdm, concepts: set[int], relationships: Sequence[str]) -> set[int]:
    found = _relatives(cdm, concepts, relationships) if relationships else {}
    for name in relationships:
        if name not in found:
            hint = suggest(name, sorted(_relatives(cdm, concepts, ())))
            raise InputError(f"features.ontology: no seed has the relationship {name!r}. {hint}")
    return set().union(*found.values())


def _relatives(cdm: Cdm, concepts: set[int], relationships: Sequence[str]) -> dict[str, set[int]]:
    """Where each of the relationships leads, or each of all if none is named."""
    given, found = given_concepts(concepts), dict[str, set[int]]()
    for row in cdm.fetch("features/relatives.sql", given, relationships=relationships).to_pylist():
        found.setdefault(row["relationship_id"], set()).add(row["concept_id"])
    return found
