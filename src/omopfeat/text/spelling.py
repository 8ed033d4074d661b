"""Spelling groups: terms one edit apart stand for the commonest of them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

MIN_LENGTH = 8
_MAX_LENGTH = 64  # a word's edits cost the square of its length


def fit_spelling(counts: Mapping[str, int], min_length: int = MIN_LENGTH) -> dict[str, str]:
    """Map every term to the commonest one in its group; ties go to the first in sort order.

    Terms are words joined by single spaces. Two are linked if they differ only in their spaces,
    or if each word is at most one edit from its counterpart and has the same first letter.
    A word shorter than `min_length`, or with a digit, links only to itself. Links chain.
    """
    index = _Index(counts, min_length)
    groups: dict[str, str] = {}
    for commonest in sorted(counts, key=lambda term: (-counts[term], term)):
        if commonest in groups:
            continue
        groups[commonest], waiting = commonest, [commonest]
        while waiting:
            new = [term for term in index.linked(waiting.pop()) if term not in groups]
            groups.update(dict.fromkeys(new, commonest))
            waiting += new
    return dict(sorted(groups.items()))


def apply_spelling(
    groups: Mapping[str, str], terms: Iterable[str], min_length: int = MIN_LENGTH
) -> list[str]:
    """Replace each term by its group's form. A new term joins the one group it links to, if any.

    So rare spellings can be deleted from `groups`, for privacy, and most are still recognised.
    """
    index, known, terms = _Index(groups, min_length), dict(groups), list(terms)
    for term in set(terms) - known.keys():
        forms = {groups[other] for other in index.linked(term)}
        known[term] = forms.pop() if len(forms) == 1 else term
    return [known[term] for term in terms]


class _Index:
    """Finds linked terms without comparing all pairs."""

    def __init__(self, terms: Iterable[str], min_length: int) -> None:
        self.min_length = min_length
        self.by_letters: dict[str, list[str]] = defaultdict(list)
        self.by_gap: dict[tuple[str, str], list[str]] = defaultdict(list)
        self.trie: dict[tuple[int, str], int] = {}
        self.term_at: dict[int, str] = {}
        for term in terms:
            self.by_letters[self._letters(term)].append(term)
            node = 0
            for word in term.split():
                node = self.trie.setdefault((node, word), len(self.trie) + 1)
            self.term_at[node] = term
        self.alike: dict[str, set[str]] = {}
        for word in {word for _, word in self.trie}:
            for gap in self._gaps(word):
                self.by_gap[gap].append(word)

    def _letters(self, term: str) -> str:
        """The term as a compound, unless that is short or would run numbers together."""
        compound = term.replace(" ", "")
        return compound if len(compound) >= self.min_length and compound.isalpha() else term

    def _gaps(self, word: str) -> Iterator[tuple[str, str]]:
        """What lies either side of a gap of no or one letter. Words one edit apart share one."""
        if self.min_length <= len(word) <= _MAX_LENGTH and word.isalpha():
            for cut in range(1, len(word) + 1):
                yield word[:cut], word[cut:]
                if cut < len(word):
                    yield word[:cut], word[cut + 1 :]

    def linked(self, term: str) -> set[str]:
        nodes = [0]
        for word in term.split():
            if word not in self.alike:
                near = (self.by_gap.get(gap, ()) for gap in self._gaps(word))
                self.alike[word] = {word}.union(*near)
            steps = ((node, other) for node in nodes for other in self.alike[word])
            nodes = [self.trie[step] for step in steps if step in self.trie]
        found = {self.term_at[node] for node in nodes if node in self.term_at}
        return found.union(self.by_letters.get(self._letters(term), ()))
