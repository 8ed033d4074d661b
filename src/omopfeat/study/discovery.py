"""The [discovery] table of a study."""

import math
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from omopfeat.study.section import AtLeastOne, Section, Text, suggest

TOKEN_ANNOTATIONS = ("number", "stem", "lemma", "pos")
SEQUENCE_ANNOTATIONS = ("concept", "chunk")
CLASSIFIERS = ("logistic", "naive_bayes", "adtree")
LONGEST = 20


def _among(what: str, known: tuple[str, ...]) -> AfterValidator:
    def check(names: tuple[str, ...]) -> tuple[str, ...]:
        for name in names:
            if name not in known:
                raise ValueError(f"unknown {what} {name!r}. {suggest(name, [*known])}")
        return tuple(name for name in known if name in names)

    return AfterValidator(check)


Annotations = Annotated[
    tuple[str, ...], _among("annotation", TOKEN_ANNOTATIONS + SEQUENCE_ANNOTATIONS)
]
Level = Annotated[float, Field(strict=True, gt=0, le=1)]
Switch = Annotated[bool, Field(strict=True)]


class Prediction(Section):
    """How well the patterns classify people whom the discovery has not seen."""

    bootstraps: Annotated[int, Field(strict=True, ge=0, le=1000)] = 25
    models: Annotated[tuple[str, ...], Field(min_length=1), _among("model", CLASSIFIERS)] = (
        CLASSIFIERS
    )
    compare: Annotated[tuple[Annotations, ...], Field(max_length=20)] = ()
    """Other sets of annotations to try on the same bootstrap samples."""


class Discovery(Section):
    """How to search notes for patterns."""

    outcome: Text | None = None
    """A numeric column of the cohort. None takes the study's label."""
    window: Text | None = None
    """None takes the study's first."""
    notes: Switch = True
    codes: Switch = True
    annotations: Annotations = ()
    max_length: Annotated[int, Field(strict=True, ge=1, le=LONGEST)] = 10
    max_tags: Annotated[int, Field(strict=True, ge=1, le=LONGEST)] = 2
    min_support: Annotated[int, Field(strict=True, ge=2, le=100_000)] = 5
    numeric: Switch = True
    repeated_numbers: Literal["drop_pattern", "drop_person"] = "drop_pattern"
    induction: Switch = True
    screen: Level = 0.1
    permutations: Annotated[int, Field(strict=True, ge=0, le=100_000)] = 499
    alpha: Level = 0.05
    top: AtLeastOne = 1000
    prediction: Prediction = Prediction()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.notes and not self.codes:
            raise ValueError("there is nothing to search. Set notes or codes to true.")
        if self.permutations and self.alpha * (self.permutations + 1) < 2 - 1e-9:
            raise ValueError(
                f"with {self.permutations} permutations little can pass alpha = {self.alpha}. "
                f"Use at least {math.ceil(2 / self.alpha - 1):,}, or 0 for no adjusted values."
            )
        return self
