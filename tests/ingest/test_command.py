import json
import re
import shlex
import shutil
from pathlib import Path

from typer.testing import CliRunner

from omopfeat.cli import app
from tests.ingest.test_synthea import EXPORT, VOCABULARY
from tests.ingest.tools import write

PAGE = Path(__file__).parents[2] / "docs" / "loading.md"


def test_the_manuals_commands_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "synthea" / "output" / "csv", EXPORT)
    shutil.make_archive("athena", "zip", write(tmp_path / "vocab", VOCABULARY))
    first, second = map(shlex.split, re.findall(r"^omopfeat (.*)", PAGE.read_text("utf-8"), re.M))

    printed = CliRunner().invoke(app, first).stdout
    assert re.search(r"observations +4 +0 +0 +4 +4 +measurement 2, observation 2", printed)
    assert "Skipped: payers.csv" in printed

    again = CliRunner().invoke(app, first)
    assert (again.exit_code, "--replace" in again.stderr) == (2, True)

    report = json.loads(CliRunner().invoke(app, [*second, "--json"]).stdout)
    conditions = next(table for table in report["tables"] if table["name"] == "conditions")
    assert (conditions["read"], conditions["added"], conditions["written"]) == (2, 1, 3)
