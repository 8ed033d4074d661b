"""A damaged file is read, or refused with a clear message, within the caps.

To look further, or elsewhere: FUZZ_CASES=20000 FUZZ_SEED=2 pytest tests/fuzz/test_readers.py
Each case is written before it is read, so even a crash of Python leaves it in pytest's folder.
"""

import os
import random
import traceback

import pytest

from tests.fuzz.caps import OutOfTime, refusal
from tests.fuzz.readers import READERS

CASES, SEED = int(os.environ.get("FUZZ_CASES", 120)), os.environ.get("FUZZ_SEED", "1")


@pytest.mark.parametrize("reader", READERS)
def test_a_damaged_file_is_read_or_clearly_refused(reader, tmp_path):
    (make, read), path = READERS[reader], tmp_path / "damaged"
    refused, failures = 0, {}
    for case in range(CASES):
        path.write_bytes(make(random.Random(f"{SEED} {case}")))
        try:
            refused += refusal(read, path) is not None
        except (Exception, OutOfTime) as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            if (kind := (type(error), frame.filename, frame.lineno)) not in failures:
                kept = path.rename(tmp_path / f"case-{case}")
                failures[kind] = f"{kept}: {error!r:.300} at {frame.filename}:{frame.lineno}"
    assert not failures, "\n".join(failures.values())
    assert 0 < refused < CASES, "the changes must reach both outcomes"
