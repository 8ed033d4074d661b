"""Fewer features: the best by a ranking, or the leading principal components."""

import math
from dataclasses import replace

import numpy as np
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.feature_selection import RFE
from sklearn.linear_model import LogisticRegression

from omopfeat.evaluation.splits import Flags, Floats
from omopfeat.evaluation.univariate import chi_squared, mutual_information, t_statistics
from omopfeat.models.inputs import demographic
from omopfeat.models.memory import require_memory
from omopfeat.models.sample import Ranking, Sample
from omopfeat.models.scaling import scaled_for_a_line, standardised
from omopfeat.models.steps import Matrix, Projection, Select
from omopfeat.study.training import Training
from omopfeat.study.variants import Reduction

_STATISTICS = {"ttest": t_statistics, "chi2": chi_squared, "mutual_information": mutual_information}


def select(sample: Sample, rule: Reduction) -> Sample:
    """Keep the best features. Age and sex are not ranked, and stay."""
    always = demographic(sample.columns)
    ranked = np.flatnonzero(~always)
    if not len(ranked):
        return sample
    X = sparse.csr_matrix(sample.X[:, ranked])
    if rule.by == "elimination":
        merit = _eliminate(X, sample.y, _count(rule, len(ranked)))
        count = len(ranked)
    else:
        merit = _STATISTICS[rule.by](X, sample.y)
        count = _count(rule, int(np.count_nonzero(merit)))
    best = np.argsort(-merit, kind="stable")[: min(count, np.count_nonzero(merit))]
    stays = np.union1d(np.flatnonzero(always), ranked[best])
    ranking = Ranking(rule.by, sample.kept[ranked[best]], merit[best])
    sample = replace(sample, X=sample.X[:, stays], ranking=ranking)
    if sample.steps and len(stays):  # the features that go still count towards a row's length
        return replace(sample, steps=(*sample.steps, Select(stays.astype(np.int32))), read=stays)
    columns = sample.columns.iloc[stays].reset_index(drop=True)
    return replace(sample, kept=sample.kept[stays], columns=columns, steps=())


def _count(rule: Reduction, features: int) -> int:
    return rule.top or math.ceil(round(features * (rule.percent or 100) / 100, 9))


def _eliminate(X: sparse.csr_matrix, y: Flags, count: int) -> Floats:
    """The size of the standardised weight of each feature that survives, and 0 for the rest."""
    scaled, model = scaled_for_a_line(X)[0], LogisticRegression(C=0.01, max_iter=1000)
    if count >= X.shape[1]:
        return np.asarray(np.abs(model.fit(scaled, y).coef_[0]))
    search = RFE(model, n_features_to_select=count, step=0.1).fit(scaled, y)
    merit = np.zeros(X.shape[1])
    merit[search.support_] = np.abs(search.estimator_.coef_[0])
    return merit


def project(sample: Sample, rule: Reduction, training: Training) -> Sample:
    """Replace the features with the leading components of their standardised values."""
    rows, features = sample.X.shape
    count = min(rule.top or features, features, rows - 1)
    # ARPACK never forms the covariance, but it reads every row hundreds of times. That pays off
    # only for a small part of the spectrum, and not where the rows far outnumber the features.
    few = 4 * count < min(rows, features) and rows < max(10 * features, features**2 / 100)
    # Every fold holds its components at once, and a fit copies them at up to 16 bytes a value.
    cells = 5 * rows * count + 4 * features * count + (0 if few else 3 * min(rows, features) ** 2)
    require_memory(
        8 * cells * (training.folds + 1),
        f"PCA makes a dense matrix of {rows:,} entries by {count:,} components for each fold, and",
        "Lower pca_components, raise min_prevalence, or leave out the pca variant.",
    )
    scaled, factors = standardised(sample.X)
    if not factors.any():
        return sample
    if few or features <= rows:
        pca = PCA(count, svd_solver="arpack" if few else "covariance_eigh")
        pca.set_params(random_state=training.seed).fit(scaled)
        loadings, shares, mean = pca.components_, pca.explained_variance_ratio_, pca.mean_
    else:
        loadings, shares, mean = _wide_pca(scaled, count)
    # Past the data's rank a component is rounding error, which a model would scale up and fit.
    wanted = (shares > 1e-9) & (shares.cumsum() - shares < (rule.variance or 1))
    loadings = loadings[wanted]
    step = Projection(np.ascontiguousarray((loadings * factors).T), -(loadings @ mean))
    return replace(sample, X=step(sample.X), steps=(*sample.steps, step), shares=loadings.T**2)


def _wide_pca(X: Matrix, count: int) -> tuple[Floats, Floats, Floats]:
    """Loadings, shares of variance and the mean, from the rows' products with each other.

    Notes give far more features than rows, and the features' covariance would not fit in memory.
    """
    X = sparse.csr_matrix(X)
    products = (X @ X.T).toarray()
    products -= products.mean(axis=0)
    products -= products.mean(axis=1, keepdims=True)
    variances, vectors = np.linalg.eigh(products)
    shares = variances[::-1][:count] / variances.sum()
    loadings = (X.T @ vectors[:, ::-1][:, :count]).T
    loadings /= np.maximum(np.linalg.norm(loadings, axis=1, keepdims=True), 1e-300)
    return loadings, shares, np.asarray(X.mean(axis=0)).ravel()
