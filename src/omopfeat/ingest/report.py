"""What a load did with every row and every file."""

from dataclasses import dataclass, field
from typing import Literal

from omopfeat.findings import Finding


@dataclass(frozen=True)
class TableReport:
    """The fate of the rows of one input: `read + added - superseded == written`."""

    name: str
    read: int
    into: dict[str, int]
    """The rows written to each CDM table."""
    unmapped: int | None = None
    """Rows written without a standard concept. None for a table that has no such column."""
    added: int = 0
    """Rows that were derived, or that come of a code with several standard concepts."""
    superseded: int = 0
    """Rows of the folder's own vocabulary that `--vocab` also has."""

    @property
    def written(self) -> int:
        return sum(self.into.values())


@dataclass(frozen=True)
class LoadReport:
    kind: Literal["omop", "synthea"]
    schema: str
    tables: list[TableReport]
    skipped: list[str] = field(default_factory=list)
    """Files and folders that were not loaded."""
    findings: list[Finding] = field(default_factory=list)

    def __getitem__(self, name: str) -> TableReport:
        return {table.name: table for table in self.tables}[name]
