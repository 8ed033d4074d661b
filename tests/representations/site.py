"""A small vocabulary with every kind of hierarchy, and random records over it."""

import math
import random
from collections import defaultdict

from omopfeat.study.domains import DOMAINS
from tests.cdm import day, event, write_tables

BIG = 2**62 + 1
PEOPLE = [1, 2, 3, -(2**63), 2**53 + 1]
ENTRIES = [*((person, day(0)) for person in PEOPLE), (1, day(9)), (4, day(0))]
BY_TABLE = {domain.table: domain for domain in DOMAINS.values()}

# 13 reaches 10 through both 11 and 12. The tablets 23 and 24 hold the ingredients 21 and 22.
PARENTS = {
    11: [10], 12: [10], 13: [11, 12], BIG: [13],
    23: [21], 24: [21, 22], 21: [31, 33], 22: [32], 31: [34], 32: [35],
}  # fmt: skip
INGREDIENTS = (21, 22)
ATC = {31: "C09AA01", 32: "R06AX12", 33: "C09BA01", 34: "C09AA", 35: "R06AX"}
ATC_OF = {21: ["C09AA01", "C09BA01"], 22: ["R06AX12"]}
ATC_OF |= {23: ATC_OF[21], 24: ATC_OF[21] + ATC_OF[22]}

# Each way to record a diagnosis, with its system, chapter, section, category and code.
ICD = {
    ("condition", 11, "C53.0", 0): "icd10 C00-D49 C51-C58 C53 C53.0",
    ("condition", 11, "c539 ", 0): "icd10 C00-D49 C51-C58 C53 C53.9",
    ("condition", 12, "local", 41): "icd10 C00-D49 C7A-C7A C7A C7A.00",
    ("condition", 0, "I10", None): "icd10 I00-I99 I10-I1A I10 I10",
    ("condition", 13, "155.0", 0): "icd9 140-239 150-159 155 155.0",
    ("condition", 13, "E878.8", 0): "icd9 E000-E999 E878-E879 E878 E878.8",
    ("condition", 12, "C78.7", 0): "icd10 C00-D49 C76-C80 C78 C78.7",
    ("measurement", 14, "C78.0", 0): "icd10 C00-D49 C76-C80 C78 C78.0",
    ("condition", 0, "V76.2", 0): "icd9 V01-V91 V70-V82 V76 V76.2",
    ("observation", 15, None, 42): "icd9 V01-V91 V70-V82 V76 V76.2",
}
NOT_ICD = [
    ("condition", 13, "196416002", 0),
    ("condition", BIG, "C53.0", 13),
    ("condition", None, None, None),
    ("procedure", 16, "19.6", 0),
    ("measurement", 14, "1963-8", 0),
    *(("drug", concept, None, None) for concept in (21, 23, 24, 25)),
]
EXCLUDE = '[codes.out]\nicd10 = ["C78"]\nconcepts = [{ id = 23, descendants = false }]'


def concept(concept_id, vocabulary="SNOMED", code="x", kind="Any"):
    names = ("concept_id", "vocabulary_id", "concept_code", "concept_class_id", "concept_name")
    return dict(zip(names, (concept_id, vocabulary, code, kind, f"N{concept_id}"), strict=True))


def levels_above(concept_id, parents=PARENTS):
    """{ancestor: the fewest steps to it}"""
    found = {concept_id: 0}
    for parent in parents.get(concept_id, ()):
        for ancestor, steps in levels_above(parent, parents).items():
            found[ancestor] = min(found.get(ancestor, math.inf), steps + 1)
    return found


def ancestry(parents=PARENTS):
    return [
        {"ancestor_concept_id": a, "descendant_concept_id": d, "min_levels_of_separation": steps}
        for d in parents
        for a, steps in levels_above(d, parents).items()
    ]


CONCEPTS = [
    *map(concept, (10, 11, 12, 13, 14, 15, 16, 23, 24, 25, BIG)),
    *(concept(i, "RxNorm", kind="Ingredient") for i in INGREDIENTS),
    *(concept(i, "ATC", code) for i, code in ATC.items()),
    concept(41, "ICD10CM", "C7A.00"),
    concept(42, "ICD9CM", "V76.2"),
]


def random_events(seed=1, size=400):
    rng, events = random.Random(seed), []
    for _ in range(size):
        domain, standard, source, source_concept = rng.choice([*ICD, *NOT_ICD])
        start, more = rng.randint(-40, 25), {}
        if domain == "drug":
            end = rng.choice([None, None, *(day(start + n) for n in (-3, 0, 2, 9, 16))])
            more = {"drug_exposure_end_date": end, "days_supply": rng.choice([None, 0, 1, 8])}
        person = rng.choice(PEOPLE)
        events.append(event(domain, person, standard, start, source, source_concept, **more))
    return events


EVENTS = random_events()


def write_site(db, events=EVENTS, **tables):
    cohort = [{"person_id": person, "index_date": date} for person, date in ENTRIES]
    # Real vocabularies repeat rows too.
    usual = {"concept": CONCEPTS, "concept_ancestor": ancestry() + ancestry()[:9]}
    return write_tables(db, events, cohort, **usual | tables)


def records(exclude=False):
    """Each entry's records: the entry, the record's coding, its day and its row."""
    for table, row in EVENTS:
        domain = BY_TABLE[table]
        names = domain.columns()
        own = (row[names[name]] for name in ("concept_id", "source_value", "source_concept_id"))
        coding = (domain.name, *own)
        if exclude and (coding[1] == 23 or " C78 " in ICD.get(coding, "")):
            continue
        for entry in ENTRIES:
            if entry[0] == row["person_id"]:
                yield entry, coding, (row[domain.date] - entry[1]).days, row


def counted(features_of, window, count, exclude=False):
    """{(person, index date, domain, key): value}, given the features of each coding."""
    days = defaultdict(list)
    for entry, coding, offset, _ in records(exclude):
        if window[0] <= offset <= window[1]:
            for feature in set(features_of(coding)):
                days[*entry, *feature].append(offset)
    measure = {"records": len, "days": lambda found: len(set(found)), "present": lambda _: 1}
    return {cell: measure[count](found) for cell, found in days.items()}


def long_form(matrix, *more):
    found = matrix.X.tocoo()
    features = list(matrix.columns[["domain", "key", *more]].itertuples(index=False, name=None))
    assert len(set(features)) == len(features)
    rows = [(row.person_id, row.index_date.date()) for row in matrix.rows.itertuples()]
    return {
        (*rows[row], *features[column]): value
        for row, column, value in zip(found.row, found.col, found.data.tolist(), strict=True)
    }
