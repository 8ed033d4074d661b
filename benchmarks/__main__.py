"""Time omopfeat, and print the figures as Markdown tables.

Parts (the default is grid and shapes):
  grid        every feature, by the CLI and the API, at three sizes, on each engine
  shapes      awkward data, at two sizes
  hospital    the prostate study on 460,000 people, training in one window, with 3 folds
  unabridged  the same with all of the study's windows and variants
  targets     --help, the demo, and scoring 1,000,000 people
  peers       the comparisons with other software; each is also `python -m benchmarks.NAME`
  data        time nothing, and only generate the data of the other parts named
  tables      time nothing, and only print --results

Each case runs once, in a process of its own. The CLI's figures include starting Python. The API's
are those of the call, in a process that has imported omopfeat. CPU and memory are the client's:
they include DuckDB, and no server. Growth is the time at the large size over that at the usual
size, which is a tenth of it.
"""

import argparse
import itertools
import json
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.cases import CASES, PARTS
from benchmarks.runner import ENGINES, Runner
from benchmarks.tables import KEY, SIZES, key, markdown

FIGURES = "{seconds:.2f} s, {cpu:.2f} s of CPU, {mb:,.0f} MB"
# Each peer comparison's script, and the options that name the files it needs.
PEERS = {
    "features": [],
    "models": [],
    "load": [],
    "cnn": [],
    "text": ["mtsamples"],
    "discovery": ["mtsamples"],
    "notes": ["mtsamples", "vocabulary"],
    "tagger": ["ncbi"],
}
# A run that is cut short has at least the growth of each case.
PASSES = [
    {("api", "usual"), ("api", "large")},
    {("cli", "usual")},
    {("api", "small")},
    {("cli", "large")},
    {("cli", "small")},
]


def parse():
    parser = argparse.ArgumentParser(
        "python -m benchmarks", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    add = parser.add_argument
    add("parts", nargs="*", default=["grid", "shapes"], metavar="PART")
    add("--engine", nargs="+", choices=ENGINES, help="default: all for grid, else duckdb")
    add("--size", nargs="+", choices=SIZES, default=SIZES)
    add("--way", nargs="+", choices=["api", "cli"], default=["api", "cli"])
    add("--only", nargs="+", choices=[*CASES, *PEERS], metavar="CASE", help="cases or peers")
    add("--group", default="", metavar="TEXT", help="the tables with this in their title")
    add("--data", type=Path, default=Path("build/benchmarks"), help="keeps the generated data")
    add("--results", type=Path, help="a JSON-lines file to add to; default: a new one in --data")
    add("--resume", action="store_true", help="skip what --results has figures for")
    add("--minutes", type=float, default=float("inf"), help="start no case after this long")
    add("--limit", type=int, default=3600, metavar="SECONDS", help="kill a case after this long")
    add("--mtsamples", metavar="FILE", help="for the peers text, discovery and notes")
    add("--vocabulary", metavar="FOLDER", help="for the peer notes")
    add("--ncbi", metavar="FOLDER", help="for the peer tagger")
    options = parser.parse_args()
    if unknown := set(options.parts) - {*PARTS, "peers", "data", "tables"}:
        parser.error(f"there is no part named {unknown.pop()}")
    if not options.results and (options.resume or "tables" in options.parts):
        parser.error("--resume and tables need --results")
    options.results = options.results or options.data / time.strftime("%Y%m%d-%H%M%S.jsonl")
    return options


def jobs(options):
    """Each chosen job's key and data, in the order to run them."""
    parts = [part for part in options.parts if part in PARTS]
    for engine, part, chosen in itertools.product(ENGINES, parts, PASSES):
        if engine not in (options.engine or (ENGINES if part == "grid" else ["duckdb"])):
            continue
        for group in PARTS[part]:
            for case, way, size in itertools.product(group.cases, group.ways, group.sizes):
                if (
                    (way, size) in chosen
                    and way in options.way
                    and size in options.size
                    and case in (options.only or CASES)
                    and options.group.lower() in group.title.lower()
                ):
                    job = dict(zip(KEY, (group.title, engine, case, way, size), strict=True))
                    yield job, group.sizes[size]


def read(path):
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def time_jobs(options):
    """Add each job's figures to the results as it ends, and return how many jobs failed."""
    done = {key(old) for old in read(options.results) if options.resume and "error" not in old}
    left = [(job, data) for job, data in jobs(options) if key(job) not in done]
    end, failed = time.monotonic() + options.minutes * 60, 0
    for engine, its_jobs in itertools.groupby(left, lambda pair: pair[0]["engine"]):
        with Runner(engine, options.data.absolute(), options.limit) as runner:
            for job, data in its_jobs:
                figures = runner.time(CASES[job["case"]], data, job["way"])
                with options.results.open("a") as file:
                    print(json.dumps(job | figures), file=file)
                failed += "error" in figures
                shown = figures.get("error") or FIGURES.format(**figures)
                print(*key(job), shown, sep=" | ", file=sys.stderr)
                if time.monotonic() > end:
                    print("Out of time. Go on with --resume.", file=sys.stderr)
                    return failed
    return failed


def compare_peers(options):
    failed = 0
    for name, needs in PEERS.items():
        files = [getattr(options, need) for need in needs]
        if name not in (options.only or PEERS):
            continue
        print(f"\n**Peer comparison: {name}**\n", flush=True)
        if None in files:
            print("Skipped: it needs", " and ".join(f"--{need}" for need in needs))
        else:
            failed += subprocess.call([sys.executable, "-m", f"benchmarks.{name}", *files]) != 0
    return failed


def main():
    options, failed = parse(), 0
    options.data.mkdir(parents=True, exist_ok=True)
    if "data" in options.parts:
        for job, data in jobs(options):
            if job["engine"] != "duckdb" or job["case"] == "load":
                data.files(options.data)
            elif data:
                data.database(options.data)
        return
    try:
        if "tables" not in options.parts:
            print(f"Results go to {options.results}", file=sys.stderr)
            failed += time_jobs(options)
    finally:
        print(markdown(read(options.results)))
    if "peers" in options.parts:
        failed += compare_peers(options)
    sys.exit(f"{failed} failed." if failed else None)


if __name__ == "__main__":
    main()
