"""`keywords`: from a phenotype's name or seed concepts to a code set for the user to edit."""

import re
from collections.abc import Sequence

import pandas as pd

from omopfeat.cdm import vocabulary
from omopfeat.cdm.reader import open_cdm
from omopfeat.errors import InputError
from omopfeat.progress import step
from omopfeat.study import Study
from omopfeat.study.domains import DOMAINS
from omopfeat.study.section import suggest
from omopfeat.warehouse import Warehouse

MOST_KEYWORDS = 10_000
ROUTES = ("seed", "mapping", "name", "synonym", "descendant")


def keywords(
    terms: str | Sequence[str | int], warehouse: Warehouse, *, domains: Sequence[str] = ()
) -> pd.DataFrame:
    """The concepts that names (text) and seed concepts (ids) lead to, commonest first.

    Columns are `concept_id`, `name`, `domain`, `vocabulary`, `code`, `found_by` and `people`.
    """
    terms = [terms] if isinstance(terms, str) else terms
    names = [" ".join(term.split()) for term in terms if isinstance(term, str)]
    seeds = [int(term) for term in terms if not isinstance(term, str)]
    domains = [domain.lower() for domain in domains]
    if not len(terms) or "" in names:
        raise InputError("Give a phenotype's name, or the id of a seed concept.")
    if unknown := set(domains) - set(DOMAINS):
        raise InputError(f"Unknown domain {min(unknown)!r}. {suggest(min(unknown), [*DOMAINS])}")

    with open_cdm(warehouse) as cdm, step("Searching the vocabulary"):
        cdm.require("concept", "a search for keywords")
        known = vocabulary.describe(cdm, [seed for seed in seeds if abs(seed) < 2**63]).index
        if absent := set(seeds) - set(known):
            raise InputError(
                f"The vocabulary has no concept {min(absent)}. Look it up with `omopfeat concepts`."
            )
        found = cdm.fetch(
            "cohorts/keywords.sql",
            names=names,
            seeds=seeds,
            domains=domains,
            limit=MOST_KEYWORDS + 1,
        ).to_pandas()
        if found.empty:
            raise InputError("No concept has such a name. Try a shorter one, or other domains.")
        if len(found) > MOST_KEYWORDS:
            raise InputError(
                f"That leads to over {MOST_KEYWORDS:,} concepts. Use a longer name, narrower "
                "seeds, or --domain."
            )
        used = cdm.fetch("cohorts/keyword_people.sql", concept_ids=found["concept_id"].tolist())
    people = used.to_pandas().set_index("concept_id")["people"]
    found["found_by"] = [ROUTES[route] for route in found.pop("route")]
    found["people"] = people.reindex(found["concept_id"], fill_value=0).to_numpy("int64")
    return found.sort_values(["people", "concept_id"], ascending=[False, True], ignore_index=True)


def code_set_text(found: pd.DataFrame, name: str) -> str:
    """Keywords as a table of a study file. Each line stands alone, so deleting one removes it."""
    if not re.fullmatch(r"[A-Za-z0-9_-]+", name):
        raise InputError(f"--name is {name!r}. Use letters, digits, _ and - alone.")
    # Study files travel, so their comments hide small counts as a report does.
    least = Study.model_fields["min_cell_count"].default
    lines = (
        concept_line(
            row.concept_id,
            f"{row.name} ({row.domain}, {row.vocabulary} {row.code}), by {row.found_by}; people: "
            + (f"under {least}" if 0 < row.people < least else f"{row.people:,}"),
        )
        for row in found.itertuples()
    )
    return "\n".join([f"[codes.{name}]", "concepts = [", *lines, "]"])


def concept_line(concept_id: int, remark: str) -> str:
    """An item of a code set's `concepts`. Nothing in the remark can end its comment."""
    remark = "".join(letter if letter.isprintable() else " " for letter in remark)
    return f"  {{ id = {concept_id}, descendants = false, mapped = true }},  # {remark}"
