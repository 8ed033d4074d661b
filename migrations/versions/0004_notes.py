"""Mentions in notes, with exactly NOTE_NLP's columns, and the state of each annotated note."""

from alembic import op
from sqlalchemy import BigInteger, Column, Date, DateTime, Text

revision = "0004"
down_revision = "0003"


def upgrade():
    op.create_table(
        "omopfeat_note_nlp",
        Column("note_nlp_id", BigInteger),
        Column("note_id", BigInteger),
        Column("section_concept_id", BigInteger),
        Column("snippet", Text),
        Column("offset", Text, quote=True),
        Column("lexical_variant", Text),
        Column("note_nlp_concept_id", BigInteger),
        Column("note_nlp_source_concept_id", BigInteger),
        Column("nlp_system", Text),
        Column("nlp_date", Date),
        Column("nlp_datetime", DateTime),
        Column("term_exists", Text),
        Column("term_temporal", Text),
        Column("term_modifiers", Text),
    )
    op.create_table(
        "omopfeat_note_state",
        Column("note_id", BigInteger),
        Column("digest", Text),
        Column("annotator", Text),
    )
    if op.get_bind().dialect.name == "postgresql":
        op.create_index("omopfeat_note_nlp_id", "omopfeat_note_nlp", ["note_nlp_id"], unique=True)
        op.create_index("omopfeat_note_nlp_note", "omopfeat_note_nlp", ["note_id"])
        op.create_index("omopfeat_note_state_note", "omopfeat_note_state", ["note_id"], unique=True)
