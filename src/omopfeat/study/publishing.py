"""The [publish] table of a study."""

from omopfeat.study.section import Days, Section


class Publish(Section):
    """How the entries that are flagged become periods of a published cohort."""

    days: Days | None = None
    """The most days from an entry's start to its end. By default, it ends with its observation
    period."""
