"""The site's concepts as notes name them."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from omopfeat.cdm.codesets import ResolvedCodes
from omopfeat.cdm.concepts import FIRST_LOCAL_CONCEPT
from omopfeat.cdm.hierarchies import given_concepts
from omopfeat.cdm.ontology import seed_concepts
from omopfeat.cdm.reader import Cdm
from omopfeat.errors import InputError
from omopfeat.progress import step
from omopfeat.study import Study
from omopfeat.study.notes import CLINICAL_DOMAINS
from omopfeat.study.section import suggest
from omopfeat.text.concepts import MAX_NAME_BYTES, ConceptIndex
from omopfeat.text.language import Language

PAGE_CONCEPTS = 200_000


def concept_index(
    cdm: Cdm, language: Language, domains: Sequence[str], hidden: Collection[int] = ()
) -> ConceptIndex:
    """Index the names a page at a time. A `hidden` concept takes every name that it shares, or its
    mentions would come back as another's."""
    cdm.require("concept", "finding concepts in notes")
    if unusual := set(domains) - set(CLINICAL_DOMAINS):
        known = sorted(cdm.fetch("notes/domains.sql")["domain_id"].to_pylist())
        for name in sorted(unusual - set(known)):
            raise InputError(f"No concept has the domain {name!r}. {suggest(name, known)}")
    values = {"domains": list(domains), "first_local": FIRST_LOCAL_CONCEPT}
    pages = cdm.fetch("notes/name_pages.sql", None, page_size=PAGE_CONCEPTS, **values).to_pylist()

    def names() -> Iterator[pa.Table]:
        for page in pages:
            found = cdm.fetch("notes/names.sql", None, longest=MAX_NAME_BYTES, **page, **values)
            is_hidden = np.isin(found["concept_id"], np.fromiter(hidden, np.int64))
            rank = pa.array(np.where(is_hidden, 0, found["rank"]))
            yield found.drop_columns("rank").append_column("rank", rank)
            advance()

    with step("Indexing the vocabulary's names", len(pages)) as advance:
        index = ConceptIndex.build(names(), language)
    if not len(index):
        raise InputError(
            f"The vocabulary has no standard or local concept of the domains {', '.join(domains)} "
            "with a name to look for in notes. Check --vocab-schema, or load a vocabulary."
        )
    return index


def hidden_concepts(cdm: Cdm, study: Study, codes: Mapping[str, ResolvedCodes]) -> set[int]:
    """The concepts of the study's excluded code sets: those that they name or map to, with all
    below them, and those that their records carry."""
    hidden: set[int] = set()
    for name in study.excluded_codes:
        _, named = seed_concepts(cdm, study.codes[name], descendants=True)
        _, excepted = seed_concepts(cdm, study.codes[name].without, descendants=True)
        hidden |= named - excepted | {coding.concept_id for coding in codes[name].routes}
    return hidden - {0}


def describe(cdm: Cdm, concept_ids: Iterable[int]) -> pd.DataFrame:
    """`name`, `domain_id` and `concept_class_id`, indexed by those concepts that are known."""
    rows = cdm.fetch("notes/classes.sql", given_concepts(set(concept_ids))).to_pandas()
    return rows.set_index("concept_id").astype("str")
