"""The [discovery] table of a study."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from omopfeat.study.section import Among, AtLeastOne, Section, Share, Switch, Text

TOKEN_ANNOTATIONS = ("number", "stem", "lemma", "pos")
SEQUENCE_ANNOTATIONS = ("concept", "chunk")
CLASSIFIERS = ("logistic", "bernoulli_nb", "adtree")
LONGEST = 20

Annotations = Annotated[
    tuple[str, ...], Among("annotation", TOKEN_ANNOTATIONS + SEQUENCE_ANNOTATIONS, sort=True)
]
Classifiers = Annotated[
    tuple[str, ...], Field(min_length=1), Among("model", CLASSIFIERS, sort=True)
]


class Prediction(Section):
    """How well the patterns classify people whom the discovery has not seen."""

    bootstraps: Annotated[int, Field(strict=True, ge=0, le=1000)] = 25
    """Samples to train on. 0 skips the prediction."""
    models: Classifiers = CLASSIFIERS
    """The classifiers to train."""
    compare: Annotated[tuple[Annotations, ...], Field(max_length=20)] = ()
    """Other sets of annotations to try on the same bootstrap samples."""


class Discovery(Section):
    """How to search notes for patterns."""

    outcome: Text | None = None
    """A numeric column of the cohort. By default, the study's label."""
    window: Text | None = None
    """The window whose notes are read. By default, the study's first."""
    notes: Switch = True
    """Search the notes."""
    codes: Switch = True
    """Test the presence of each coded feature too."""
    annotations: Annotations = ()
    """What a token or a run of tokens can also take part as."""
    max_length: Annotated[int, Field(strict=True, ge=1, le=LONGEST)] = 10
    """The most tokens in a pattern."""
    max_tags: Annotated[int, Field(strict=True, ge=1, le=LONGEST)] = 2
    """The most tags in a pattern."""
    min_people: Annotated[int, Field(strict=True, ge=2, le=100_000)] = 5
    """The fewest people who must have a pattern."""
    numeric: Switch = True
    """Test the numbers that stand in a pattern."""
    repeated_numbers: Literal["drop_pattern", "drop_person"] = "drop_pattern"
    """What to leave out when someone has a numeric pattern twice."""
    induction: Switch = True
    """Fold similar n-grams into expressions."""
    screen: Share = 0.1
    """The p-value under which n-grams are folded, and patterns are used to predict."""
    permutations: Annotated[int, Field(strict=True, ge=0, le=100_000)] = 499
    """Permutations behind the adjusted values. 0 gives none."""
    alpha: Annotated[float, Field(strict=True, ge=1e-9, le=1)] = 0.05
    """The level at which an adjusted value passes."""
    top: AtLeastOne = 1000
    """Patterns of each kind to list, besides all that pass."""
    prediction: Prediction = Prediction()
    """How well the patterns classify people whom the search has not seen."""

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
