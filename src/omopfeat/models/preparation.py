"""All that is learned from rows before a model sees them: the filter, the values and the variant.

`prepare` runs once for each fold and once for the whole training set, and is given no other rows.
A new selection or transformation is a function from `Sample` to `Sample`, called from there.
"""

import math
from dataclasses import dataclass, field, replace

import numpy as np
from imblearn.over_sampling import SMOTE
from scipy import sparse
from threadpoolctl import ThreadpoolController

from omopfeat.discovery.prediction import choose_columns
from omopfeat.evaluation.splits import Flags, Outcome, Positions
from omopfeat.evaluation.univariate import people_with
from omopfeat.features.matrix import FeatureMatrix
from omopfeat.models.inputs import Inputs, demographic, in_set, kinds
from omopfeat.models.reduction import project, select
from omopfeat.models.sample import Sample
from omopfeat.models.steps import Weighting
from omopfeat.study.notes import PATTERN_KIND
from omopfeat.study.training import Training, Values

# BLAS's sums and OpenMP's ties between neighbours depend on how many threads share the work.
# Some of these pools are limited for the whole process, and others for each thread.
NATIVE_THREADS = ThreadpoolController()
MIN_CELL_COUNT = 5
_MOST_COMPARED = 3000  # rows among which SMOTE finds neighbours, comparing each with every other


@dataclass(frozen=True)
class Recipe:
    """How some models want their features. Models with equal recipes share their folds."""

    inputs: Inputs = field(default_factory=Inputs)
    values: Values = "counts"
    min_cell_count: int = MIN_CELL_COUNT


def prepare(
    matrix: FeatureMatrix,
    outcome: Outcome,
    rows: Positions,
    variant: str,
    training: Training,
    min_prevalence: float,
    recipe: Recipe | None = None,
) -> Sample:
    recipe, parts = recipe or Recipe(), variant.split("+")
    X, people = matrix.X[rows], matrix.rows["person_id"].to_numpy()[rows]
    allowed = in_set(matrix.columns, training.feature_sets.get(parts[0]))
    # A word can be a name or a record number.
    words = np.flatnonzero(matrix.columns["domain"] == "note")
    if len(words):
        allowed[words] &= people_with(X[:, words], people) >= recipe.min_cell_count
    taken = np.flatnonzero(allowed)[recipe.inputs.takes(matrix.columns[allowed])]
    if len(taken) < X.shape[1]:
        X = X[:, taken]
    common = recipe.inputs.common(X, people, matrix.columns.iloc[taken], min_prevalence)
    y, groups = outcome.y[rows], outcome.groups[rows]
    patterns = np.flatnonzero(common & (kinds(matrix.columns) == PATTERN_KIND).to_numpy()[taken])
    if len(patterns):
        common[patterns] = choose_columns(X[:, patterns], y, len(np.unique(people)))
    columns = matrix.columns.iloc[taken[common]].reset_index(drop=True)
    fewest = min(len(np.unique(groups[y])), len(np.unique(groups[~y])))
    sample = Sample(X[:, np.flatnonzero(common)], y, groups, fewest, taken[common], columns)
    if len(sample.kept) and recipe.values != "counts":
        sample = _weigh(sample, recipe.values)
    with NATIVE_THREADS.limit(limits=1):
        for part in parts:
            sample = _vary(sample, part, training) if len(sample.kept) else sample
    return sample


def _vary(sample: Sample, name: str, training: Training) -> Sample:
    if rule := training.reduction(name):
        return project(sample, rule, training) if rule.by == "pca" else select(sample, rule)
    return _smote(sample, training) if name == "smote" else sample


def _weigh(sample: Sample, values: Values) -> Sample:
    """Divide each row's counts by its length, after weighing them by rarity for tf-idf."""
    weights = np.ones(len(sample.kept))
    if values == "tfidf":
        weights += np.log((1 + len(sample.y)) / (1 + (sample.X != 0).sum(axis=0).A1))
    step = Weighting(np.where(demographic(sample.columns), 0, weights), 1 if values == "tf" else 2)
    return replace(sample, X=step(sample.X), steps=(step,))


def _smote(sample: Sample, training: Training) -> Sample:
    """Add made-up rows of the smaller class, between real neighbours, until the classes match."""
    if sample.fewest < 2:
        return sample
    smote = SMOTE(k_neighbors=min(5, sample.fewest - 1), random_state=training.seed)
    Xs, ys = [sample.X], [sample.y]
    for rows in _parts(sample.y, training.seed):
        X, y = smote.fit_resample(sample.X[rows], sample.y[rows])
        Xs.append(X[len(rows) :])
        ys.append(y[len(rows) :])
    X = sparse.vstack([sparse.csr_matrix(each, dtype=np.float32) for each in Xs], format="csr")
    y = np.concatenate(ys)
    X.sort_indices()
    _, groups = np.unique(sample.groups, return_inverse=True)
    groups = np.append(groups, np.arange(len(groups), len(y)))
    return replace(sample, X=X, y=y, groups=groups)


def _parts(y: Flags, seed: int) -> list[Positions]:
    """The rows in random parts, with the same mix of classes and few enough of the smaller one."""
    count = math.ceil(np.bincount(y).min() / _MOST_COMPARED)
    line = np.lexsort((np.random.default_rng(seed).permutation(len(y)), y))
    return [np.sort(line[part::count]) for part in range(count)]
