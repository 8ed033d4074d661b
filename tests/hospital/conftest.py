import uuid

import pytest

from tests.hospital import site


@pytest.fixture(scope="session")
def original(new_db):
    db = new_db("postgres")
    site.build(db)
    return db


@pytest.fixture
def hospital(original, postgres):
    """The owner's URL of a fresh copy of the site, in which other roles have no rights."""
    name = f"db_{uuid.uuid4().hex}"
    site.execute(
        f"{postgres}/postgres", f"CREATE DATABASE {name} TEMPLATE {site.database_name(original)}"
    )
    site.execute(f"{postgres}/{name}", f"REVOKE ALL ON DATABASE {name} FROM PUBLIC")
    yield f"{postgres}/{name}"
    site.execute(f"{postgres}/postgres", f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def role(hospital):
    name = f"role_{uuid.uuid4().hex}"
    site.execute(hospital, f"CREATE ROLE {name} LOGIN")
    return name


@pytest.fixture
def reader(hospital, role):
    """The URL of a role that has SELECT alone."""
    site.execute(
        hospital,
        f"GRANT CONNECT ON DATABASE {site.database_name(hospital)} TO {role};"
        f"GRANT USAGE ON SCHEMA cdm, study TO {role};"
        f"GRANT SELECT ON ALL TABLES IN SCHEMA cdm, study TO {role}",
    )
    return site.as_role(hospital, role)


@pytest.fixture
def study_file(tmp_path):
    (tmp_path / "site.toml").write_text(site.STUDY)
    return tmp_path / "site.toml"
