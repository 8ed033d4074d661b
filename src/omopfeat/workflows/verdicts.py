"""From reviewers' sheets to one verdict for each sampled person."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from omopfeat.errors import InputError
from omopfeat.files.verdicts import read_verdicts
from omopfeat.findings import Finding
from omopfeat.results.reviews import ITEM, read_review
from omopfeat.warehouse import Warehouse

SETTLEMENTS = {
    "refuse": "",
    "majority": "The majority decides, and a tie is unsure.",
    "last": "The last sheet with a yes or no decides.",
    "unsure": "They count as unsure.",
}


def gather(
    paths: Sequence[Path], warehouse: Warehouse, disagreements: str
) -> tuple[int, pd.Series, pd.DataFrame, list[Finding]]:
    """The review's id and description, its sample with a `verdict` each, and findings."""
    if disagreements not in SETTLEMENTS:
        raise InputError(
            f"--disagreements is {disagreements!r}. Choose from: {', '.join(SETTLEMENTS)}."
        )
    if not paths or len({path.resolve() for path in paths}) < len(paths):
        raise InputError("Name each reviewer's sheet once, and at least one.")
    sheets = [read_verdicts(path).assign(sheet=number) for number, path in enumerate(paths)]
    rows = pd.concat(sheets, ignore_index=True)
    review_id = _review_of(rows)
    about, sample = read_review(review_id, warehouse)
    _check_rows(rows, sample, review_id)
    verdicts, findings = _settle(rows.dropna(subset="verdict"), disagreements)
    return review_id, about, sample.assign(verdict=verdicts.reindex(sample.index)), findings


def _review_of(rows: pd.DataFrame) -> int:
    places: dict[int, str] = {}
    for item, where in zip(rows["item"], rows["where"], strict=True):
        if not (match := ITEM.fullmatch(item)):
            raise InputError(
                f"{where}: {item[:40]!r} is no item of a review. Restore the cell from the "
                "exported sheet, or remove the row."
            )
        places.setdefault(int(match[1]), where)
    if len(places) > 1:
        listed = "; ".join(f"{where} is of review {n}" for n, where in list(places.items())[:2])
        raise InputError(f"{listed}. Each has its own weights, so import them one at a time.")
    return next(iter(places))


def _check_rows(rows: pd.DataFrame, sample: pd.DataFrame, review_id: int) -> None:
    people = sample["person_id"].astype("str").to_dict()
    for item, where, person in rows[["item", "where", "person_id"]].values:
        if item not in people:
            raise InputError(
                f"{where}: review {review_id} has no item {item}. Restore the cell from the "
                "exported sheet, or use the --db and --results-schema that it came from."
            )
        if pd.notna(person) and person != people[item]:
            raise InputError(
                f"{where}: the person_id is not that of item {item}, so the verdict may be someone "
                "else's. Were some columns sorted without the others? Put the rows right."
            )


def _settle(rows: pd.DataFrame, disagreements: str) -> tuple[pd.Series, list[Finding]]:
    """An unsure reviewer abstains, and a row that one sheet repeats counts once."""
    votes = rows[rows["verdict"] != "unsure"].drop_duplicates(["sheet", "item", "verdict"])
    if (again := votes.duplicated(["sheet", "item"])).any():
        item, where = votes.loc[again, ["item", "where"]].iloc[0]
        raise InputError(
            f"{where}: item {item} is both yes and no in this sheet. Keep one verdict, and give "
            "each reviewer a file of their own."
        )
    is_yes = (votes["verdict"] == "yes").groupby(votes["item"])
    share, twice = is_yes.mean(), int((is_yes.size() > 1).sum())
    disputed = share.index[share.between(0, 1, "neither")]
    if len(disputed) and disagreements == "refuse":
        raise InputError(
            f"The reviewers disagree on {len(disputed):,} of the {twice:,} charts that several "
            f"judged: {', '.join(disputed[:20])}{', ...' * (len(disputed) > 20)}. Settle those in "
            "the sheets, or add --disagreements majority, last or unsure."
        )
    if disagreements == "last":
        share = is_yes.last()
    elif disagreements == "unsure":
        share = share.drop(disputed)
    verdicts = pd.Series("unsure", rows["item"].unique(), "str")
    verdicts.loc[share.index[share > 0.5]] = "yes"
    verdicts.loc[share.index[share < 0.5]] = "no"
    message = f"The reviewers disagree on {{count}} of the {twice:,} charts that several judged."
    if len(disputed):
        message += f" {SETTLEMENTS[disagreements]}"
    return verdicts, [Finding("note", "data", message, len(disputed))] if twice else []
