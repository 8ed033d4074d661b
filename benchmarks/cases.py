"""What is timed: cases, the data that they run on, and the parts that join the two.

The most important come first. To time another feature, add a line to CASES.
"""

from typing import NamedTuple

from benchmarks.data import Data


class Case(NamedTuple):
    """A command, and the same job in Python. `study` is a key of STUDIES. `run` is the id of a
    stored run of that study, which is made first if there is none."""

    cli: str
    api: str
    study: str = "plain"


FEATURES = ("features {study} --out {out}", "build_features(study, db)")
RUN = ("run {study} --out {out}", "run(study, db, out)")
SCORE = ("score {run} --cohort-id 1", "score(run_id, db, 1)")

CASES = {
    "load": Case("load {files}", "load(files, db)"),
    "features": Case(*FEATURES),
    "run": Case(*RUN, "model"),
    "score": Case(*SCORE, "model"),
    "baseline": Case("baseline {study} --out {out}", "baseline(study, db, out)"),
    "roll-ups": Case(*FEATURES, "roll-ups"),
    "weekly grid": Case(*FEATURES, "grid"),
    "case-control": Case("baseline {study}", "baseline(study, db)", "case-control"),
    "check": Case("check {study}", "check(db, study)"),
    "concepts": Case("concepts spread of disease", "concepts('spread of disease', db)"),
    "init": Case(
        "init --phenotype 198.5 --out {out}/new.toml",
        "init(db, out / 'new.toml', phenotype='198.5')",
    ),
    "sql": Case("sql {study}", "sql(study, db)"),
    "keywords": Case("keywords 'synthetic spread'", "keywords('synthetic spread', db)"),
    "publish-baseline": Case(
        "publish-baseline {study} --cohort-id 2", "publish_baseline(study, db, 2)", "model"
    ),
    "validate": Case("validate {run} {study}", "validate(run_id, study, db)", "model"),
    "review export": Case(
        "review export {run} --out {out}/charts.xlsx --size 20",
        "export_review(run_id, db, out / 'charts.xlsx', size=20)",
        "model",
    ),
    "evaluate-rule": Case("evaluate-rule {run}", "evaluate_rule(run_id, db)", "model"),
    "report": Case("report {run} --out {out}", "write_report(read_run(run_id, db), out)", "model"),
    "synth": Case(
        "synth {scenario} --persons {persons} --replace",
        "synth(scenario, db, persons=persons, replace=True)",
    ),
    "note features": Case(*FEATURES, "notes"),
    "notes annotate": Case("notes annotate", "annotate_notes(db)"),
    "discover": Case("discover {study} --out {out}", "discover(study, db, out)", "discovery"),
    "wide code set": Case("baseline {study}", "baseline(study, db)", "wide code set"),
    "run, 4 models": Case(*RUN, "prostate, 12m"),
    "score, best of 4": Case(*SCORE, "prostate, 12m"),
    "run, 28 models": Case(*RUN, "prostate"),
    "score everyone": Case(
        "score {run} --cohort-id 1 --population {population}",
        "score(run_id, db, 1, population=Study.from_file(population))",
        "sample",
    ),
    "--help": Case("--help", ""),
    "demo": Case("demo --out {out}", ""),
}


class Group(NamedTuple):
    """Cases on one kind of data. `large` is ten times `usual`."""

    title: str
    sizes: dict[str, Data]
    cases: list[str]
    ways: tuple[str, ...] = ("api",)


def _people(scenario, usual, shape="", small=None):
    sizes = {"usual": usual, "large": 10 * usual} | ({"small": small} if small else {})
    return {size: Data(scenario, persons, shape) for size, persons in sizes.items()}


def _shape(persons, shape, usual):
    sizes = {"usual": usual, "large": 10 * usual}
    return {size: Data("warehouse", persons, shape, n) for size, n in sizes.items()}


NAMES = list(CASES)
CODED, NOTES = NAMES[: NAMES.index("synth") + 1], ["note features", "notes annotate", "discover"]
CORE = ["features", "run", "score", "baseline", "roll-ups", "weekly grid"]
SEARCH = ["check", "concepts", "init", "keywords"]
BOTH = ("api", "cli")
HOSPITAL = "The prostate study on 460,000 people", {"large": Data("prostate", 460_000)}

PARTS = {
    "grid": [
        Group("200 / 2,000 / 20,000 people", _people("warehouse", 2000, small=200), CODED, BOTH),
        Group("Notes of 60 / 300 / 3,000 people", _people("hpv", 300, small=60), NOTES, BOTH),
    ],
    "shapes": [
        Group(
            "20 of 300 people with 10,000 / 100,000 events",
            _shape(300, "long_records.sql", 10_000),
            CORE,
        ),
        Group(
            "5,000 / 50,000 concepts in 2,000 / 20,000 people",
            {
                "usual": Data("own", 2000, "concepts.toml", 1000),
                "large": Data("own", 20_000, "concepts.toml", 10_000),
            },
            CORE,
        ),
        Group(
            "10 / 100 index dates for each of 500 people", _shape(500, "index_dates.sql", 10), CORE
        ),
        Group(
            "Unsorted tables of 5,000 / 50,000 people",
            _people("warehouse", 5000, "unsorted.sql"),
            CORE,
        ),
        Group(
            "A vocabulary of 600,000 / 6,000,000 concepts",
            _shape(2000, "athena.sql", 600_000),
            [*CORE, "wide code set", *SEARCH, "note features"],
        ),
    ],
    "hospital": [Group(*HOSPITAL, ["run, 4 models", "score, best of 4"], ("cli",))],
    "unabridged": [Group(*HOSPITAL, ["run, 28 models"], ("cli",))],
    "targets": [
        Group("First use", {"usual": None}, ["--help", "demo"], ("cli",)),
        Group(
            "100,000 / 1,000,000 people",
            _people("warehouse", 100_000),
            ["score everyone"],
            ("cli",),
        ),
    ],
}
