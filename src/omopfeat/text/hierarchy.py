"""A hierarchy of terms by their words: "leukaemia" is above "chronic leukaemia"."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from omopfeat.errors import InputError

LEVELS = (1, 2, 3, 4)


def level_of(term: str) -> int:
    """A term's number of distinct words, and 4 for any longer term."""
    return min(len(_words(term)), LEVELS[-1])


def fit_hierarchy(counts: Mapping[str, int]) -> list[str]:
    """The hierarchy's nodes: the commonest of the terms that have the same set of words."""
    nodes: dict[tuple[str, ...], str] = {}
    for term in sorted(counts, key=lambda term: (-counts[term], term)):
        nodes.setdefault(_words(term), term)
    return sorted(term for words, term in nodes.items() if words)


def apply_hierarchy(
    nodes: Sequence[str], terms: Iterable[str], levels: Collection[int] = LEVELS
) -> list[list[str]]:
    """For each term, the nodes at these levels that it counts for: its own, and all above it.

    A term need not be a node itself: a new one still counts for the nodes above it.
    """
    if not levels or not set(levels) <= set(LEVELS):
        raise InputError(
            f"The hierarchy's levels are 1 to 4, not {list(levels)}. Choose among them."
        )
    chosen = {_words(node): node for node in nodes if level_of(node) in levels}
    openings = {words[:size] for words in chosen for size in LEVELS[:-1]}

    def above(words: tuple[str, ...]) -> list[str]:
        subsets: list[tuple[str, ...]] = [()]
        for word in words:
            subsets += [longer for subset in subsets if (longer := (*subset, word)) in openings]
        return sorted(chosen[subset] for subset in {*subsets, words} if subset in chosen)

    terms = list(terms)
    found = {term: above(_words(term)) for term in set(terms)}
    return [list(found[term]) for term in terms]


def _words(term: str) -> tuple[str, ...]:
    return tuple(sorted(set(term.split())))
