"""What every table of a study file has in common."""

import difflib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from omopfeat.errors import InputError


class Section(BaseModel):
    """A frozen table of settings, which refuses an unknown key and names the nearest one."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", serialize_by_alias=True, ser_json_inf_nan="constants"
    )

    @classmethod
    def from_dict(
        cls, settings: Mapping[str, Any], folder: Path = Path(), source: str = "The study"
    ) -> Self:
        """Validate the tables of a file. Paths are relative to `folder`."""
        try:
            return cls.model_validate(dict(settings), context={"folder": folder})
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(str(at + 1) if isinstance(at, int) else at for at in first["loc"])
            message = first["msg"].removeprefix("Value error, ")
            if first["type"] == "missing":
                message = "this is required. Add it."
            elif first["type"] == "tuple_type":
                message = f"this is a list. Write it in brackets, as [{first['input']!r}]."
            elif first["type"] != "value_error":
                message = f"{message}, and is {first['input']!r:.80}."
            raise InputError(": ".join(filter(None, [source, place, message]))) from None

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, settings: Any) -> Any:
        if isinstance(settings, dict):
            known = [field.alias or name for name, field in cls.model_fields.items()]
            for key in settings:
                if key not in known:
                    raise ValueError(f"unknown key {key!r}. {suggest(str(key), known)}")
        return settings

    def exactly_one(self, *keys: str) -> None:
        if sum(getattr(self, key) is not None for key in keys) != 1:
            raise ValueError(f"give exactly one of: {', '.join(keys)}.")

    def only_with(self, key: str, *others: str) -> None:
        """Refuse a setting that would have no effect."""
        is_set = getattr(self, key) != type(self).model_fields[key].default
        if is_set and all(getattr(self, other) is None for other in others):
            raise ValueError(f"{key} only goes with {' or '.join(others)}. Remove it.")


def suggest(word: str, known: list[str], most: int = 40) -> str:
    """Point from a mistyped word to the nearest valid one, or else list up to `most` of them."""
    if nearest := difflib.get_close_matches(word.lower(), known, n=1):
        return f"Did you mean {nearest[0]!r}?"
    if len(known) > most:
        return "Check its spelling."
    return f"Choose from: {', '.join(known)}." if known else "There is none to choose from."


def beside_study(path: Path | str, info: ValidationInfo) -> Path:
    """Paths in a study file are relative to it."""
    folder: Path = (info.context or {}).get("folder", Path())
    return folder / path


StudyPath = Annotated[Path, AfterValidator(beside_study)]
Id = Annotated[int, Field(strict=True, ge=-(2**63), lt=2**63)]
Text = Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$")]
Days = Annotated[int, Field(strict=True, ge=0, le=100_000)]
AtLeastOne = Annotated[int, Field(strict=True, ge=1, le=100_000)]
