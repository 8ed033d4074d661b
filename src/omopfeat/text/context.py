"""Whether a mention is negated, past, hypothetical or about a relative, after NegEx and ConText."""

import numpy as np
import pyarrow as pa

from omopfeat.text.language import CONTEXTS, ROLES, SECTIONS, Language
from omopfeat.text.phrases import Matches, Stream
from omopfeat.text.scanning import LINE, PARAGRAPH, TOUCHING, Array, following, previous
from omopfeat.text.tokens import Tokens, covered, latest

# How many tokens may lie between a trigger and its mention.
REACH = {"before": 15, "just_before": 3, "after": 6, "just_after": 1}
LIST_ITEM_REACH = 4  # more for each item, with `before` and `after`
SECTION_OF = {"history": "past_history", "family": "family_history"}
LEVELS = [
    " ".join(name for bit, name in enumerate(CONTEXTS) if bits >> bit & 1) or None
    for bits in range(2 ** len(CONTEXTS))
]


def levels(
    tokens: Tokens, stream: Stream, first: Array, last: Array, language: Language
) -> pa.Array:
    """The level of each mention, given by its first and last token. Mentions do not overlap."""
    scopes = _Scopes(tokens, first, last, language)
    bits = np.zeros(len(first), np.int8)
    for bit, context in enumerate(CONTEXTS):
        holds = scopes.reached(
            language.triggers[context].find(stream), language.stops[context].find(stream)
        )
        if context in SECTION_OF:
            holds |= tokens.section[first] == SECTIONS.index(SECTION_OF[context])
        bits[holds] |= 1 << bit
    return pa.array(LEVELS, pa.string()).take(bits)


def _between(positions: Array, left: Array, right: Array) -> Array:
    """How many of the sorted positions lie strictly between each left and right."""
    count = np.searchsorted(positions, right) - np.searchsorted(positions, left + 1)
    return np.asarray(np.maximum(count, 0))


class _Scopes:
    """The mentions of a batch, and what lies around them."""

    def __init__(self, tokens: Tokens, first: Array, last: Array, language: Language) -> None:
        self.tokens, self.first, self.last = tokens, first, last
        # Marks and small words within a mention are part of its name, and end no scope.
        self.inside = covered(first + 1, last, len(tokens))

        colon, dash = tokens.among(":=?") & (tokens.gap < LINE), tokens.among("-")
        pause = tokens.like(r"^[^\p{L}\p{N}/-]$") | tokens.among(language.just_stop)
        self.pauses = np.flatnonzero(pause & ~self.inside)
        self.after_stops = np.flatnonzero(tokens.among(language.after_stop) & ~self.inside)
        self.list_items = np.flatnonzero(tokens.among(language.list_goes_on))
        opens = tokens.sentence != previous(tokens.sentence, -1)
        self.at_end = following((pause & ~colon) | opens, True)
        self.asked = previous(colon | (dash & (tokens.gap != TOUCHING) & (tokens.gap < LINE)))
        self.asked &= tokens.gap < PARAGRAPH

        # A trigger that leads into a list ("Denies:") reaches the start of each item.
        lead = latest(~tokens.item)[first]
        listed = tokens.item[first] & colon[lead] & (tokens.note[lead] == tokens.note[first])
        self.listed, self.lead = np.flatnonzero(listed), lead[listed]
        self.item_start = latest(opens)[first[listed]]

    def reached(self, triggers: Matches, stops: Matches) -> Array:
        """Mark the mentions that are in the scope of one of a context's triggers."""
        stop = stops.first[~self.inside[stops.first]]
        triggers = triggers.select(~(self.inside[triggers.first] & self.inside[triggers.last]))
        role = {name: triggers.value >> bit & 1 == 1 for bit, name in enumerate(ROLES)}
        at_end = self.at_end[triggers.last]
        answer = role["answers"] & self.asked[triggers.first] & at_end
        # "Negative" looks back in "HIV negative, ...", and ahead in "negative Murphy sign".
        both = (role["before"] | role["just_before"]) & (role["after"] | role["just_after"])
        ahead, back = ~answer & ~(both & at_end), ~(both & ~at_end)

        holds = self._answered(triggers.select(answer))
        for name in ("before", "just_before"):
            holds |= self._ahead(triggers.select(role[name] & ahead), stop, name)
        for name in ("after", "just_after"):
            holds |= self._back(triggers.select(role[name] & back), stop, name)
        return holds

    def _in_scope(self, left: Array, right: Array, stop: Array, role: str) -> Array:
        """Mark the pairs of tokens that are near enough, with nothing between to part them."""
        sentence = self.tokens.sentence
        near = np.flatnonzero(sentence[left] == sentence[right])
        holds = np.zeros(len(left), bool)
        left, right = left[near], right[near]
        parted, distance = _between(stop, left, right), right - left - 1
        if role.startswith("just"):
            parted += _between(self.pauses, left, right)
        else:
            distance -= LIST_ITEM_REACH * _between(self.list_items, left, right)
        if role == "after":
            # The word next to the trigger is its own verb: "the mass is not seen".
            parted += _between(self.after_stops, left, right - 1)
        holds[near] = (parted == 0) & (distance <= REACH[role])
        return holds

    def _ahead(self, triggers: Matches, stop: Array, role: str) -> Array:
        if not len(triggers.first):
            return np.zeros(len(self.first), bool)
        nearest = np.searchsorted(triggers.first, self.first) - 1
        holds = (nearest >= 0) & self._in_scope(triggers.last[nearest], self.first, stop, role)
        leads = np.isin(self.lead - 1, triggers.last)
        unstopped = _between(stop, self.item_start, self.first[self.listed]) == 0
        holds[self.listed[leads & unstopped]] = True
        return np.asarray(holds)

    def _back(self, triggers: Matches, stop: Array, role: str) -> Array:
        if not len(triggers.first):
            return np.zeros(len(self.first), bool)
        nearest = np.searchsorted(triggers.last, self.last, "right")
        start = triggers.first.take(nearest, mode="clip")
        exists = np.asarray(nearest < len(triggers.first))
        return exists & self._in_scope(self.last, start, stop, role)

    def _answered(self, answers: Matches) -> Array:
        """Mark the mentions that are the question of a form: "Fever: no"."""
        return np.isin(self.last + 2, answers.first)
