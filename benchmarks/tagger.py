"""Train the entity tagger on the NCBI disease corpus, and score it on the test set.

    python -m benchmarks.tagger FOLDER                # holds train.tsv, devel.tsv and test.tsv
    python -m benchmarks.tagger FOLDER --development  # leaves the test set unread

The corpus is in the IOB form of Crichton et al. 2017. Word vectors come from the training sentences
alone, each counted as a person's note. It uses one thread, so that the figures do not depend on the
number of cores. Make every choice with --development.
"""

import argparse
import logging
import time
from pathlib import Path

import torch
from threadpoolctl import threadpool_limits

from omopfeat.text.tagger import Tagger, learn_embeddings, read_iob

TARGET = 0.80


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--development", action="store_true")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    torch.set_num_threads(1)
    threadpool_limits(1)
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    training, development = (read_iob(options.folder / f"{n}.tsv") for n in ("train", "devel"))

    started = time.perf_counter()
    notes = enumerate(sentence.tokens for sentence in training)
    embeddings = learn_embeddings(notes, min_people=5)
    tagger = Tagger.train(training, embeddings, development, seed=options.seed)
    print(f"Trained on {len(training):,} sentences in {time.perf_counter() - started:.0f} s")

    tagger = Tagger.from_bytes(tagger.to_bytes())
    for name in ["devel"] if options.development else ["devel", "test"]:
        score = tagger.evaluate(read_iob(options.folder / f"{name}.tsv")).to_pylist()[0]
        print(
            "{}: precision {precision:.3f}, recall {recall:.3f}, F1 {f1:.3f}".format(name, **score)
        )
    if not options.development and score["f1"] < TARGET:
        raise SystemExit(f"The test set's F1 is below the target of {TARGET:.2f}.")


if __name__ == "__main__":
    main()
