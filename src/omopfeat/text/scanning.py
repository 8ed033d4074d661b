"""Cut a batch of texts into words, numbers and marks, with array operations only."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from typing import Any, Self, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from omopfeat.errors import InputError

Array: TypeAlias = NDArray[Any]
Texts: TypeAlias = "Iterable[str | None] | pa.Array | pa.ChunkedArray"

# What lies between a token and the one before it.
TOUCHING, SPACE, LINE, PARAGRAPH = range(4)
# Kinds of character. Those from _DIGIT up join into words.
_BLANK, _JOINER, _NEWLINE, _ALONE, _POINT, _APOSTROPHE, _DIGIT, _LETTER = range(8)
_UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "HALFWIDTH KATAKANA", "IDEOGRAPHIC")
_APOSTROPHES = "'\u2019\u02bc"
_IN_WORD_ONLY = "\u00ad\u200c\u200d"  # the soft hyphen and the joiners
LONGEST_NORMALISED = 200
"""Characters. Unicode's normalisation takes the square of the length of a run of accents."""


@dataclass(frozen=True)
class Scan:
    """The tokens of a batch of texts, in order. Each array has one element for each token."""

    note: Array  # the position of the token's text in the batch
    start: Array  # offsets in that text, in characters: the token is text[start:end]
    end: Array
    gap: Array  # TOUCHING, SPACE, LINE or PARAGRAPH; a text's first token has PARAGRAPH
    form: Array  # the token's position in `forms` and `words`
    forms: pa.Array  # the distinct tokens, as written
    words: pa.Array  # the same, folded to lower case; these can repeat

    def __len__(self) -> int:
        return len(self.form)

    def select(self, keep: Array) -> Self:
        """Keep some tokens, by mask or by position."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(self, **{k: v[keep] for k, v in values.items() if isinstance(v, np.ndarray)})

    def spread(self, values: pa.Array) -> Array:
        """Turn one value for each of `forms` into one for each token."""
        return np.asarray(values.to_numpy(zero_copy_only=False)).take(self.form)

    def among(self, words: Iterable[str]) -> Array:
        """Mark the tokens that are one of these lower-case words."""
        return self.spread(pc.is_in(self.words, pa.array(words, pa.large_string())))

    def like(self, pattern: str) -> Array:
        """Mark the tokens in which, as written, an RE2 expression is found."""
        return self.spread(pc.match_substring_regex(self.forms, pattern))


def as_strings(texts: Texts) -> pa.Array:
    """Turn texts into one Arrow array, in which a missing text is empty."""
    if isinstance(texts, str):
        raise TypeError("Expected several texts but got one string. Put it in a list.")
    if not isinstance(texts, pa.Array | pa.ChunkedArray):
        try:
            texts = pa.array(texts, pa.large_string(), from_pandas=True)
        except UnicodeEncodeError:
            raise InputError(
                "A text has half of a character (a lone surrogate). Decode it with the encoding "
                "that it was written in."
            ) from None
    strings = texts.cast(pa.large_string()).fill_null("")
    return strings.combine_chunks() if isinstance(strings, pa.ChunkedArray) else strings


def bytes_of(strings: pa.Array) -> tuple[Array, Array]:
    """View large strings as their UTF-8 bytes and the offsets between them."""
    if not len(strings):
        return np.zeros(0, np.uint8), np.zeros(1, np.int64)
    _, offsets, data = strings.buffers()
    edges = np.frombuffer(offsets, np.int64, len(strings) + 1, 8 * strings.offset)
    return np.frombuffer(data or b"", np.uint8)[edges[0] : edges[-1]], edges - edges[0]


def fold(forms: pa.Array) -> pa.Array:
    """Remove the differences of case and typography between spellings of a word."""
    unusual = pc.invert(pc.string_is_ascii(forms))
    words = forms.filter(unusual)
    short = pc.less_equal(pc.utf8_length(words), LONGEST_NORMALISED)
    words = pc.replace_with_mask(words, short, pc.utf8_normalize(words.filter(short), "NFKC"))
    words = pc.utf8_lower(words)
    for pattern, plain in (
        (f"[{_APOSTROPHES[1:]}]", "'"),
        ("[\u2010-\u2015\u2212]", "-"),
        (f"[{_IN_WORD_ONLY}]", ""),
        ("\u03c2", "\u03c3"),  # Greek has two lower cases of one capital sigma
    ):
        words = pc.replace_substring_regex(words, pattern, plain)
    return pc.replace_with_mask(pc.ascii_lower(forms), unusual, words)


def previous(values: Array, fill: Any = False) -> Array:
    """Give each element the value of the one before it."""
    return np.concatenate((np.full(1, fill, values.dtype), values))[:-1]


def following(values: Array, fill: Any = False) -> Array:
    """Give each element the value of the one after it."""
    return np.concatenate((values, np.full(1, fill, values.dtype)))[1:]


def scan(texts: Texts) -> Scan:
    """Find the tokens of each text."""
    strings = as_strings(texts)
    nothing, newline = (pa.scalar(text, pa.large_string()) for text in ("", "\n\n"))
    data, edges = bytes_of(pc.binary_join_element_wise(nothing, strings, newline))
    kind, byte_of = _kinds(data)
    start, end = _bounds(kind)

    newlines = np.flatnonzero(kind == _NEWLINE)
    breaks = np.bincount(np.searchsorted(start, newlines), minlength=len(start) + 1)[:-1]
    gap = np.where(breaks, np.minimum(breaks + SPACE, PARAGRAPH), start > previous(end, 0))

    cuts = np.append(np.column_stack((start, end)).ravel(), len(kind))
    if byte_of is not None:
        cuts, edges = byte_of[cuts], np.searchsorted(byte_of, edges)
    pieces = pa.LargeStringArray.from_buffers(len(cuts) - 1, pa.py_buffer(cuts), pa.py_buffer(data))
    coded = pieces.take(np.arange(0, len(pieces), 2)).dictionary_encode()

    note = np.repeat(np.arange(len(strings)), np.diff(np.searchsorted(start, edges)))
    origin = edges[note] + 2
    form, forms = coded.indices.to_numpy().astype(np.intp), coded.dictionary
    return Scan(note, start - origin, end - origin, gap.astype(np.int8), form, forms, fold(forms))


def _kind(character: str) -> int:
    category = unicodedata.category(character)
    if character in "\n\r\v\f\x85\u2028\u2029":
        return _NEWLINE
    if character in _APOSTROPHES:
        return _APOSTROPHE
    if character in _IN_WORD_ONLY:
        return _JOINER
    if category[0] in "LM":
        return _ALONE if unicodedata.name(character, "").startswith(_UNSPACED_SCRIPTS) else _LETTER
    if category[0] == "Z" or category in ("Cc", "Cf"):
        return _BLANK
    return _DIGIT if category == "Nd" else _POINT if character == "." else _ALONE


_ASCII_KINDS = np.array([_kind(chr(code)) for code in range(128)], np.uint8)


def _kinds(data: Array) -> tuple[Array, Array | None]:
    """The kind of each character and, unless all are ASCII, the byte at which each starts."""
    codes, kinds, byte_of = data, _ASCII_KINDS, None
    if data.max(initial=0) > 127:
        codes = np.frombuffer(data.tobytes().decode().encode("utf-32-le"), "<u4")
        byte_of = np.append(np.flatnonzero(data & 0xC0 != 0x80), len(data))
        kinds = np.pad(_ASCII_KINDS, (0, int(codes.max())))
        present = np.unique(codes[codes > 127])
        kinds[present] = [_kind(chr(code)) for code in present.tolist()]
    kind = kinds.take(codes)
    kind[(codes == ord("\n")) & (previous(codes, 0) == ord("\r"))] = _BLANK
    return kind, byte_of


def _bounds(kind: Array) -> tuple[Array, Array]:
    """Where tokens start and end among the characters."""
    digit, letter = kind == _DIGIT, kind == _LETTER
    digit |= (kind == _POINT) & previous(digit) & following(digit)
    letter |= (kind == _JOINER) & (previous(letter) | following(letter))
    letter |= (kind == _APOSTROPHE) & previous(letter) & following(letter)
    inside = digit | letter
    joined = inside & previous(inside)
    # A number is cut from its unit ("10mg"), but digits within a word stay ("HbA1c").
    first, after = np.flatnonzero(np.diff(digit, prepend=False, append=False)).reshape(-1, 2).T
    joined[after[~joined[first] & (after < len(kind))]] = False
    visible = (kind > _NEWLINE) | letter
    return np.flatnonzero(visible & ~joined), np.flatnonzero(visible & ~following(joined)) + 1
