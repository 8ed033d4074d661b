"""The [training] table of a study."""

import datetime
import re
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, ValidationError, ValidationInfo, field_validator, model_validator

from omopfeat.study.learners import SETTINGS, Share
from omopfeat.study.section import Section, suggest
from omopfeat.study.variants import FeatureSet, Names, Reduction

MODELS = tuple(SETTINGS)
VARIANTS = ("plain", "smote", "pca")

Values = Literal["counts", "tf", "unit", "tfidf"]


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
    variant_sets: Names | None = None
    threshold: Threshold = "f1"
    test_fraction: Annotated[float, Field(strict=True, gt=0, lt=1)] = 0.2
    test_folds: Annotated[int, Field(strict=True, ge=2, le=100)] | None = None
    development_fraction: Annotated[float, Field(strict=True, gt=0, lt=1)] | None = None
    test_from: datetime.date | None = None
    choose_from: Names | None = None
    seed: Annotated[int, Field(strict=True, ge=0, lt=2**32)] = 1
    pca_components: Annotated[int, Field(strict=True, ge=1)] = 50
    folds: Annotated[int, Field(strict=True, ge=2, le=100)] = 5
    bootstraps: Annotated[int, Field(strict=True, ge=0, le=100_000)] = 1000
    tune: Annotated[bool, Field(strict=True)] = False
    positive_unlabelled: Annotated[bool, Field(strict=True)] = False
    label_frequency: Share | None = None
    values: Values | dict[str, Values] = "counts"
    feature_sets: dict[str, FeatureSet] = Field(default_factory=dict)
    reductions: dict[str, Reduction] = Field(default_factory=dict)
    settings: dict[str, dict[str, Any]] = Field(default_factory=dict)

    @property
    def learns_from(self) -> tuple[str, ...]:
        """The splits whose entries the saved model is trained on."""
        return ("cv", "test") if self.test_folds else ("cv",)

    def variants_in(self, window: str) -> tuple[str, ...]:
        """The variants to train in one window, each after its feature set if there are any."""
        variants = self.variants
        if self.variant_windows is not None and window not in self.variant_windows:
            variants = tuple(variant for variant in variants if variant == "plain")
        if not self.feature_sets:
            return variants
        return tuple(
            name if variant == "plain" else f"{name}+{variant}"
            for name, features in self.feature_sets.items()
            if window in (features.windows or [window])
            for variant in variants
            if variant == "plain" or name in (self.variant_sets or [name])
        )

    def reduction(self, name: str) -> Reduction | None:
        """What one part of a variant's name does to the features, if it reduces them."""
        pca = Reduction(by="pca", top=self.pca_components)
        return pca if name == "pca" else self.reductions.get(name)

    def values_for(self, model: str) -> Values:
        return self.values.get(model, "counts") if isinstance(self.values, dict) else self.values

    def can_be_saved(self, model: str) -> bool:
        """Whether a model holds no patient's row, or the study allows that."""
        holds_rows = model in ("rbf_svm", "vote") and "rbf_svm" in self.models
        return not holds_rows or self.settings.get("rbf_svm", {}).get("share_patient_rows", False)

    @model_validator(mode="before")
    @classmethod
    def _every_reduction_by_default(cls, settings: Any) -> Any:
        if isinstance(settings, dict) and isinstance(settings.get("reductions"), dict):
            return {"variants": ("plain", *settings["reductions"])} | settings
        return settings

    @field_validator("models", "variants")
    @classmethod
    def _known_once(cls, names: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        for name in names:
            if info.field_name == "models" and name not in MODELS:
                raise ValueError(f"unknown name {name!r}. {suggest(name, list(MODELS))}")
            if names.count(name) > 1:
                raise ValueError(f"{name!r} is listed twice. List it once.")
        return names

    @field_validator("values", mode="before")
    @classmethod
    def _one_message_for_values(cls, values: Any) -> Any:
        known = list(get_args(Values))
        for each in values.values() if isinstance(values, dict) else [values]:
            if each not in known:
                raise ValueError(f"unknown values {each!r}. {suggest(str(each), known)}")
        return values

    @field_validator("test_from", mode="before")
    @classmethod
    def _a_date_and_not_a_year(cls, day: Any) -> Any:
        # Pydantic would read a number as seconds since 1970.
        if isinstance(day, int | float) or (isinstance(day, str) and "-" not in day):
            raise ValueError(f"{day!r} is not a date. Write one such as 2019-01-01.")
        return day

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
        self.only_with("development_fraction", "test_folds")
        designs = ("test_fraction", "test_folds", "test_from")
        given = [key for key in designs if getattr(self, key) != Training.model_fields[key].default]
        if len(given) > 1:
            raise ValueError(f"{' and '.join(given)} each say who is tested. Keep one.")
        for model in self.values if isinstance(self.values, dict) else ():
            if model not in MODELS:
                raise ValueError(f"values: unknown model {model!r}. {suggest(model, list(MODELS))}")
        return self

    @model_validator(mode="after")
    def _variants_make_sense(self) -> Self:
        names = [*VARIANTS, *self.reductions, *self.feature_sets]
        for name in names:
            if names.count(name) > 1 or not re.fullmatch(r"[\w.%-]+( [\w.%-]+)*", name):
                raise ValueError(
                    f"{name!r} cannot name a feature set or a reduction. Use letters, digits and "
                    "_, in a name that no other set, reduction or variant has."
                )
        for name in self.variant_sets or ():
            if name not in self.feature_sets:
                hint = suggest(name, list(self.feature_sets))
                raise ValueError(f"variant_sets: {name!r} is no feature set. {hint}")
        # 0 selects, 1 mixes and 2 resamples, which is the only order in which they work.
        stages = {name: int(each.by == "pca") for name, each in self.reductions.items()}
        stages |= {"pca": 1, "smote": 2}
        for variant in self.variants:
            parts = [] if variant == "plain" else variant.split("+")
            for part in parts:
                if part not in stages:
                    hint = suggest(part, [*VARIANTS, *self.reductions])
                    raise ValueError(f"variants: unknown name {part!r}. {hint}")
            order = [stages[part] for part in parts]
            if order != sorted(set(order)):
                raise ValueError(
                    f"variants: {variant!r} is out of order. Join at most one selection, one PCA "
                    "and smote, in that order."
                )
            if 1 in order and "complement_nb" in self.models:
                raise ValueError(
                    f"complement_nb needs counts, which the variant {variant!r} does not give. "
                    "Leave out one of them."
                )
        return self

    @model_validator(mode="after")
    def _a_model_to_save(self) -> Self:
        if "vote" in self.models and len(self.models) < 3:
            raise ValueError("models: a vote needs at least two other models. Add some.")
        if not any(map(self.can_be_saved, self.models)):
            raise ValueError(
                "rbf_svm holds patients' rows, so it cannot become the model file. Add another "
                "model, or allow it with share_patient_rows = true in [training.settings.rbf_svm]."
            )
        return self

    @model_validator(mode="after")
    def _the_cnn_is_trained_as_asked(self) -> Self:
        if "cnn" in self.models and "plain" not in self.variants:
            raise ValueError('variants: cnn has no variant but "plain". Add that to the list.')
        for model in {"cnn", "vote"} & set(self.values if isinstance(self.values, dict) else ()):
            raise ValueError(f"values: {model} reads no counts. Remove it from that table.")
        return self

    @model_validator(mode="after")
    def _something_to_choose_from(self) -> Self:
        if self.choose_from and not any(map(self.variants_in, self.choose_from)):
            raise ValueError(
                'no model is trained in the windows of choose_from. Add "plain" to variants, '
                "or one of those windows to variant_windows."
            )
        return self
