"""Discoveries: patterns in notes, the phenome-wide table, and how well the patterns predict."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, DateTime, Double, Integer, Text

revision = "0005"
down_revision = "0004"

FIGURES = {
    **dict.fromkeys(("cases", "controls"), BigInteger),
    **dict.fromkeys(("log_odds_ratio", "p_value", "p_fwer", "q_fdr"), Double),
    **dict.fromkeys(("passes_fwer", "passes_fdr"), Boolean),
    "people": BigInteger,
    **dict.fromkeys(("auc", "rho", "log10_p"), Double),
}
PARTS = {
    "attrition": {"step": Integer, "reason": Text, "removed": BigInteger, "remaining": BigInteger},
    "finding": {"level": Text, "topic": Text, "message": Text, "count": BigInteger},
    "pattern": {"pattern": Text, "kind": Text}
    | FIGURES
    | {"profile": BigInteger, "rarest": BigInteger, "regex": Text},
    "code": {"domain": Text, "key": Text, "concept_id": BigInteger, "level": Text, "name": Text}
    | FIGURES,
    "prediction": {
        "annotations": Text,
        "induction": Boolean,
        "model": Text,
        "runs": BigInteger,
        **dict.fromkeys(("features", "auc", "auc_low", "auc_high"), Double),
        **dict.fromkeys(("difference", "difference_low", "difference_high"), Double),
    },
}


def upgrade():
    texts = ("name", "study", "omopfeat_version", "cdm_source", "cdm_version", "cdm_release_date")
    op.create_table(
        "omopfeat_discovery",
        Column("discovery_id", Integer, primary_key=True, autoincrement=False),
        Column("created_at", DateTime),
        *(Column(name, Text) for name in (*texts, "vocabulary_version")),
        *(Column(name, BigInteger) for name in ("people", "cases", "notes", "tests")),
    )
    for part, types in PARTS.items():
        table = f"omopfeat_discovery_{part}"
        columns = {"discovery_id": Integer, "ordinal": Integer} | types
        op.create_table(table, *(Column(*column) for column in columns.items()))
        if op.get_bind().dialect.name == "postgresql":
            op.create_index(f"{table}_id", table, ["discovery_id"])
