"""A BiLSTM entity tagger that users train on their own annotations. It needs the torch extra."""

from omopfeat.text.tagger.embeddings import Embeddings, learn_embeddings
from omopfeat.text.tagger.iob import Entity, Sentence, entity_types, read_iob, retype
from omopfeat.text.tagger.model import Tagger, require_torch

__all__ = [
    "Embeddings",
    "Entity",
    "Sentence",
    "Tagger",
    "entity_types",
    "learn_embeddings",
    "read_iob",
    "require_torch",
    "retype",
]
