"""The [discovery] table of a study."""

from omopfeat.study.section import Section


class Discovery(Section):
    """How to search notes for patterns."""
