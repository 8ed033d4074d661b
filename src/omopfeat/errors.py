"""The errors that a user can cause and mend. Each message gives the cause and the fix."""


class OmopfeatError(Exception):
    """The root of omopfeat's errors. The command line prints it and exits with its code."""

    exit_code = 1


class InputError(OmopfeatError):
    """A study, an option, a file or the data cannot be used as it is."""

    exit_code = 2


class EmptyCohortError(InputError):
    """A cohort has no entries, or all of them were left out."""


class DatabaseError(OmopfeatError):
    """The database cannot be reached, or failed part of the way through."""

    exit_code = 3


class LockError(OmopfeatError):
    """Another process holds a lock that this job needs."""

    exit_code = 4


class PublicationRefusedError(OmopfeatError):
    """A safety check stopped a cohort from being published."""

    exit_code = 5
