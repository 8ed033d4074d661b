"""Training one window's models. Nothing here reads a test row."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from omopfeat.evaluation.splits import Floats, Outcome, Positions, Split
from omopfeat.evaluation.thresholds import choose_threshold
from omopfeat.features.matrix import FeatureMatrix
from omopfeat.models.calibration import calibrate, log_loss
from omopfeat.models.fitted import FittedModel
from omopfeat.models.inputs import Inputs
from omopfeat.models.learners import LEARNERS, Fit, Learner, Settings
from omopfeat.models.preparation import NATIVE_THREADS, Sample, prepare
from omopfeat.models.steps import Linear, Matrix, apply
from omopfeat.models.workers import parallel
from omopfeat.study.training import Training


@dataclass(frozen=True, eq=False)
class Trained:
    """A model, and what its training showed."""

    model: FittedModel
    kept: Positions  # of the model's columns in the window's matrix
    score: Floats  # out of fold and not calibrated, for each training row
    out_of_fold: Floats  # the probability that the score gives
    settings: Settings
    importance: Floats  # of each of the model's columns
    signs: Floats | None
    target_met: bool


@dataclass(frozen=True, eq=False)
class _Fold:
    sample: Sample
    rows: Positions  # left out of the sample
    X: Matrix  # of those rows, prepared as the sample was


def train(
    matrix: FeatureMatrix,
    window: str,
    variant: str,
    outcome: Outcome,
    split: Split,
    training: Training,
    min_prevalence: float,
    done: Callable[[], None],
) -> list[Trained]:
    """Fit each of the study's models on one variant of one window, calling `done` after each."""
    methods: dict[Inputs, list[str]] = {}
    for method in training.models:
        if variant == "plain" or LEARNERS[method].inputs.has_variants:
            methods.setdefault(LEARNERS[method].inputs, []).append(method)
    return [
        trained
        for inputs, names in methods.items()
        for trained in _train(
            matrix, window, variant, outcome, split, training, min_prevalence, done, inputs, names
        )
    ]


def _train(
    matrix: FeatureMatrix,
    window: str,
    variant: str,
    outcome: Outcome,
    split: Split,
    training: Training,
    min_prevalence: float,
    done: Callable[[], None],
    inputs: Inputs,
    methods: list[str],
) -> list[Trained]:
    def prepare_fold(rows: tuple[Positions, Positions]) -> _Fold:
        sample = prepare(matrix, outcome, rows[0], variant, training, min_prevalence, inputs)
        return _Fold(sample, rows[1], apply(sample.steps, matrix.X[rows[1]][:, sample.kept]))

    def train_one(method: str) -> Trained:
        learner = LEARNERS[method]
        candidates = learner.candidates(method, whole, training) if len(whole.kept) else [{}]
        settings, score = _search(learner, candidates, folds, known, training.seed)
        fit = _fit(learner, whole, settings, training.seed)
        sigmoid = calibrate(score, known)
        out_of_fold = sigmoid(score)
        threshold, met = choose_threshold(known, out_of_fold, training.threshold)
        pipeline = (*whole.steps, *fit.steps, sigmoid)
        model = FittedModel(method, window, variant, threshold, whole.columns, pipeline)
        importance = learner.importance(whole, fit) if len(whole.kept) else fit.importance
        signs = fit.signs
        if whole.shares is not None:
            importance, signs = whole.shares @ importance, None
        done()
        return Trained(model, whole.kept, score, out_of_fold, settings, importance, signs, met)

    # scikit-learn swaps the warning filters as it works, which threads can leave astray.
    with NATIVE_THREADS.limit(limits=1), warnings.catch_warnings():
        last, *folds = parallel(prepare_fold, [(split.train, split.train[:0]), *split.folds()])
        whole, known = last.sample, outcome[split.train]
        # All at once, so that one model fills the cores that another's last fold leaves idle.
        return parallel(train_one, methods, threads=len(methods))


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
