"""The validated, frozen study."""

import json
import math
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from omopfeat.files.content import MEGABYTE, read_toml
from omopfeat.study.codes import CodeSet, Icd
from omopfeat.study.cohort import Cohort, Gold, Label
from omopfeat.study.discovery import Discovery
from omopfeat.study.features import Features
from omopfeat.study.notes import NOTE_DOMAIN, Notes
from omopfeat.study.publishing import Publish
from omopfeat.study.section import MOST_NAMES, AtLeastOne, Section, Text, suggest
from omopfeat.study.training import Training
from omopfeat.study.windows import Window

MAX_BYTES = 10 * MEGABYTE
LABEL_RULE = "label_rule"
"""The name of the baseline that repeats the rule behind noisy labels."""


class Baseline(Section):
    """A rule to compare the models with: a code of the set on at least `min_days` days."""

    codes: Text
    """The name of a code set."""
    min_days: AtLeastOne = 1
    """Distinct days that must have an event. 2 is the usual "two codes on different days"."""


LeadTimes = Annotated[tuple[AtLeastOne, ...], Field(max_length=MOST_NAMES)]


class _Leads(Section):
    lead_times: LeadTimes
    look_back: AtLeastOne | None


class Study(Section):
    """Who is studied, what is counted and how models are trained. It names no connection."""

    name: Text
    """The study's name. A file that gives none is named after itself."""
    cohort: Cohort
    """Who is studied. Give exactly one of `table`, `file`, `sql`, `first`, `cases` and
    `keywords`."""
    label: Label | None = None
    """Who is a case. Give exactly one of `column`, `codes` and `table`."""
    gold: Gold | None = None
    """People with trusted labels, who are the test set and are never trained on."""
    windows: Annotated[dict[Text, Window], Field(min_length=1, max_length=MOST_NAMES)]
    """Days whose events are counted. `lead_times` can stand in for it."""
    lead_times: LeadTimes = ()
    """Days before the index date at which a window ends. Each becomes the window `lead_N`."""
    look_back: AtLeastOne | None = None
    """The length in days of each lead time's window. By default, the whole record."""
    features: Features = Features()
    """What is counted."""
    notes: Notes = Notes()
    """Which notes are read, and what features they give."""
    codes: dict[Text, CodeSet] = Field(default_factory=dict)
    """Named code sets."""
    icd: Icd = Icd()
    """The system of the site's ICD codes, where a value could be of either."""
    baselines: dict[Text, Baseline] = Field(default_factory=dict, validate_default=True)
    """Rules to compare the models with, in every window."""
    training: Training = Training()
    """Which models to train, and how to split, choose and evaluate."""
    discovery: Discovery = Discovery()
    """How to search notes for patterns."""
    publish: Publish = Publish()
    """How flagged entries become periods of a published cohort."""
    min_cell_count: AtLeastOne = 5
    """The least count of people that a report shows."""

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> Self:
        """Read a study's TOML file."""
        return cls._read(Path(path))

    @classmethod
    def population_from_file(cls, path: str | os.PathLike[str]) -> Self:
        """Read a study that only says whom to score, and so needs no [windows]."""
        return cls._read(Path(path), is_population=True)

    @classmethod
    def _read(cls, path: Path, is_population: bool = False) -> Self:
        settings = {"name": path.stem} | read_toml(path, MAX_BYTES)
        if is_population and not settings.get("lead_times"):
            settings.setdefault("windows", {"all": [-math.inf, math.inf]})
        return cls.from_dict(settings, path.absolute().parent, str(path))

    def to_dict(self) -> dict[str, Any]:
        """Every setting, defaults included, in the form that `from_dict` takes."""
        settings: dict[str, Any] = json.loads(self.model_dump_json(exclude_none=True))
        return settings

    @property
    def lead_windows(self) -> dict[str, int]:
        """The days of lead of each window that `lead_times` made."""
        return {f"lead_{days}": days for days in self.lead_times}

    @property
    def excluded_codes(self) -> list[str]:
        """The code sets whose events are never counted as features."""
        labels = (self.label, self.gold.label if self.gold else None)
        leaks = [label.codes for label in labels if label and label.codes and not label.keep_events]
        return [*self.features.exclude, *self.cohort.defining_codes, *leaks]

    @property
    def reads_notes(self) -> bool:
        """Whether notes are among the domains that give features."""
        return NOTE_DOMAIN in (self.features.domains or ())

    @property
    def label_kind(self) -> str | None:
        """What stands behind the labels that models are trained on, or None if there are none."""
        if self.cohort.is_sampled:
            return "noisy" if self.cohort.keywords else "codes"
        return self.label.kind if self.label else None

    @property
    def gold_study(self) -> Self | None:
        """This study with the cohort and label of [gold] in place of its own."""
        if self.gold is None:
            return None
        return self.model_copy(update=dict(self.gold) | {"gold": None})

    def _references(self) -> Iterator[tuple[str, str | None, Mapping[str, object]]]:
        yield "cohort.first", self.cohort.first, self.codes
        yield "label.codes", self.label.codes if self.label else None, self.codes
        for key in ("cases", "keywords"):
            yield f"cohort.{key}", getattr(self.cohort, key), self.codes
        for confirmation in self.cohort.confirm:
            yield "cohort.confirm", confirmation.codes, self.codes
        for key in ("exclude", "exclude_before"):
            for name in getattr(self.cohort, key):
                yield f"cohort.{key}", name, self.codes
        if self.gold:
            yield "gold.cohort.first", self.gold.cohort.first, self.codes
            yield "gold.label.codes", self.gold.label.codes, self.codes
        for name in self.features.exclude:
            yield "features.exclude", name, self.codes
        if self.features.ontology:
            yield "features.ontology.seeds", self.features.ontology.seeds, self.codes
        yield "discovery.window", self.discovery.window, self.windows
        if self.notes.samples:
            yield "notes.samples.before", self.notes.samples.before, self.codes
        for name, baseline in self.baselines.items():
            yield f"baselines.{name}.codes", baseline.codes, self.codes
        for key, features in self.training.feature_sets.items():
            for name in features.windows or ():
                yield f"training.feature_sets.{key}.windows", name, self.windows
        for key in ("choose_from", "variant_windows"):
            for name in getattr(self.training, key) or ():
                yield f"training.{key}", name, self.windows

    @model_validator(mode="before")
    @classmethod
    def _add_lead_windows(cls, settings: Any) -> Any:
        if not isinstance(settings, dict) or not settings.get("lead_times"):
            return settings
        leads = _Leads.model_validate({key: settings.get(key) for key in _Leads.model_fields})
        windows = settings.get("windows", {})
        if not isinstance(windows, dict):
            return settings
        for days in leads.lead_times:
            name = f"lead_{days}"
            window = [1 - days - (leads.look_back or math.inf), -days]
            if windows.get(name, window) not in (window, tuple(window)):
                raise ValueError(f"windows: {name!r} is also a lead time's window. Rename it.")
            windows = windows | {name: window}
        return settings | {"windows": windows}

    @field_validator("baselines")
    @classmethod
    def _add_label_rule(
        cls, baselines: dict[str, Baseline], info: ValidationInfo
    ) -> dict[str, Baseline]:
        cohort = info.data.get("cohort")
        if cohort is None or not cohort.keywords:
            return baselines
        rule = Baseline(codes=cohort.keywords, min_days=cohort.min_days)
        if baselines.get(LABEL_RULE, rule) != rule:
            raise ValueError(f"{LABEL_RULE!r} is the rule that makes the labels. Rename yours.")
        return baselines | {LABEL_RULE: rule}

    @model_validator(mode="after")
    def _sound_design(self) -> Self:
        if self.cohort.is_sampled and self.label:
            raise ValueError("label: cases and their controls are labelled already. Remove it.")
        if self.gold and not self.label_kind:
            raise ValueError("gold: there are no labels to train on. Add [label], or use keywords.")
        if self.gold and (self.training.test_folds or self.training.test_from):
            raise ValueError("training: [gold] is the test set. Remove test_folds or test_from.")
        if self.cohort.controls.index_date == "whole_record" and not all(
            start == -math.inf for start, _ in self.windows.values()
        ):
            raise ValueError(
                'cohort.controls: index_date = "whole_record" needs windows that start at -inf. '
                "Change the windows, or remove look_back."
            )
        if self.look_back and not self.lead_times:
            raise ValueError("look_back only goes with lead_times. Remove it.")
        if self.lead_times and len(self.windows) > 1 and not self.training.choose_from:
            raise ValueError(
                "training.choose_from: a study with lead times must name the window of its model, "
                "or the shortest lead would always win. Add, for example, choose_from = "
                f'["lead_{max(self.lead_times)}"].'
            )
        return self

    @model_validator(mode="after")
    def _sound_notes(self) -> Self:
        notes, features = self.notes, self.features
        if notes.is_set("kinds") and not self.reads_notes:
            raise ValueError('notes.kinds needs "note" in features.domains. Add it there.')
        if "unfiltered_concept" in notes.kinds and not features.ontology:
            raise ValueError('notes.kinds: with no features.ontology to undo, use "concept".')
        if self.reads_notes and features.normalise == "total":
            raise ValueError(
                'features.normalise = "total" is for coded records. For notes, set values = "tf" '
                "in [training]."
            )
        if notes.samples and self.cohort.is_sampled and self.cohort.controls.weights:
            raise ValueError(
                "notes.samples: the controls' weights are for people, not for their notes. Set "
                "weights = false in [cohort.controls]."
            )
        return self

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for place, name, defined in self._references():
            if name is not None and name not in defined:
                raise ValueError(f"{place}: {name!r} is not defined. {suggest(name, [*defined])}")
        if clash := set(self.baselines) & set(self.training.models):
            raise ValueError(f"baselines: {min(clash)!r} is also a model's name. Rename it.")
        if self.label and self.label.column and self.cohort.first:
            raise ValueError("label.column: a cohort of first events has no columns. Use codes.")
        if self.features.domains == () and not self.features.demographics:
            raise ValueError("features: nothing is left to count. Name at least one domain.")
        return self
