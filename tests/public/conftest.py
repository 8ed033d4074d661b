import functools

import pytest

import omopfeat


@pytest.fixture(scope="session")
def loaded(public_data, new_db):
    """A function from a public folder to a warehouse that holds it, loaded once."""

    @functools.cache
    def load(folder, engine="duckdb", vocab=None):
        if folder == "omop/gibleed":
            original = public_data / folder / "eunomia.duckdb"
            return omopfeat.connect(original, results_db=new_db("duckdb"))
        warehouse = omopfeat.connect(new_db(engine))
        omopfeat.load(public_data / folder, warehouse, vocab=vocab and public_data / vocab)
        return warehouse

    return load
