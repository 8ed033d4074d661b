"""Fold n-grams that begin and end alike into expressions with alternatives and optional parts."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse

from omopfeat.discovery.annotation import NONE
from omopfeat.discovery.corpus import Corpus, ranges
from omopfeat.discovery.notation import MOST_PATHS, Expression, Symbols, expand, ways
from omopfeat.discovery.search import Ngrams, fingerprints
from omopfeat.text.scanning import Array

MOST_MEMBERS = 8
MOST_GROUPS = 5000
MATCH, MISMATCH, GAP = 2, -1, -1


def align(one: Symbols, other: Symbols) -> list[tuple[int, int]]:
    """Needleman-Wunsch: the pairs of positions at which a best global alignment has a match."""
    if set(one).isdisjoint(other):
        return []
    score = [[GAP * j for j in range(len(other) + 1)]]
    for i, symbol in enumerate(one, start=1):
        above, row = score[-1], [GAP * i]
        for j, theirs in enumerate(other):
            paired = above[j] + (MATCH if symbol == theirs else MISMATCH)
            row.append(max(paired, above[j + 1] + GAP, row[j] + GAP))
        score.append(row)
    i, j, matches = len(one), len(other), []
    while i and j:
        same = one[i - 1] == other[j - 1]
        if score[i][j] == score[i - 1][j - 1] + (MATCH if same else MISMATCH):
            i, j = i - 1, j - 1
            matches += [(i, j)] * same
        elif score[i][j] == score[i - 1][j] + GAP:
            i -= 1
        else:
            j -= 1
    return matches[::-1]


def consolidate(members: Sequence[Symbols]) -> Expression:
    """One expression that matches all `members`, which share their first and last symbols.

    Symbols that align in every member stay as they are. What lies between two of those becomes a
    choice, which is optional if a member has nothing there.
    """
    middles = [member[1:-1] for member in members]
    shared = [[at] for at in range(len(middles[0]))]  # each one's position in each member
    for middle in middles[1:]:
        spine = tuple(middles[0][places[0]] for places in shared)
        shared = [[*shared[i], j] for i, j in align(spine, middle)]
        if not shared:
            break
    anchors = [[-1] * len(members), *shared, [len(middle) for middle in middles]]
    slots: list[tuple[Symbols, ...]] = [(members[0][:1],)]
    for before, after in pairwise(anchors):
        spans = zip(middles, before, after, strict=True)
        choices = tuple(dict.fromkeys(middle[low + 1 : high] for middle, low, high in spans))
        if choices != ((),):
            slots.append(choices)
        slots.append(((members[0][after[0] + 1],),))
    return tuple(slots)


def _fold(members: Sequence[Symbols]) -> tuple[Expression, list[int]]:
    """The expression of as many of the first members as keep it small, and which it is made of."""
    # A member with another within it would add words and no match.
    used = [at for at, member in enumerate(members) if not _has_within(member, members)]
    expression = consolidate([members[at] for at in used])
    return _fold(members[:-1]) if ways(expression) > MOST_PATHS else (expression, used)


def _has_within(member: Symbols, members: Sequence[Symbols]) -> bool:
    if member[0] not in member[1:] and member[-1] not in member[:-1]:
        return False  # as all begin and end alike
    starts = [at for at, symbol in enumerate(member) if symbol == member[0]]
    ends = [at + 1 for at, symbol in enumerate(member) if symbol == member[-1]]
    return sum(member[low:high] in members for low in starts for high in ends) > 1


@dataclass(frozen=True, eq=False)
class Expressions:
    """No two match the same people."""

    expressions: list[Expression]
    X: sparse.csr_matrix
    fingerprints: Array
    length: Array  # the symbols outside the choices
    rarest: Array  # how many people have the rarest member


class Inducer:
    """Induces expressions for one outcome after another, from the same untagged n-grams."""

    def __init__(self, corpus: Corpus, ngrams: Ngrams) -> None:
        self.corpus, self.ngrams = corpus, ngrams
        first = ngrams.symbol.astype(np.int64)
        for length in range(2, int(ngrams.length.max(initial=0)) + 1):
            level = slice(*np.searchsorted(ngrams.length, [length, length + 1]))
            first[level] = first[ngrams.parent[level]]
        plain = np.flatnonzero((ngrams.tags == 0) & (ngrams.parent != NONE))
        ends = first[plain] * len(corpus.vocabulary) + ngrams.symbol[plain]
        _, group, sizes = np.unique(ends, return_inverse=True, return_counts=True)
        self._candidates, self._group = plain[sizes[group] > 1], group[sizes[group] > 1]
        self._profile = ngrams.profile[self._candidates]
        self._support = np.diff(ngrams.X.indptr)

    def induce(self, log_p: Array, above: Array, screen: float) -> Expressions:
        """`log_p` and `above`, the direction of effect, are those of the n-grams' profiles."""
        chosen, sizes = self._groups(log_p, above, screen)
        members, profiles = self.ngrams.sequences(chosen), self.ngrams.profile[chosen]
        support = self._support[profiles].tolist()
        expressions, taken, others, facts = [], [], [], []
        for low, high in pairwise([0, *np.cumsum(sizes).tolist()]):
            expression, used = _fold(members[low:high])
            if len(used) == 1:
                continue
            used = [low + at for at in used]
            paths, people = ways(expression), [support[at] for at in used]
            own = [members[at] for at in used]
            others.append(
                [p for p in expand(expression) if p not in own] if paths > len(own) else []
            )
            expressions.append(expression)
            taken += used
            fixed = sum(len(slot[0]) for slot in expression if len(slot) == 1)
            facts.append((fixed, paths, len(used), min(people), max(people)))
        length, count, size, rarest, commonest = np.array(facts, np.int64).reshape(-1, 5).T

        # The members' people are known. An expression's other paths are looked for in the notes.
        known = self.ngrams.X[profiles[taken]]
        edges = known.indptr[np.append(0, np.cumsum(size))]
        shape = (len(expressions), self.corpus.people)
        X = sparse.csr_matrix((known.data, known.indices, edges), shape)
        X = X + self.corpus.presence(others)  # which also merges a person's repeats within a row
        marks = fingerprints(X)
        wider = np.flatnonzero(np.diff(X.indptr) > commonest)
        wider = wider[np.lexsort((count[wider], -length[wider]))]
        kept = wider[np.sort(np.unique(marks[wider], return_index=True)[1])]
        listed = [expressions[at] for at in kept]
        return Expressions(listed, X[kept], marks[kept], length[kept], rarest[kept])

    def _groups(self, log_p: Array, above: Array, screen: float) -> tuple[Array, Array]:
        """The n-grams to fold, group after group and best first, and the size of each group."""
        passed = np.flatnonzero((log_p <= np.log(screen))[self._profile])
        profile = self._profile[passed]
        group = 2 * self._group[passed] + above[profile]
        shared = np.bincount(group)[group] > 1
        passed, group, merit = passed[shared], group[shared], log_p[profile[shared]].round(8)
        order = np.lexsort((merit, group))
        starts = np.flatnonzero(np.diff(group[order], prepend=-1))
        sizes = np.diff(starts, append=len(order)).clip(max=MOST_MEMBERS)
        best = np.sort(np.argsort(merit[order[starts + 1]], kind="stable")[:MOST_GROUPS])
        return self._candidates[passed[order[ranges(starts[best], sizes[best])]]], sizes[best]
