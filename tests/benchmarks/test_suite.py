"""The benchmarks run and report. No time is asserted."""

import json
import subprocess
import sys
from pathlib import Path

from benchmarks.cases import PARTS
from benchmarks.tables import markdown


def test_a_case_is_timed_both_ways_and_not_again_on_resuming(tmp_path):
    results = tmp_path / "results.jsonl"
    options = ["grid", "--engine", "duckdb", "--size", "small", "--only", "baseline", "--resume"]
    command = [sys.executable, "-m", "benchmarks", *options, "--data", tmp_path]
    first, second = (
        subprocess.check_output(
            [*command, "--results", results], cwd=Path(__file__).parents[2], text=True
        )
        for _ in range(2)
    )
    found = [json.loads(line) for line in results.read_text().splitlines()]
    assert [result["way"] for result in found] == ["api", "cli"]
    assert all({"seconds", "cpu", "mb"} <= result.keys() for result in found)
    assert "\n| baseline | " in first
    assert second == first


def test_tables_flag_growth_over_twelve_and_show_failures():
    def row(usual, large):
        job = {"group": PARTS["shapes"][0].title, "engine": "duckdb", "case": "run", "way": "api"}
        results = [job | {"size": "usual"} | usual, job | {"size": "large"} | large]
        return markdown(results).splitlines()[-1]

    usual = {"seconds": 2, "cpu": 0.5, "mb": 1500}
    assert row(usual, usual | {"seconds": 24}) == (
        "| run | 2.0 / 24 | 0.50 / 0.50 | 1,500 / 1,500 | 12.0 |"
    )
    assert row(usual, usual | {"seconds": 25}).endswith("| **12.5, over** |")
    assert row(usual, {"error": "Killed"}).startswith("| run | 2.0 / failed |")
