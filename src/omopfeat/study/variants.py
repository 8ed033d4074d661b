"""What a study can name and compare in [training]: sets of features, and ways to reduce them."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from omopfeat.study.section import Section

Names = Annotated[tuple[str, ...], Field(min_length=1)]


class FeatureSet(Section):
    """The columns in one of `domains` and of one of `kinds`. A key left out allows any."""

    domains: Names | None = None
    kinds: Names | None = None
    windows: Names | None = None
    """The windows in which the set is trained. None is all."""


class Reduction(Section):
    """The `top` features or components, the best `percent`, or those that hold a `variance`."""

    by: Literal["ttest", "chi2", "mutual_information", "elimination", "pca"]
    top: Annotated[int, Field(strict=True, ge=1)] | None = None
    percent: Annotated[float, Field(strict=True, gt=0, le=100)] | None = None
    variance: Annotated[float, Field(strict=True, gt=0, le=1)] | None = None

    @model_validator(mode="after")
    def _one_size(self) -> Self:
        self.exactly_one("top", "percent", "variance")
        size, other = ("variance", "percent") if self.by == "pca" else ("percent", "variance")
        if getattr(self, other) is not None:
            raise ValueError(f'{other} does not go with by = "{self.by}". Use top or {size}.')
        return self
