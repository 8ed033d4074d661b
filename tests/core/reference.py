"""What the counts mean, in plain Python."""

import math
from collections import defaultdict

from omopfeat.study.domains import DOMAINS

FLAGS = {
    45876384: "high",
    4328749: "high",
    45881666: "low",
    4267416: "low",
    45884153: "normal",
    4069590: "normal",
    45878745: "abnormal",
    4135493: "abnormal",
}
BY_TABLE = {domain.table: domain for domain in DOMAINS.values()}


def number(value):
    return None if value is None or math.isnan(value) else value


def level(row):
    answer = row.get("value_as_concept_id")
    if answer in FLAGS:
        return FLAGS[answer]
    value, low, high = (number(row.get(c)) for c in ("value_as_number", "range_low", "range_high"))
    no_range = (low, high) in [(None, None), (0, 0)] or (None not in (low, high) and low > high)
    if value is not None and not no_range:
        if low is not None and value < low:
            return "low"
        return "high" if high is not None and value > high else "normal"
    return str(answer) if answer else None


def counts(entries, events, window, count):
    """{(person, index date, domain, key, level): value}"""
    dates = defaultdict(list)
    for person, index in set(entries):
        for table, row in events:
            domain = BY_TABLE[table]
            concept, date = row[f"{domain.prefix}_concept_id"], row[domain.date]
            if row["person_id"] != person or not concept or date is None:
                continue
            if window[0] <= (date - index).days <= window[1]:
                its_level = level(row) if domain.name == "measurement" else None
                dates[person, index, domain.name, str(concept), its_level].append(date)
    measure = {"records": len, "days": lambda days: len(set(days)), "present": lambda days: 1}
    return {feature: measure[count](days) for feature, days in dates.items()}
