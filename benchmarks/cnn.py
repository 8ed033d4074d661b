"""Time the CNN's five folds at the liver paper's size, and its training against a dense Conv2d.

    python -m benchmarks.cnn                 # 47,945 people, 1,692 codes, 157 weeks
    python -m benchmarks.cnn --fraction 0.1  # a tenth of the people
    python -m benchmarks.cnn --preset default --device cuda

The dense network makes each batch dense as it goes, since the whole grid would take 51 GB. Both
start from the same weights and learn from the same sample, each on one thread as in a fold. The
data is synthetic: the AUROC shows that the software learns, and nothing about liver cancer.
"""

import argparse
from functools import partial

import numpy as np
from joblib import cpu_count
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold

from benchmarks.measure import peak_megabytes, timed
from omopfeat.models.learners.cnn.codes import Codes, lay_out
from omopfeat.models.learners.cnn.estimator import CNN
from omopfeat.models.learners.cnn.network import Network, train
from omopfeat.models.workers import parallel
from omopfeat.study.cnn import CNNSettings
from tests.models.grids import DenseNetwork, claims

PEOPLE, SAMPLE, ROUNDS = 47_945, 1280, 9
MOST_SECONDS, MOST_GB, LEAST_RATIO = 240, 4, 10


def five_folds(X, columns, y, settings):
    def auroc(fold):
        inside, outside = fold
        cnn = CNN(columns, settings, random_state=1).fit(X[inside], y[inside])
        return roc_auc_score(y[outside], cnn.decision_function(X[outside]))

    return np.mean(parallel(auroc, StratifiedKFold(5).split(X, y)))


def against_dense(X, columns, y, settings):
    """How many times longer the dense network takes to learn from the sample."""
    layout, rows = lay_out(columns, X, settings), np.arange(min(SAMPLE, len(y)))
    networks = Network(layout, settings, 1), DenseNetwork(columns, layout, settings, 1)
    once = settings.model_copy(update={"epochs": 1})
    epochs = [partial(train, network, X, y, rows, rows[:0], once) for network in networks]
    # They take turns, since a machine's speed drifts.
    ours, dense = np.median([[timed(epoch)[0] for epoch in epochs] for _ in range(ROUNDS)], axis=0)
    networks[1].load_state_dict(networks[0].state_dict())
    outputs = [network(X[:64]).detach().cpu().numpy() for network in networks]
    np.testing.assert_allclose(*outputs, atol=1e-3)
    print(f"An epoch of {len(rows):,} people: {ours:.2f} s sparse, {dense:.2f} s dense")
    return dense / ours


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--fraction", type=float, default=1)
    parser.add_argument("--preset", choices=["paper", "default"], default="paper")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    options = parser.parse_args()
    settings = CNNSettings(preset=options.preset, device=options.device)
    if not settings.early_stopping:
        settings = settings.model_copy(update={"holdout": 0.0})

    X, columns, y, risk = claims(round(PEOPLE * options.fraction), seed=1)
    codes = Codes.of(columns)
    print(
        f"{len(y):,} people, {y.mean():.0%} cases, {len(codes.table):,} codes; each person has "
        f"{codes.totals(X).nnz / len(y):.0f} codes in {X.nnz / len(y):.0f} cells"
    )
    seconds, auroc = timed(lambda: five_folds(X, columns, y, settings))
    gigabytes = peak_megabytes() / 1000
    print(f"Five folds on {cpu_count()} cores: {seconds:.1f} s, {gigabytes:.2f} GB at most")
    print(f"AUROC {auroc:.3f}; the true risks give {roc_auc_score(y, risk):.3f}")
    ratio = against_dense(X, columns, y, settings)
    print(f"{ratio:.1f} times as fast as the dense Conv2d")
    missed = seconds > MOST_SECONDS or gigabytes > MOST_GB or ratio < LEAST_RATIO
    if missed and (options.preset, options.device) == ("paper", "cpu"):
        raise SystemExit(f"The targets are {MOST_SECONDS} s, {MOST_GB} GB and {LEAST_RATIO} times.")


if __name__ == "__main__":
    main()
