"""Training one window's models. Nothing here reads a test row."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from omopfeat.evaluation.splits import Floats, Outcome, Positions, Split
from omopfeat.evaluation.thresholds import choose_threshold
from omopfeat.features.matrix import FeatureMatrix
from omopfeat.models.calibration import calibrate, log_loss
from omopfeat.models.fitted import FittedModel, Trained
from omopfeat.models.learner import Learner, Settings
from omopfeat.models.learners import learner_of
from omopfeat.models.preparation import MIN_CELL_COUNT, NATIVE_THREADS, Recipe, prepare
from omopfeat.models.sample import Fit, Sample
from omopfeat.models.steps import Linear, Matrix, apply
from omopfeat.models.vote import vote
from omopfeat.models.workers import parallel
from omopfeat.study.training import Training


@dataclass(frozen=True, eq=False)
class _Fold:
    sample: Sample
    rows: Positions  # left out of the sample
    X: Matrix  # of those rows, prepared as the sample was


def require_models(training: Training) -> None:
    """Refuse a model that cannot be trained on this machine. It is quick, and needs no data."""
    for method in training.models:
        if method != "vote":
            learner_of(method).require(training)


def completed(
    matrix: FeatureMatrix, split: Split, training: Training, min_prevalence: float
) -> FeatureMatrix:
    """The matrix with the empty columns that the study's models add."""
    for method in training.models:
        if method != "vote":
            matrix = learner_of(method).inputs.complete(matrix, split.train, min_prevalence)
    return matrix


def methods_in(variant: str, training: Training) -> list[str]:
    """The study's models that have this variant."""
    plain = variant == "plain" or variant in training.feature_sets
    return [
        method
        for method in training.models
        if plain or method == "vote" or learner_of(method).inputs.has_variants
    ]


def train(
    matrix: FeatureMatrix,
    window: str,
    variant: str,
    outcome: Outcome,
    split: Split,
    training: Training,
    min_prevalence: float,
    done: Callable[[], None],
    min_cell_count: int = MIN_CELL_COUNT,
) -> list[Trained]:
    """Fit each of the study's models on one variant of one window, calling `done` after each."""
    methods, known = methods_in(variant, training), outcome[split.scored]

    def prepare_fold(recipe: Recipe, rows: tuple[Positions, Positions]) -> _Fold:
        sample = prepare(matrix, outcome, rows[0], variant, training, min_prevalence, recipe)
        return _Fold(sample, rows[1], apply(sample.steps, matrix.X[rows[1]][:, sample.kept]))

    def train_one(whole: Sample, folds: list[_Fold], method: str) -> Trained:
        learner = learner_of(method)
        candidates = learner.candidates(method, whole, training) if len(whole.kept) else [{}]
        settings, score = _search(learner, candidates, folds, known, training.seed)
        fit = _fit(learner, whole, settings, training.seed)
        sigmoid = calibrate(score, known)
        threshold, met = choose_threshold(known, sigmoid(score), training.threshold)
        pipeline = (*whole.steps, *fit.steps, sigmoid)
        model = FittedModel(method, window, variant, threshold, whole.columns, pipeline)
        importance = learner.importance(whole, fit) if len(whole.kept) else fit.importance
        signs, used = fit.signs, whole.kept[whole.used]
        if whole.shares is not None:
            importance, signs = whole.shares @ importance, None
        done()
        return Trained(
            model, whole.kept, used, score, settings, importance, signs, met, whole.ranking
        )

    recipes: dict[Recipe, list[str]] = {}
    for method in methods:
        if method != "vote":
            inputs = learner_of(method).inputs
            values = training.values_for(method) if inputs.has_variants else "counts"
            recipes.setdefault(Recipe(inputs, values, min_cell_count), []).append(method)

    trained: list[Trained] = []
    rows = [(split.train, split.train[:0]), *split.folds()]
    # scikit-learn swaps the warning filters as it works, which threads can leave astray.
    with NATIVE_THREADS.limit(limits=1), warnings.catch_warnings():
        for recipe, names in recipes.items():
            last, *folds = parallel(partial(prepare_fold, recipe), rows)
            # All at once, so that one model fills the cores that another's last fold leaves idle.
            trained += parallel(partial(train_one, last.sample, folds), names, threads=len(names))
    if "vote" in methods:
        members = [each for each in trained if len(each.kept)]
        trained.append(vote(matrix, members or trained, known, training))
        done()
    return sorted(trained, key=lambda each: methods.index(each.model.method))


def _search(
    learner: Learner, candidates: list[Settings], folds: list[_Fold], known: Outcome, seed: int
) -> tuple[Settings, Floats]:
    """The candidate with the least out-of-fold log-loss, and its scores for the training rows."""
    tried: list[Floats] = []
    losses: list[float] = []
    for settings in candidates:
        tried.append(_out_of_fold(learner, settings, folds, seed))
        losses.append(log_loss(tried[-1], known, learner.log_odds))
        best = int(np.argmin(losses))
        if len(tried) - 1 - best == learner.patience:
            break
    return candidates[best], tried[best]


def _out_of_fold(learner: Learner, settings: Settings, folds: list[_Fold], seed: int) -> Floats:
    def score(fold: _Fold) -> Floats:
        fit = _fit(learner, fold.sample, settings and learner.in_folds(settings), seed)
        return np.asarray(apply(fit.steps, fold.X))

    order = np.argsort(np.concatenate([fold.rows for fold in folds]))
    return np.concatenate(parallel(score, folds))[order]


def _fit(learner: Learner, sample: Sample, settings: Settings, seed: int) -> Fit:
    if settings and len(sample.kept):
        return learner.fit(sample, settings, seed)
    nothing = np.zeros(sample.X.shape[1])
    return Fit((Linear(nothing, 0.0),), nothing)
