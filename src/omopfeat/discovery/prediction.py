"""Patterns as predictors: choose a few that differ, and measure them on people left out."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from sklearn.metrics import roc_auc_score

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

Classifiers = Mapping[str, Callable[[], Any]]
"""Makers of scikit-learn classifiers, by name."""


def representatives(X: sparse.csr_matrix, log_p: Array, screen: float) -> Array:
    """Cluster the rows (patterns by people) that pass the screen, and keep each group's best.

    Clustering is by UPGMA on Euclidean distance, into a tenth as many groups as people.
    """
    best = np.argsort(log_p.round(8), kind="stable")[:MOST_CLUSTERED]
    best, groups = best[log_p[best] <= np.log(screen)], max(X.shape[1] // PEOPLE_PER_GROUP, 1)
    if len(best) < 2:
        return best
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
    return best[leads]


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
    with step("Bootstrapping the prediction", runs) as advance:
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
                            odds = np.diff(model.predict_log_proba(X[~drawn]).clip(-1e6))[:, 0]
                            auc = roc_auc_score(labels[~drawn], odds.round(9))
                        rows.append((induction, name, run, auc, X.shape[1]))
            advance()
    return pd.DataFrame(rows, columns=RUN_COLUMNS)


def _features(
    corpus: Corpus, labels: Array, drawn: Array, settings: Discovery
) -> Iterator[tuple[bool, sparse.csr_matrix]]:
    """Everyone by the patterns that are chosen from those `drawn`."""
    search, target = Search(corpus.select(drawn), settings), Target(labels[drawn])
    ngrams = search.ngrams
    log_p, above = target.test(search.support, ngrams.X @ target.scores)
    best = np.argsort(log_p.round(8), kind="stable")[:MOST_CLUSTERED]
    longest = ngrams.longest()
    stands_for = longest[np.unique(ngrams.profile[longest], return_index=True)[1]]
    patterns = [[sequence] for sequence in ngrams.sequences(stands_for[best])]
    options = [(False, ngrams.X[best], log_p[best])]
    if settings.induction:
        found, twin = search.induce(log_p, above)
        patterns += [expand(found.expressions[at]) for at in np.flatnonzero(twin < 0)]
        X = sparse.vstack([ngrams.X[best], found.X[twin < 0]], format="csr")
        options.append((True, X, target.test(np.diff(X.indptr), X @ target.scores)[0]))
    for induction, X, tested in options:
        chosen = [patterns[at] for at in representatives(X, tested, settings.screen)]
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
