"""What a study can name and compare in [training]: sets of features, and ways to reduce them."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from omopfeat.study.section import Many, Names, Section, Share


class FeatureSet(Section):
    """The columns in one of `domains` and of one of `kinds`. A key left out allows any."""

    domains: Names | None = None
    """The domains of its features. By default, any."""
    kinds: Names | None = None
    """The kinds of its features. By default, any."""
    windows: Names | None = None
    """The windows in which it is trained. By default, all."""


class Reduction(Section):
    """The `top` features or components, the best `percent`, or those that hold a `variance`."""

    by: Literal["ttest", "chi2", "mutual_information", "elimination", "pca"]
    """How features are ranked, or mixed."""
    top: Many | None = None
    """Keep this many features or components."""
    percent: Annotated[float, Field(strict=True, gt=0, le=100)] | None = None
    """Instead, this percentage of the features."""
    variance: Share | None = None
    """Instead, the components that hold this share of the variance."""

    @model_validator(mode="after")
    def _one_size(self) -> Self:
        self.exactly_one("top", "percent", "variance")
        size, other = ("variance", "percent") if self.by == "pca" else ("percent", "variance")
        if getattr(self, other) is not None:
            raise ValueError(f'{other} does not go with by = "{self.by}". Use top or {size}.')
        return self
