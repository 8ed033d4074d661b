"""Chart reviews: how each sample was drawn, so that no estimate rests on a sheet's cells."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Date, DateTime, Double, Integer, Text

revision = "0003"
down_revision = "0002"


def upgrade():
    op.create_table(
        "omopfeat_review",
        Column("review_id", Integer, primary_key=True, autoincrement=False),
        Column("created_at", DateTime),
        Column("run_id", Integer),
        Column("model_digest", Text),
        Column("population", Text),
        Column("threshold", Double),
        Column("seed", BigInteger),
        Column("blinded", Boolean),
        Column("trained_on", BigInteger),
    )
    op.create_table(
        "omopfeat_review_item",
        Column("review_id", Integer),
        Column("ordinal", Integer),
        Column("item", Text),
        Column("person_id", BigInteger),
        Column("index_date", Date),
        Column("probability", Double),
        Column("flagged", Boolean),
        Column("stratum", Integer),
        Column("stratum_size", BigInteger),
    )
