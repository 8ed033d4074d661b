"""The [training] table of a study."""

import re
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, ValidationError, field_validator, model_validator

from omopfeat.study.learners import SETTINGS
from omopfeat.study.section import (
    MOST_NAMES,
    Among,
    Date,
    Many,
    Names,
    Section,
    Share,
    Switch,
    Text,
    require_known,
    suggest,
)
from omopfeat.study.variants import FeatureSet, Reduction

VARIANTS = ("plain", "smote", "pca")

Values = Literal["counts", "tf", "unit", "tfidf"]


class Target(Section):
    """A precision or a recall for the threshold to reach."""

    precision: Share | None = None
    """The most recall at this precision."""
    recall: Share | None = None
    """Instead, the highest threshold with this recall."""

    @model_validator(mode="after")
    def _exactly_one(self) -> Self:
        self.exactly_one("precision", "recall")
        return self


Threshold = Literal["f1", "youden"] | Share | Target


class Training(Section):
    """Which models to train, and how to split, choose and evaluate."""

    models: Annotated[Names, Among("name", (*SETTINGS,))] = ("lasso", "rf", "gbm", "xgb")
    """The models to train in every window."""
    variants: Names = ("plain",)
    """"plain", "smote", "pca" or a reduction, or several joined by "+". The default includes every
    reduction."""
    variant_windows: Names | None = None
    """The windows that get variants other than "plain". By default, all."""
    variant_sets: Names | None = None
    """The feature sets that get them. By default, all."""
    threshold: Threshold = "f1"
    """How the probability from which an entry is flagged is chosen, or that probability."""
    test_fraction: Annotated[float, Field(strict=True, gt=0, lt=1)] = 0.2
    """The share of people held out, among cases and non-cases alike."""
    test_folds: Annotated[int, Field(strict=True, ge=2, le=100)] | None = None
    """Instead, test everyone, in this many rounds."""
    development_fraction: Annotated[float, Field(strict=True, gt=0, lt=1)] | None = None
    """With `test_folds`: the share of people kept apart to tune, calibrate and choose on."""
    test_from: Date | None = None
    """Instead, test the people whose first index date is this day or later."""
    choose_from: Names | None = None
    """The windows whose models can become the chosen one. By default, all."""
    seed: Annotated[int, Field(strict=True, ge=0, lt=2**32)] = 1
    """The same study, seed and data give the same results."""
    pca_components: Many = 50
    """The most components that the variant "pca" keeps."""
    folds: Annotated[int, Field(strict=True, ge=2, le=100)] = 5
    """Folds of the training set."""
    bootstraps: Annotated[int, Field(strict=True, ge=0, le=100_000)] = 1000
    """Resamples behind each interval. 0 leaves the intervals out."""
    tune: Switch = False
    """Try several values of the settings that the study leaves unset, on the folds."""
    positive_unlabelled: Switch = False
    """Take the non-cases as unlabelled, with cases among them."""
    label_frequency: Share | None = None
    """The share of cases that are labelled. By default, it is estimated."""
    values: Values | dict[str, Values] = "counts"
    """How counts are weighted, for all models or for each by name."""
    feature_sets: dict[Text, FeatureSet] = Field(default_factory=dict, max_length=MOST_NAMES)
    """Sets of features to compare."""
    reductions: dict[Text, Reduction] = Field(default_factory=dict, max_length=MOST_NAMES)
    """Ways to reduce the features, each of which is a variant."""
    settings: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """Each model's own settings, by its name."""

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

    @field_validator("values", mode="before")
    @classmethod
    def _one_message_for_values(cls, values: Any) -> Any:
        for model in values if isinstance(values, dict) else ():
            require_known("model", model, SETTINGS)
            if model in ("cnn", "vote"):
                raise ValueError(f"{model} reads no counts. Remove it from that table.")
        for each in values.values() if isinstance(values, dict) else [values]:
            require_known("values", each, get_args(Values))
        return values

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
            require_known("model", name, SETTINGS)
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
        given = [key for key in designs if self.is_set(key)]
        if len(given) > 1:
            raise ValueError(f"{' and '.join(given)} each say who is tested. Keep one.")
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
        return self

    @model_validator(mode="after")
    def _something_to_choose_from(self) -> Self:
        if self.choose_from and not any(map(self.variants_in, self.choose_from)):
            raise ValueError(
                'no model is trained in the windows of choose_from. Add "plain" to variants, '
                "or one of those windows to variant_windows."
            )
        return self
