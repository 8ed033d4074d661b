"""The weighted vote of a variant's other models."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from omopfeat.evaluation.metrics import Prediction, measure
from omopfeat.evaluation.splits import Floats, Outcome
from omopfeat.evaluation.thresholds import choose_threshold
from omopfeat.features.matrix import FeatureMatrix
from omopfeat.models.calibration import calibrate
from omopfeat.models.fitted import FittedModel, Trained
from omopfeat.models.steps import Matrix, Pipelines, Select, Shape, Step, apply, require
from omopfeat.study.learners import VoteSettings
from omopfeat.study.training import Training


@dataclass(frozen=True, eq=False)
class Vote:
    """Features to a score: the sum of the `weights` of the members that flag a row.

    A `soft` vote adds up their probabilities instead, each times its weight.
    """

    members: Pipelines
    weights: Floats
    thresholds: Floats
    soft: float

    def __call__(self, X: Matrix) -> Floats:
        return self.tally([apply(member, X) for member in self.members])

    def tally(self, probabilities: Sequence[Floats]) -> Floats:
        score = np.zeros(len(probabilities[0]))
        for each, weight, threshold in zip(
            probabilities, self.weights, self.thresholds, strict=True
        ):
            score += weight * (each if self.soft else each >= threshold)
        return score

    def check(self, shape: Shape) -> Shape:
        fits = self.weights.shape == self.thresholds.shape == (len(self.members),)
        require(fits and self.members, "the vote's weights do not fit its members")
        for member in self.members:
            output = shape
            for step in member:
                output = step.check(output)
            require(len(shape) == 1 and output == (), "a member of the vote gives no score")
        return ()


def vote(
    matrix: FeatureMatrix, members: Sequence[Trained], known: Outcome, training: Training
) -> Trained:
    """Weigh each member by its out-of-fold F1. Nothing is trained again."""
    settings = VoteSettings.model_validate(training.settings.get("vote", {}))
    kept = np.unique(np.concatenate([each.kept for each in members]))
    used = np.unique(np.concatenate([each.used for each in members]))
    predictions = [Prediction(each.out_of_fold, each.model.threshold) for each in members]
    # The floor leaves an equal vote if no member finds a case.
    f1 = np.array([each["f1"] for each in measure(known, dict(enumerate(predictions))).values()])
    weights = (f1 + 1e-9) / (f1 + 1e-9).sum()

    def pipeline(member: Trained) -> tuple[Step, ...]:
        columns = Select(np.searchsorted(kept, member.kept).astype(np.int32))
        return (columns, *member.model.pipeline)

    thresholds = np.array([each.threshold for each in predictions])
    step = Vote(tuple(map(pipeline, members)), weights, thresholds, settings.voting == "soft")
    score = step.tally([each.out_of_fold for each in members])
    sigmoid = calibrate(score, known)
    threshold, met = choose_threshold(known, sigmoid(score), training.threshold)
    importance = np.zeros(len(used))
    for weight, each in zip(weights, members, strict=True):
        importance[np.searchsorted(used, each.used)] += weight * each.shares
    first, columns = members[0].model, matrix.columns.iloc[kept].reset_index(drop=True)
    model = FittedModel("vote", first.window, first.variant, threshold, columns, (step, sigmoid))
    named = {each.model.method: float(weights[n]) for n, each in enumerate(members)}
    described = settings.model_dump() | {"weights": named}
    return Trained(model, kept, used, score, described, importance, None, met)
