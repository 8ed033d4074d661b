"""Find and read scenario files."""

from pathlib import Path

from omopfeat.errors import InputError
from omopfeat.files.content import MEGABYTE, read_toml
from omopfeat.resources import folder
from omopfeat.study.section import suggest
from omopfeat.synthetic.scenario import Scenario

FILE_NAME = "scenario.toml"


def scenario_names() -> list[str]:
    """The scenarios that ship with omopfeat. Each has a `study.toml` beside it."""
    return sorted(path.parent.name for path in folder("synthetic_data").glob(f"*/{FILE_NAME}"))


def find_scenario(scenario: str | Path) -> Path:
    """The file of a scenario, given its name, its path or the path of its folder."""
    if scenario in scenario_names():
        return folder("synthetic_data") / scenario / FILE_NAME
    path = Path(scenario).expanduser()
    path = path / FILE_NAME if path.is_dir() else path
    if not path.is_file():
        hint = suggest(str(scenario), scenario_names())
        raise InputError(f"{str(scenario)!r} is neither a scenario's name nor its file. {hint}")
    return path


def read_scenario(path: Path) -> Scenario:
    return Scenario.from_dict(read_toml(path, MEGABYTE), path.parent, str(path))
