"""Pattern discovery: speed, growth with the number of notes, and error rates.

    python -m benchmarks.discovery MTSAMPLES.csv.xz               # 300 to 30,000 notes
    python -m benchmarks.discovery MTSAMPLES.csv.xz --notes 300 3000
    python -m benchmarks.discovery MTSAMPLES.csv.xz --errors 200  # shuffled outcomes

The steps that are timed are tokenising, the search for n-grams up to 10 with support 5 and for
numeric patterns, the tests, redundancy, induction and the table. Permutations are timed apart.
The original program cannot be run beside it; it took 6.9 s for 300 notes on two cores.

MTSamples has 2,357 notes. Larger corpora repeat them with a tenth of the words replaced, so far
more n-grams reach the support than would in as many real notes.
"""

import argparse
import time

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import stats

from benchmarks.measure import apart, peak_megabytes
from omopfeat.discovery.corpus import Corpus
from omopfeat.discovery.patwas import scan_notes
from omopfeat.discovery.statistics import Target
from omopfeat.study.discovery import Discovery

ORIGINAL_SECONDS = 6.9


def notes(path, count):
    real = pd.read_csv(path).sample(frac=1, random_state=1)
    texts, random = real["transcription"].tolist()[:count], np.random.default_rng(1)
    pool = np.array(" ".join(texts[:500]).split(), object)
    for at in range(len(texts), count):
        words = np.array(texts[at % len(real)].split(" "), object)
        replaced = random.random(len(words)) < 0.1
        words[replaced] = random.choice(pool, replaced.sum())
        texts.append(" ".join(words))
    labels = real["specialties"].str.contains("Cardiovascular").to_numpy(bool)
    return pa.array(texts, pa.large_string()), np.resize(labels, count)


def measure(path, count):
    texts, labels = notes(path, count)
    before, start, cpu = peak_megabytes(), time.perf_counter(), time.process_time()
    corpus = Corpus.of(texts, np.arange(count), count)
    annotated = time.perf_counter()
    scan = scan_notes(corpus, Target(labels), Discovery(permutations=0))
    scanned, cpu, memory = time.perf_counter(), time.process_time() - cpu, peak_megabytes() - before
    permutations = max(48, 200_000 // count)  # enough to outweigh the second search's noise
    # Nothing passes at this level, so both searches list the same rows.
    permuted = Discovery().model_copy(update={"permutations": permutations, "alpha": 0.0})
    scan_notes(corpus, Target(labels), permuted)
    extra = time.perf_counter() - scanned - (scanned - annotated)
    return {
        "notes": count,
        "MB": texts.nbytes / 1e6,
        "tests": scan.tests,
        "seconds": scanned - start,
        "CPU s": cpu,
        "CPU s/MB": cpu / texts.nbytes * 1e6,
        "added MB": memory,
        "s/permutation": extra / permutations,
    }


def growth(path, counts):
    table = pd.DataFrame([apart(measure, path, count) for count in counts]).set_index("notes")
    print(table.round(3).to_string())
    if 300 in table.index:
        print(
            f"300 notes: {ORIGINAL_SECONDS / table.loc[300, 'seconds']:.1f}x the original's speed"
        )


def error_rates(path, trials):
    texts, labels = notes(path, 300)
    corpus, random = Corpus.of(texts, np.arange(300), 300), np.random.default_rng(2)
    settings, passes = (
        Discovery(permutations=99, top=1),
        pd.Series(0, ["passes_fwer", "passes_fdr"]),
    )
    for trial in range(trials):
        table = scan_notes(corpus, Target(random.permutation(labels)), settings, trial).table
        passes += table[passes.index].any()
    for rule, count in passes.items():
        low, high = stats.binomtest(count, trials).proportion_ci()
        print(f"{rule}: {count} of {trials} ({low:.3f} to {high:.3f}), alpha {settings.alpha}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("mtsamples")
    parser.add_argument("--notes", type=int, nargs="+", default=[300, 2357, 10_000, 30_000])
    parser.add_argument("--errors", type=int, metavar="TRIALS")
    options = parser.parse_args()
    if options.errors:
        error_rates(options.mtsamples, options.errors)
    else:
        growth(options.mtsamples, options.notes)
