"""The [training] table of a study."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, ValidationInfo, field_validator, model_validator

from omopfeat.study.learners import SETTINGS, Share
from omopfeat.study.section import Section, suggest

MODELS = tuple(SETTINGS)
VARIANTS = ("plain", "smote", "pca")

Names = Annotated[tuple[str, ...], Field(min_length=1)]


class Target(Section):
    """A precision or a recall for the threshold to reach."""

    precision: Share | None = None
    recall: Share | None = None

    @model_validator(mode="after")
    def _exactly_one(self) -> Self:
        if (self.precision is None) == (self.recall is None):
            raise ValueError("give exactly one of precision and recall.")
        return self


Threshold = Literal["f1", "youden"] | Share | Target


class Training(Section):
    """Which models to train, and how to split, choose and evaluate."""

    models: Names = ("lasso", "rf", "gbm", "xgb")
    variants: Names = ("plain",)
    variant_windows: Names | None = None
    threshold: Threshold = "f1"
    test_fraction: Annotated[float, Field(strict=True, gt=0, lt=1)] = 0.2
    choose_from: Names | None = None
    seed: Annotated[int, Field(strict=True, ge=0, lt=2**32)] = 1
    pca_components: Annotated[int, Field(strict=True, ge=1)] = 50
    folds: Annotated[int, Field(strict=True, ge=2, le=100)] = 5
    bootstraps: Annotated[int, Field(strict=True, ge=0, le=100_000)] = 1000
    tune: Annotated[bool, Field(strict=True)] = False
    positive_unlabelled: Annotated[bool, Field(strict=True)] = False
    label_frequency: Share | None = None
    settings: dict[str, dict[str, Any]] = Field(default_factory=dict)

    def variants_in(self, window: str) -> tuple[str, ...]:
        """The variants to train in one window."""
        if self.variant_windows is None or window in self.variant_windows:
            return self.variants
        return tuple(variant for variant in self.variants if variant == "plain")

    @field_validator("models", "variants")
    @classmethod
    def _known_once(cls, names: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        known = MODELS if info.field_name == "models" else VARIANTS
        for name in names:
            if name not in known:
                raise ValueError(f"unknown name {name!r}. {suggest(name, list(known))}")
            if names.count(name) > 1:
                raise ValueError(f"{name!r} is listed twice. List it once.")
        return names

    @field_validator("threshold", mode="before")
    @classmethod
    def _one_message_for_a_threshold(cls, rule: Any) -> Any:
        # Left to itself, pydantic reports a failure for each member of the union.
        if isinstance(rule, dict | Target):
            return Target.model_validate(rule)
        if rule in ("f1", "youden") or (type(rule) in (int, float) and 0 < rule <= 1):
            return rule
        raise ValueError(
            f'{rule!r} is no threshold. Use "f1", "youden", a number above 0 and at most 1, '
            "{ precision = 0.9 } or { recall = 0.9 }."
        )

    @field_validator("settings")
    @classmethod
    def _valid_settings(cls, tables: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
        # The tables are kept as written, since tuning varies only what the study leaves unset.
        for name, table in tables.items():
            if name not in SETTINGS:
                raise ValueError(f"unknown model {name!r}. {suggest(name, list(MODELS))}")
            try:
                SETTINGS[name].model_validate(table)
            except ValidationError as error:
                problems = error.errors()
                if not problems[0]["loc"]:
                    raise ValueError(f"{name}: {problems[0]['ctx']['error']}") from None
                key = problems[0]["loc"][0]
                wanted = " or ".join(
                    problem["msg"].removeprefix("Input should be ")
                    for problem in problems
                    if problem["loc"][0] == key
                )
                raise ValueError(f"{name}.{key} is {table[str(key)]!r}. Use {wanted}.") from None
        return tables

    @model_validator(mode="after")
    def _no_setting_without_effect(self) -> Self:
        if self.label_frequency and not self.positive_unlabelled:
            raise ValueError("label_frequency only goes with positive_unlabelled = true.")
        return self

    @model_validator(mode="after")
    def _something_to_choose_from(self) -> Self:
        if self.choose_from and not any(map(self.variants_in, self.choose_from)):
            raise ValueError(
                'no model is trained in the windows of choose_from. Add "plain" to variants, '
                "or one of those windows to variant_windows."
            )
        return self
