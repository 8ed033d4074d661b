"""Published cohorts: their history, and the probabilities behind them.

A publication's rows are kept under its `rows_version`. A rollback points at an earlier
publication's rows, and copies none.
"""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Date, DateTime, Double, Integer, Text

revision = "0002"
down_revision = "0001"


def columns(**types):
    return [Column(*column) for column in types.items()]


def create_history(table, **types):
    key = {"cohort_definition_id": BigInteger, "rows_version": Integer}
    op.create_table(f"omopfeat_{table}", *columns(**key, **types))
    # DuckDB finds a version's rows by their place, and an index would only slow its writes.
    if op.get_bind().dialect.name == "postgresql":
        op.create_index(f"omopfeat_{table}_version", f"omopfeat_{table}", list(key))


def upgrade():
    op.create_table(
        "omopfeat_publication",
        # The key is what keeps two threads of one DuckDB process from both publishing.
        Column("cohort_definition_id", BigInteger, primary_key=True, autoincrement=False),
        Column("version", Integer, primary_key=True, autoincrement=False),
        *columns(
            rows_version=Integer,
            published_at=DateTime,
            action=Text,
            study=Text,
            method=Text,
            window_name=Text,
            threshold=Double,
            run_id=Integer,
            model_digest=Text,
            as_of_date=Date,
            omopfeat_version=Text,
            cdm_source=Text,
            cdm_version=Text,
            cdm_release_date=Text,
            vocabulary_version=Text,
            entries=BigInteger,
            flagged=BigInteger,
            open_windows=BigInteger,
            people=BigInteger,
            entered=BigInteger,
            exited=BigInteger,
            missing_share=Double,
            overridden=Text,
            cohort_table=Text,
            keep=Integer,
            digest=Text,
        ),
    )
    create_history(
        "cohort_history", subject_id=BigInteger, cohort_start_date=Date, cohort_end_date=Date
    )
    create_history(
        "score_history",
        person_id=BigInteger,
        index_date=Date,
        probability=Double,
        flagged=Boolean,
        window_open=Boolean,
        trained_on=Boolean,
        person_trained_on=Boolean,
    )
    create_history("drift", domain=Text, features=Integer, missing=Integer, per_entry=Double)
    op.execute(
        """
        CREATE VIEW omopfeat_score AS
        SELECT s.cohort_definition_id, s.person_id, s.index_date, s.probability, s.flagged,
            s.window_open, s.trained_on, s.person_trained_on
        FROM omopfeat_score_history AS s
        JOIN omopfeat_publication AS p
            ON p.cohort_definition_id = s.cohort_definition_id AND p.rows_version = s.rows_version
        WHERE NOT EXISTS (
            SELECT 1 FROM omopfeat_publication AS later
            WHERE later.cohort_definition_id = p.cohort_definition_id AND later.version > p.version
        )
        """
    )
    if op.get_bind().dialect.name == "postgresql":
        op.create_index("omopfeat_cohort_definition", "omopfeat_cohort", ["cohort_definition_id"])
