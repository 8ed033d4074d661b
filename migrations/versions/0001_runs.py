"""Runs, their results, and the cohort table.

There are no foreign keys, since on DuckDB they block later migrations.
"""

from alembic import op
from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Date,
    DateTime,
    Double,
    Integer,
    LargeBinary,
    Text,
)

revision = "0001"
down_revision = None

METHOD = {"method": Text, "window_name": Text, "variant": Text}
ENTRY = {"person_id": BigInteger, "index_date": Date}
INTERVAL = {"metric": Text, "value": Double, "ci_low": Double, "ci_high": Double}


def create(table, **columns):
    op.create_table(f"omopfeat_{table}", *(Column(*column) for column in columns.items()))


def create_for_runs(table, **columns):
    create(table, run_id=Integer, ordinal=Integer, **columns)
    # DuckDB finds a run's rows by their place, and an index would only slow its writes.
    if op.get_bind().dialect.name == "postgresql":
        op.create_index(f"omopfeat_{table}_run", f"omopfeat_{table}", ["run_id"])


def upgrade():
    create(
        "run",
        run_id=Integer,
        created_at=DateTime,
        name=Text,
        study=Text,
        seed=BigInteger,
        omopfeat_version=Text,
        cdm_source=Text,
        cdm_version=Text,
        cdm_release_date=Text,
        vocabulary_version=Text,
        entries=BigInteger,
        cases=BigInteger,
    )
    create("model_file", run_id=Integer, content=LargeBinary)
    create_for_runs(
        "attrition", step=Integer, reason=Text, removed=BigInteger, remaining=BigInteger
    )
    create_for_runs("finding", level=Text, topic=Text, message=Text, count=BigInteger)
    create_for_runs(
        "entry",
        **ENTRY,
        label=Boolean,
        weight=Double,
        matched_set=BigInteger,
        split=Text,
        age=BigInteger,
        gender_concept_id=BigInteger,
        race_concept_id=BigInteger,
    )
    create_for_runs("flag", **ENTRY, baseline=Text, window_name=Text)
    create_for_runs(
        "model",
        **METHOD,
        threshold=Double,
        features=Integer,
        cv_auprc=Double,
        chosen=Boolean,
        settings=Text,
    )
    create_for_runs(
        "metric",
        **METHOD,
        split=Text,
        **INTERVAL,
        circular=Boolean,
        label_kind=Text,
        in_sample=Boolean,
    )
    create_for_runs(
        "difference", **METHOD, baseline=Text, baseline_window=Text, **INTERVAL, circular=Boolean
    )
    create_for_runs("curve", **METHOD, threshold=Double, tp=Double, fp=Double, fn=Double, tn=Double)
    create_for_runs("prediction", **METHOD, **ENTRY, split=Text, probability=Double)
    create_for_runs(
        "importance",
        **METHOD,
        rank=Integer,
        domain=Text,
        key=Text,
        concept_id=BigInteger,
        level=Text,
        name=Text,
        importance=Double,
        direction=Integer,
        cases_with=BigInteger,
        controls_with=BigInteger,
        auroc_loss=Double,
        cases_often=BigInteger,
        controls_often=BigInteger,
        odds_ratio=Double,
        odds_ratio_low=Double,
        odds_ratio_high=Double,
    )
    op.create_table(
        "omopfeat_cohort",
        Column("cohort_definition_id", BigInteger, nullable=False),
        Column("subject_id", BigInteger, nullable=False),
        Column("cohort_start_date", Date, nullable=False),
        Column("cohort_end_date", Date, nullable=False),
    )
