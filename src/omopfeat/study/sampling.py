"""The settings of a cohort that is made of cases and a sample of controls."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from omopfeat.study.section import AtLeastOne, Section, Switch, Text
from omopfeat.study.windows import Window

Years = Annotated[int, Field(strict=True, ge=0, le=150)]
SEXES = {"female": 8532, "male": 8507}


class Confirmation(Section):
    """Events that confirm a case, in a window around its first diagnosis."""

    codes: Text
    """The name of a code set."""
    window: Window = (-math.inf, math.inf)
    """Days from the case's first event."""
    min_days: AtLeastOne = 1
    """Distinct days that must have an event."""


class Controls(Section):
    """How the controls are drawn: the [cohort.controls] table."""

    per_case: Annotated[int, Field(strict=True, ge=1, le=100)] = 4
    """Controls for each case."""
    match: tuple[Literal["age", "sex", "history", "sickness"], ...] = ()
    """The traits that a control shares with its case."""
    age_within: Annotated[int, Field(strict=True, ge=0, le=20)] = 0
    """Years by which a matched year of birth may differ."""
    index_date: Literal["case", "last_visit", "whole_record"] = "case"
    """A control's date: their case's, that of their last visit, or one that puts their whole record
    in every window."""
    weights: Switch = True
    """Weigh the controls up to the population. False measures the sample as it is."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.age_within and "age" not in self.match:
            raise ValueError('age_within only goes with match = ["age"]. Add that, or remove it.')
        return self
