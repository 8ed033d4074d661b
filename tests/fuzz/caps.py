"""Reading one file under a cap on processor time and on memory."""

import re
import resource
import signal
import warnings
from contextlib import contextmanager
from pathlib import Path

from omopfeat.errors import InputError

SECONDS, BYTES = 10, 2**31
LONGEST_MESSAGE = 1500
# What a library says to a programmer.
JARGON = re.compile(r"instance of|constrained-|function-|literal\[|Traceback|_max_str_| 0x7f")


class OutOfTime(BaseException):
    """No Exception, so that no reader takes it for damage."""


def _stop(*_):
    raise OutOfTime


@contextmanager
def capped():
    """The memory is counted beyond what the process holds already, and only on Linux."""
    limits, status = resource.getrlimit(resource.RLIMIT_DATA), Path("/proc/self/status")
    if status.exists():
        held = 1024 * int(re.search(r"VmData:\s*(\d+)", status.read_text())[1])
        resource.setrlimit(resource.RLIMIT_DATA, (held + BYTES, limits[1]))
    handler = signal.signal(signal.SIGPROF, _stop)
    signal.setitimer(signal.ITIMER_PROF, SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, handler)
        resource.setrlimit(resource.RLIMIT_DATA, limits)


def refusal(read, path):
    """The reader's clear message, or None if it takes the file. Anything else raises."""
    try:
        with capped(), warnings.catch_warnings():
            warnings.simplefilter("error", RuntimeWarning)
            read(path)
    except InputError as error:
        message = str(error)
        assert len(message) <= LONGEST_MESSAGE, f"a long message: {message[:200]}"
        assert not JARGON.search(message), f"an unclear message: {message}"
        assert path.name in message or "model" in message, f"no file is named: {message}"
        assert not re.search("alloc", message, re.IGNORECASE), f"out of memory: {message}"
        return message
    return None
