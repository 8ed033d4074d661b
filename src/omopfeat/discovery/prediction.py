"""Patterns as predictors: choose a few that differ, and measure them on people left out."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from omopfeat.discovery.corpus import Corpus
from omopfeat.discovery.notation import expand
from omopfeat.discovery.patwas import Search
from omopfeat.discovery.statistics import Target
from omopfeat.progress import step
from omopfeat.study.discovery import Discovery
from omopfeat.text.scanning import Array

MOST_CLUSTERED = 2000
PEOPLE_PER_GROUP = 10
RUN_COLUMNS = ["induction", "model", "run", "auc", "features"]
SUMMARY_COLUMNS = {
    "annotations": "str",
    "induction": "bool",
    "model": "str",
    "runs": "int64",
    **dict.fromkeys(("features", "auc", "auc_low", "auc_high"), "float64"),
    **dict.fromkeys(("difference", "difference_low", "difference_high"), "float64"),
}

Classifiers = Mapping[str, Callable[[], Any]]
"""Makers of scikit-learn classifiers, by name."""


def _best(log_p: Array) -> Array:
    return np.asarray(np.argsort(log_p.round(8), kind="stable")[:MOST_CLUSTERED])


def best_of_clusters(X: sparse.csr_matrix, log_p: Array, screen: float, people: int) -> Array:
    """Cluster the rows (patterns by people) that pass the screen, and keep each group's best.

    Clustering is by UPGMA on Euclidean distance, into a tenth as many groups as people.
    """
    best = _best(log_p)
    best, groups = best[log_p[best] <= np.log(screen)], max(people // PEOPLE_PER_GROUP, 1)
    if len(best) < 2:
        return np.asarray(best)
    present, shared = X[best].tocsc(), np.zeros((len(best), len(best)))
    for first in range(0, X.shape[1], 4096):
        block = present[:, first : first + 4096].astype(np.float32).toarray()
        shared += block @ block.T
    distances = np.sqrt(shared.diagonal() + shared.diagonal()[:, None] - 2 * shared)
    tree = hierarchy.linkage(squareform(distances, checks=False), "average")
    # Many distances are equal, so merges are counted: a cut at a height would give too few groups.
    merges = max(len(best) - groups, int((tree[:, 2] == 0).sum()))
    leader, leads = list(range(len(best))), np.ones(len(best), bool)
    for pair in tree[:merges, :2].astype(int).tolist():
        winner, loser = sorted(leader[each] for each in pair)
        leader.append(winner)
        leads[loser] = False
    return np.asarray(best[leads])


def choose_columns(X: sparse.csr_matrix, labels: Array, people: int) -> Array:
    """Mark the columns of entries by patterns that `best_of_clusters` keeps for these labels."""
    chosen = np.zeros(X.shape[1], bool)
    if X.shape[1] and labels.any() and not labels.all():
        present, target = sparse.csr_matrix((X != 0).T), Target(labels)
        log_p, _ = target.test(np.diff(present.indptr), present @ target.scores)
        chosen[best_of_clusters(present, log_p, Discovery().screen, people)] = True
    return chosen


def bootstrap(
    corpus: Corpus,
    labels: Array,
    settings: Discovery,
    classifiers: Classifiers,
    seed: int = 1,
    groups: Array | None = None,
) -> pd.DataFrame:
    """Each classifier's out-of-bag AUC in each run, without and with induced expressions.

    People, or whole `groups`, are drawn with replacement. The search, the tests, the induction and
    the clustering see only those who were drawn. A run with one class on either side is left out.
    """
    ids, group = np.unique(
        np.arange(len(labels)) if groups is None else groups, return_inverse=True
    )
    random, runs, rows = np.random.default_rng(seed), settings.prediction.bootstraps, []
    # The fits are small, and BLAS's sums would depend on the number of threads.
    with step("Bootstrapping the prediction", runs) as advance, threadpool_limits(1):
        for run in range(1, runs + 1):
            draws = np.bincount(random.integers(len(ids), size=len(ids)), minlength=len(ids))[group]
            drawn = draws > 0
            if len(set(labels[drawn])) == len(set(labels[~drawn])) == 2:
                repeated = np.repeat(np.arange(len(labels)), draws)
                for induction, X in _features(corpus, labels, drawn, settings):
                    for name, make in classifiers.items():
                        auc = 0.5
                        if X.shape[1]:
                            model = make().fit(X[repeated], labels[repeated])
                            auc = roc_auc_score(labels[~drawn], _log_odds(model, X[~drawn]))
                        rows.append((induction, name, run, auc, X.shape[1]))
            advance()
    return pd.DataFrame(rows, columns=RUN_COLUMNS)


def _log_odds(model: Any, X: sparse.csr_matrix) -> Array:
    """Probabilities would round to 1, and tie."""
    if hasattr(model, "decision_function"):
        return np.asarray(model.decision_function(X)).round(9)
    return np.asarray(np.diff(model.predict_joint_log_proba(X))[:, 0].round(9))


def _features(
    corpus: Corpus, labels: Array, drawn: Array, settings: Discovery
) -> Iterator[tuple[bool, sparse.csr_matrix]]:
    """Everyone by the patterns that are chosen from those `drawn`."""
    search, target = Search(corpus.select(drawn), settings), Target(labels[drawn])
    ngrams = search.ngrams
    log_p, above = target.test(search.support, ngrams.X @ target.scores)
    best = _best(log_p)
    patterns = [[sequence] for sequence in ngrams.sequences(ngrams.representatives()[best])]
    options = [(False, ngrams.X[best], log_p[best])]
    if settings.induction:
        found, twin = search.induce(log_p, above)
        patterns += [expand(found.expressions[at]) for at in np.flatnonzero(twin < 0)]
        X = sparse.vstack([ngrams.X[best], found.X[twin < 0]], format="csr")
        options.append((True, X, target.test(np.diff(X.indptr), X @ target.scores)[0]))
    for induction, X, tested in options:
        chosen = [patterns[at] for at in best_of_clusters(X, tested, settings.screen, len(target))]
        yield induction, sparse.csr_matrix(corpus.presence(chosen).T, dtype=np.float32)


def summarise(runs: pd.DataFrame) -> pd.DataFrame:
    """For each `annotations`, `induction` and `model`: the mean AUC, and the middle 95% of runs.

    `difference` is from the same model on the first annotations without induction, run by run.
    """
    first = runs[runs["annotations"].isin(runs["annotations"][:1]) & ~runs["induction"]]
    paired = runs.merge(first[["model", "run", "auc"]], on=["model", "run"], suffixes=("", "_0"))
    paired["difference"] = paired["auc"] - paired["auc_0"]
    grouped = paired.groupby(["annotations", "induction", "model"], sort=False)
    table = grouped.agg(runs=("run", "size"), features=("features", "mean"))
    for name in ("auc", "difference"):
        table[name] = grouped[name].mean()
        table[f"{name}_low"] = grouped[name].quantile(0.025)
        table[f"{name}_high"] = grouped[name].quantile(0.975)
    return table.reset_index()
