"""The examples of docs/spark.md."""

import omopfeat
from tests import pages
from tests.explore.conftest import write_clinic


def test_the_walk_through_publishes_a_cohort(spark, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_clinic(spark.emptied())
    here = {"sc://spark.example.org:15002": spark.url, "diabetes": "asthma"}
    outputs = dict(pages.run_commands("spark.md", here))
    assert "28 entries, 10 of them cases" in outputs["omopfeat run study.toml --out out"]
    [people] = omopfeat.publications(omopfeat.connect("results.duckdb"))["people"]
    assert len(spark.execute("SELECT * FROM results.omopfeat_cohort")) == people > 0

    [notebook], names = pages.blocks("spark.md", "python"), {"spark": spark.session}
    exec(notebook, names)
    assert names["matrices"]["all"].X.shape[0] == 28
