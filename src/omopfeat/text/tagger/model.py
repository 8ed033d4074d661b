"""A trained tagger: making one, applying it, and its file."""

import io
import json
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from omopfeat.errors import InputError
from omopfeat.extras import require_extra
from omopfeat.files.content import MEGABYTE, read_bytes
from omopfeat.files.private import private_file
from omopfeat.text.batches import map_batches
from omopfeat.text.language import Language
from omopfeat.text.scanning import Texts
from omopfeat.text.tagger.embeddings import MAX_SIZE, MAX_WORDS, Embeddings
from omopfeat.text.tagger.iob import MAX_TYPES, Sentence, entity_types
from omopfeat.text.tagger.sentences import LONGEST, measure, retokenise
from omopfeat.text.tokens import tokenize

if TYPE_CHECKING:
    from omopfeat.text.tagger.network import Network

VERSION = 1
MAX_BYTES = 200 * MEGABYTE
_NO_WORDS = Embeddings((), np.zeros((0, 1), dtype=np.float32), 1)
_POSITIONS = [(name, pa.int64()) for name in ("note", "start", "end")]
_MENTIONS = pa.schema([*_POSITIONS, ("type", pa.string()), ("text", pa.string())])


class _Manifest(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")

    format: Literal["omopfeat-tagger"]
    version: Annotated[int, Field(ge=1, le=VERSION)]
    notice: str
    types: Annotated[list[str], Field(min_length=1, max_length=MAX_TYPES)]
    min_people: Annotated[int, Field(ge=1)]
    vector_size: Annotated[int, Field(ge=1, le=MAX_SIZE)]
    words: Annotated[list[str], Field(max_length=MAX_WORDS)]


def require_torch() -> None:
    require_extra("torch", "The entity tagger")


@dataclass(frozen=True, eq=False)
class Tagger:
    """Finds entities of its `types`. Each of its `words` is in `min_people` people's notes."""

    types: tuple[str, ...]
    words: tuple[str, ...]
    min_people: int
    vector_size: int
    weights: NDArray[np.float32]

    @classmethod
    def train(
        cls,
        sentences: Sequence[Sentence],
        embeddings: Embeddings | None = None,
        development: Sequence[Sentence] = (),
        epochs: int | None = None,
        seed: int = 1,
    ) -> "Tagger":
        """Learn from annotated sentences, keeping the epoch that does best on `development`."""
        require_torch()
        from omopfeat.text.tagger.training import train

        types, known = entity_types(sentences), embeddings or _NO_WORDS
        if not 1 <= len(types) <= MAX_TYPES:
            raise InputError(
                f"The training sentences have {len(types):,} entity types, and a tagger learns 1 "
                f"to {MAX_TYPES}. Check their tags, and the types that you keep or merge."
            )
        if epochs is not None and epochs < 1:
            raise InputError(f"epochs is {epochs}. Use 1 or more.")
        if development and not set(entity_types(development)) & set(types):
            raise InputError(
                f"The development sentences have none of the entity types {', '.join(types)}, so "
                "they cannot choose an epoch. Tag them as the training sentences are tagged."
            )
        weights = train(sentences, types, known, development, epochs, seed)
        return cls(tuple(types), known.words, known.min_people, known.vectors.shape[1], weights)

    def tag(self, texts: Texts, language: Language | str = "en") -> pa.Table:
        """One row for each mention: note (a position in `texts`), start, end, type and text."""
        network = self._network
        from omopfeat.text.tagger.network import Forms

        def tag_batch(strings: pa.Array) -> pa.Table:
            tokens, notes = tokenize(strings, language), strings.to_pylist()
            within = np.arange(len(tokens)) - tokens.sentence.searchsorted(tokens.sentence)
            edges = [*np.flatnonzero(within % LONGEST == 0).tolist(), len(tokens)]
            form, rows = tokens.form.tolist(), []
            forms = Forms(tokens.forms.to_pylist(), network.words)
            found = network.find(forms, [form[first:last] for first, last in pairwise(edges)])
            for first, entities in zip(edges, found, strict=False):
                for entity in entities:
                    note, start = tokens.note[first], tokens.start[first + entity.start]
                    end = tokens.end[first + entity.end - 1]
                    rows.append((note, start, end, entity.type, notes[note][start:end]))
            return pa.table(list(zip(*rows, strict=True)) or [[]] * 5, schema=_MENTIONS)

        return map_batches(tag_batch, texts, workers=1)  # PyTorch fills the cores itself

    def evaluate(self, sentences: Sequence[Sentence]) -> pa.Table:
        """Precision, recall and F1 of exact matches: over all types (null), and then for each."""
        network = self._network
        from omopfeat.text.tagger.network import Forms

        forms, rows, annotated = retokenise(sentences)
        return measure(annotated, network.find(Forms(forms, network.words), rows))

    @property
    def notice(self) -> str:
        """What to know before sharing this tagger."""
        if not self.words:
            return "This tagger lists no words. Its weights are derived from annotated text."
        return (
            f"This tagger holds {len(self.words):,} words from clinical notes, each found in the "
            f"notes of {self.min_people:,} or more people. Its weights are derived from those "
            "notes and from annotated text."
        )

    def to_bytes(self) -> bytes:
        manifest = _Manifest(
            format="omopfeat-tagger",
            version=VERSION,
            notice=self.notice,
            types=list(self.types),
            min_people=self.min_people,
            vector_size=self.vector_size,
            words=list(self.words),
        )
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            archive.writestr(zipfile.ZipInfo("manifest.json"), manifest.model_dump_json())
            archive.writestr(zipfile.ZipInfo("weights"), self.weights.astype("<f4").tobytes())
        return buffer.getvalue()

    def save(self, path: Path | str) -> None:
        with private_file(path) as draft:
            draft.write_bytes(self.to_bytes())

    @classmethod
    def read(cls, path: Path | str) -> "Tagger":
        return cls.from_bytes(read_bytes(Path(path), MAX_BYTES), str(path))

    @classmethod
    def from_bytes(cls, content: bytes, name: str = "The tagger's file") -> "Tagger":
        """Load a tagger. `name` is how an error speaks of the file."""
        try:
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                # Nothing is unpacked, so no member can be larger than the file.
                if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
                    raise ValueError("its members are compressed")
                match given := json.loads(archive.read("manifest.json")):
                    case {"format": "omopfeat-tagger", "version": int(newer)} if newer > VERSION:
                        raise InputError(f"{name} comes from a newer omopfeat. Upgrade omopfeat.")
                saved = _Manifest.model_validate(given)
                weights = np.frombuffer(archive.read("weights"), "<f4")
            tagger = cls(
                tuple(saved.types), tuple(saved.words), saved.min_people, saved.vector_size, weights
            )
            tagger._network  # noqa: B018  # checks the weights
            return tagger
        except ValidationError as error:
            problem = "{loc}: {msg}".format_map(error.errors()[0])
        except (zipfile.BadZipFile, EOFError):
            problem = "it is truncated, corrupted or not a ZIP archive"
        except (ValueError, LookupError, RuntimeError) as error:
            problem = str(error)
        raise InputError(
            f"{name} is damaged or is not an omopfeat tagger: {problem[:200]}. Get a fresh copy, "
            "or train the tagger again."
        )

    @cached_property
    def _network(self) -> "Network":
        require_torch()
        from omopfeat.text.tagger.network import restore

        return restore(self.types, self.words, self.vector_size, self.weights)
