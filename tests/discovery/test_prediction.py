"""Clustering, the alternating decision tree and the bootstrap."""

import itertools

import numpy as np
import pytest
from scipy import sparse
from sklearn.cluster import AgglomerativeClustering
from sklearn.naive_bayes import BernoulliNB

from omopfeat.discovery.prediction import best_of_clusters, bootstrap
from omopfeat.models.learners.adtree import ADTree
from omopfeat.study.discovery import Discovery, Prediction
from tests.discovery.texts import corpus_of


def test_the_best_pattern_of_each_upgma_cluster_is_kept():
    random = np.random.default_rng(1)
    X = random.random((40, 5000)) < random.random((40, 1))
    log_p = -3 - random.permutation(40).astype(float)
    cluster = AgglomerativeClustering(7, linkage="average").fit_predict(X)
    expected = {min(np.flatnonzero(cluster == each), key=log_p.__getitem__) for each in range(7)}
    assert set(best_of_clusters(sparse.csr_matrix(X), log_p, 0.1, people=79)) == expected


def test_copies_and_patterns_that_fail_the_screen_are_never_kept():
    X = sparse.csr_matrix(np.array([[1, 1, 0], [1, 1, 0], [0, 1, 1]], bool))
    assert best_of_clusters(X, np.log([0.02, 0.01, 0.5]), 0.1, people=100).tolist() == [1]


def plain_adtree(X, y, rounds):
    """Freund and Mason's algorithm, trying every question under every answer."""
    sign, total = np.where(y, 1, -1), np.zeros(len(y))

    def weights(rows):
        every = np.exp(-sign * total)
        return every[rows & y].sum() + 1, every[rows & ~y].sum() + 1

    def loss(rows, low):
        inside = sum(2 * np.sqrt(np.prod(weights(rows & side))) for side in (low, ~low))
        return round(inside + sum(weights(~rows)), 6)

    answers = [np.ones(len(y), bool)]
    questions = [column <= value for column in X.T for value in np.unique(column)[:-1]]
    total += np.log(np.divide(*weights(answers[0]))) / 2
    for _ in range(rounds):
        rows, low = min(itertools.product(answers, questions), key=lambda pair: loss(*pair))
        for side in (rows & low, rows & ~low):
            total[side] += np.log(np.divide(*weights(side))) / 2
            answers.append(side)
    return 2 * total


def test_the_tree_is_freund_and_masons():
    random = np.random.default_rng(2)
    X = random.integers(-2, 3, (120, 4)).astype(np.float32)
    y = ((X[:, 0] > 0) & (X[:, 1] < 0)) | (random.random(120) < 0.15)
    model = ADTree().fit(sparse.csr_matrix(X), y)
    assert len(model.trees_.sizes) == 10
    assert model.trees_.check((4,)) == ()
    assert model.decision_function(X) == pytest.approx(plain_adtree(X, y, 10))


def test_without_a_question_to_ask_the_tree_gives_the_prior():
    X = np.zeros((8, 2), np.float32)
    assert ADTree().fit(X, np.arange(8) < 2).predict_proba(X)[0] == pytest.approx([0.7, 0.3])


def mean_auc(texts, labels):
    settings = Discovery(max_length=2, prediction=Prediction(bootstraps=10))
    runs = bootstrap(corpus_of(texts), labels, settings, {"bayes": BernoulliNB})
    assert len(runs) == 20 and runs["features"].between(1, 8).all()
    return runs["auc"].mean()


def test_discovery_within_each_sample_makes_noise_worthless_and_a_signal_count():
    """Patterns chosen once from everyone would give this noise an AUC above 0.8."""
    random, labels = np.random.default_rng(3), np.arange(100) < 50
    texts = [" ".join(f"w{n}" for n in random.integers(1500, size=300)) for _ in labels]
    assert mean_auc(texts, labels) < 0.6
    marked = [text + " tonsil" * bool(case) for text, case in zip(texts, labels, strict=True)]
    assert mean_auc(marked, labels) > 0.95
