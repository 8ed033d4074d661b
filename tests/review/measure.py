"""The figures in the docs on reviews and rules. Run as `python -m tests.review.measure`."""

import sys
import tempfile
import tomllib

import omopfeat
from tests.pages import blocks
from tests.review.test_statistics import (
    POPULATIONS,
    review_coverage,
    rule_coverage,
    summarise,
)

SETTINGS = {
    "LASSO": {},
    "XGBoost": {"training": {"models": ["xgb"], "bootstraps": 0}},
    "LASSO without the codes": {"features": {"exclude": ["diabetes"]}},
}


def on_arrays():
    for name in POPULATIONS:
        print("Review", name, review_coverage(name, 200).round(3), sep="\n")
    for knowledge in (0, 1, 2):
        print("Rule", knowledge, rule_coverage(200, knowledge).round(3), sep="\n")


def on_a_cdm(seeds=10):
    page = tomllib.loads(blocks("rule-evaluation.md", "toml")[0])
    found = {name: [] for name in SETTINGS}
    for seed in range(seeds):
        with tempfile.TemporaryDirectory() as folder:
            warehouse = omopfeat.connect(f"{folder}/diabetes.duckdb")
            omopfeat.synth("diabetes", warehouse, persons=4000, seed=seed)
            everyone = omopfeat.Study.from_dict(page | {"cohort": {"table": "study.registry"}})
            known = omopfeat.baseline(everyone, warehouse).metrics.set_index("metric")["value"]
            true = known.rename({"recall": "sensitivity"}).to_dict()
            for name, settings in SETTINGS.items():
                run = omopfeat.run(omopfeat.Study.from_dict(page | settings), warehouse)
                result = omopfeat.evaluate_rule(run.run_id, warehouse)
                warned = any(finding.level == "warning" for finding in result.findings)
                found[name].append((result.metrics.iloc[:3], true, warned))
    for name, runs in found.items():
        print(name, f"warned in {sum(run[2] for run in runs)} of {seeds}")
        print(summarise(run[:2] for run in runs).round(3))


if __name__ == "__main__":
    for part in sys.argv[1:] or ["arrays", "cdm"]:
        {"arrays": on_arrays, "cdm": on_a_cdm}[part]()
