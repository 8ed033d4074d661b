"""What every table of a study file has in common."""

import difflib
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationInfo,
    model_validator,
)


class Section(BaseModel):
    """A frozen table of settings, which refuses an unknown key and names the nearest one."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", serialize_by_alias=True, ser_json_inf_nan="constants"
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, settings: Any) -> Any:
        if isinstance(settings, dict):
            known = [field.alias or name for name, field in cls.model_fields.items()]
            for key in settings:
                if key not in known:
                    raise ValueError(f"unknown key {key!r}. {suggest(str(key), known)}")
        return settings


def suggest(word: str, known: list[str]) -> str:
    """Point from a mistyped word to the nearest valid one, or else list them all."""
    if nearest := difflib.get_close_matches(word.lower(), known, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return f"Choose from: {', '.join(known)}." if known else "There is none to choose from."


def _beside_study(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return folder / path


StudyPath = Annotated[Path, AfterValidator(_beside_study)]
Id = Annotated[int, Field(strict=True, ge=-(2**63), lt=2**63)]
