import re

import duckdb

from tests.pages import DOCS, blocks, run_commands


def test_the_examples_of_the_study_file_the_api_and_the_schema_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "study.toml").write_text(blocks("study-file.md", "toml")[0])
    *_, (_, printed) = run_commands("study-file.md")
    assert "minus icd" in printed
    exec(blocks("commands.md", "python")[0], {})
    assert "auprc" in capsys.readouterr().out
    with duckdb.connect("omop.duckdb") as connection:
        assert len(connection.sql(blocks("results-schema.md", "sql")[0]).fetchall()) == 4


def test_every_link_between_pages_leads_somewhere():
    broken = []
    for page in [DOCS.parent / "README.md", *DOCS.glob("*.md")]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else []
            anchors = [re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-") for text in headings]
            if not target.exists() or (anchor and anchor not in anchors):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []
