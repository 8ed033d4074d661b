"""The draw of controls, as one sweep through time for each control that a case is to have.

A sweep keeps a pool of candidates for each cell of the matching. A candidate joins it on their
first possible day, and leaves when a draw finds them past their last or already taken. Cases and
candidates are thus never paired up, and a sweep takes time in proportion to their sum.
"""

import random
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd


def draw(
    cases: pd.DataFrame, candidates: pd.DataFrame, per_case: int, within: int, seed: int
) -> pd.DataFrame:
    """Pairs of row labels, `case` and `control`, in which no person is a control twice.

    Both tables are sorted by `person_id`. A case takes candidates whose days from `first` to `last`
    hold its `day`, and whose `cell` differs from its own by at most `within`.
    """
    # Python promises the same numbers from `random` in every version, which NumPy does not.
    uniform = random.Random(seed).random
    cases = cases.assign(tie=[uniform() for _ in range(len(cases))]).sort_values(["day", "tie"])
    candidates = candidates.sort_values("first", kind="stable")
    opened = np.searchsorted(candidates["first"].to_numpy(), cases["day"].to_numpy(), "right")
    cells, people, lasts = (candidates[name].tolist() for name in ("cell", "person_id", "last"))
    waiting = list(
        zip(cases.index, cases["cell"].tolist(), cases["day"].tolist(), opened, strict=True)
    )

    taken: set[int] = set()
    pairs = []
    for _ in range(per_case):
        pools: dict[int, list[int]] = defaultdict(list)
        joined, served = 0, []
        for case, cell, day, ready in waiting:
            for row in range(joined, ready):
                pools[cells[row]].append(row)
            joined = ready
            near = [pools[other] for other in range(cell - within, cell + within + 1)]
            while (picked := _pop_any(near, uniform)) is not None:
                if lasts[picked] >= day and people[picked] not in taken:
                    taken.add(people[picked])
                    pairs.append((case, picked))
                    served.append((case, cell, day, ready))
                    break
        waiting = served
    drawn = pd.DataFrame(pairs, columns=["case", "control"], dtype="int64")
    return drawn.assign(control=candidates.index[drawn["control"]])


def _pop_any(pools: Sequence[list[int]], uniform: Callable[[], float]) -> int | None:
    """Take one item out of the pools, each with the same chance."""
    place = int(uniform() * sum(map(len, pools)))
    for pool in pools:
        if place < len(pool):
            pool[place], pool[-1] = pool[-1], pool[place]
            return pool.pop()
        place -= len(pool)
    return None
