"""Named code sets, and how to read the site's ICD codes."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from omopfeat.errors import InputError
from omopfeat.files.atlas import read_concept_set
from omopfeat.study.section import Date, Id, Section, StudyPath, Switch, Text, beside_study

IcdSystem = Literal["icd9", "icd10"]
ICD_SYSTEMS: tuple[IcdSystem, ...] = ("icd9", "icd10")
ICD_SHAPES: dict[IcdSystem, str] = {
    "icd9": r"([0-9]{3}|V[0-9]{2})\.?[0-9]{0,2}|E(0[0-2][0-9]|030|[89][0-9]{2})\.?[0-9]?",
    "icd10": r"[A-Z][0-9][0-9A-Z]\.?[0-9A-Z]{0,4}",
}


class IcdCode(Section):
    """A code and the codes below it."""

    code: str
    """The code, which also matches those below it. Alone, it needs no table around it."""
    name_contains: Text | None = None
    """Match only if the source value or the name of the source or standard concept has this
    text."""

    @model_validator(mode="before")
    @classmethod
    def _bare_code(cls, code: Any) -> Any:
        if isinstance(code, int | float):
            raise ValueError(f'put the code in quotes, as "{code}": a number loses its zeros.')
        return {"code": code} if isinstance(code, str) else code

    @property
    def prefix(self) -> str:
        return self.code.strip().upper().replace(".", "")


class Concept(Section):
    """A concept, with its descendants unless told otherwise."""

    id: Id
    """The concept's id. Alone, it needs no table around it."""
    descendants: Switch = True
    """Also match its descendants."""
    mapped: Switch = False
    """Also match the concepts that map to it."""

    @model_validator(mode="before")
    @classmethod
    def _bare_id(cls, concept: Any) -> Any:
        return concept if isinstance(concept, dict | cls) else {"id": concept}

    @field_validator("id")
    @classmethod
    def _not_zero(cls, concept_id: int) -> int:
        if concept_id == 0:
            raise ValueError("concept 0 means 'unmapped'. Name such records by source code.")
        return concept_id


class Codes(Section):
    """Records named in any of four ways."""

    icd9: tuple[IcdCode, ...] = ()
    """Diagnosis codes of ICD9CM, whatever their dots, case and padding."""
    icd10: tuple[IcdCode, ...] = ()
    """The same for ICD10, ICD10CM and the national editions."""
    concepts: tuple[Concept, ...] = ()
    """Concepts, as a record's standard or source concept."""
    source: dict[Text, tuple[Text, ...]] = Field(default_factory=dict)
    """Exact codes by vocabulary, as the source concept or, where that does not resolve, the source
    value."""

    def icd(self, system: IcdSystem) -> tuple[IcdCode, ...]:
        return self.icd9 if system == "icd9" else self.icd10

    @field_validator("icd9", "icd10")
    @classmethod
    def _shaped(cls, codes: tuple[IcdCode, ...], info: ValidationInfo) -> tuple[IcdCode, ...]:
        system: IcdSystem = "icd9" if info.field_name == "icd9" else "icd10"
        for code in codes:
            if not re.fullmatch(ICD_SHAPES[system], code.code.strip().upper()):
                raise ValueError(
                    f"{code.code!r} is no {system} diagnosis code. List each code, without ranges "
                    "or wildcards; a code also matches the codes below it."
                )
        return codes


class CodeSet(Codes):
    """Codes with exceptions."""

    atlas: StudyPath | None = Field(default=None, exclude=True)
    """An ATLAS concept set, whose items join `concepts` and `except`."""
    without: Annotated[Codes, Field(alias="except")] = Codes()
    """Records that the set leaves out."""

    @model_validator(mode="before")
    @classmethod
    def _read_atlas(cls, settings: Any, info: ValidationInfo) -> Any:
        """Fold an ATLAS file into `concepts`, so that a stored study needs no other file."""
        if not isinstance(settings, dict) or settings.get("atlas") is None:
            return settings
        try:
            items = read_concept_set(beside_study(settings["atlas"], info))
        except InputError as error:
            raise ValueError(str(error)) from None  # which gives it the code set's name

        def extended(codes: Any, excluded: bool) -> dict[str, Any]:
            concepts = [
                {"id": item.concept_id, "descendants": item.descendants, "mapped": item.mapped}
                for item in items
                if item.excluded == excluded
            ]
            return {"concepts": [*Codes.model_validate(codes).concepts, *concepts]}

        without = settings.get("except", {})
        added = extended(without, excluded=True)
        own = extended({"concepts": settings.get("concepts", ())}, excluded=False)
        return settings | own | {"atlas": None, "except": without | added}

    @model_validator(mode="after")
    def _not_empty(self) -> Self:
        if not (self.icd9 or self.icd10 or self.concepts or any(self.source.values())):
            raise ValueError("it lists no codes. Give icd9, icd10, concepts, source or atlas.")
        return self


class Icd(Section):
    """Which system the site's source values belong to, where a value could be of either."""

    system: IcdSystem | None = None
    """Undecided values belong to this system."""
    changeover: Date | None = None
    """Instead: they are ICD-10 from this date on, and ICD-9 before it."""

    @model_validator(mode="after")
    def _at_most_one(self) -> Self:
        if self.system and self.changeover:
            raise ValueError("give system or changeover, not both.")
        return self
