"""The commands agree with their reference page, and with the Python functions behind them."""

import inspect
from pathlib import Path

import pytest

import omopfeat
from docs.generate_cli_reference import PAGE, SHARED, commands, reference
from omopfeat.cli import SECTIONS
from tests.pages import cli

COMMANDS = dict(commands())
FUNCTIONS = {
    "features": "build_features",
    "report": "write_report",
    "review export": "export_review",
    "review import": "import_review",
    "notes annotate": "annotate_notes",
    "notes train-tagger": "train_tagger",
}
"""Any other function has its command's name."""
ON_THE_SCREEN = {"keywords": "name", "matches": "limit", "report": "run_id"}
"""What only the command needs."""


def test_the_reference_is_up_to_date():
    assert PAGE.read_text("utf-8") == reference(), "Run: python docs/generate_cli_reference.py"


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_and_option_has_help(name):
    command = COMMANDS[name]
    assert command.help
    assert [each.name for each in command.params if not each.help] == []


@pytest.mark.parametrize("name", COMMANDS)
def test_the_function_has_the_commands_parameters_and_defaults(name):
    function = getattr(omopfeat, FUNCTIONS.get(name, name.replace("-", "_")))
    taken = inspect.signature(function).parameters
    for each in COMMANDS[name].params:
        if each.name in (*SHARED, ON_THE_SCREEN.get(name)):
            continue
        default = taken[each.name].default
        if isinstance(each.default, Path):
            default = Path(default)
        if not each.required and not each.multiple:
            assert default == each.default, each.name


def test_the_help_starts_with_the_main_path_and_lists_each_command_once():
    listed = cli("--help").stdout.partition("The main path:")[2]
    names = [line.split()[0] for line in listed.splitlines() if line[:2] == "  " and line[2] != " "]
    assert names == [name for section in SECTIONS.values() for name in section]
    assert names[0] == "demo"


@pytest.mark.parametrize(
    ("typed", "told"),
    [
        ("--db=postgresql://me:secret@127.0.0.1:1 check", "--db goes after the command"),
        ("score 1 --cohort-id 1 --as-of 31/12/2019", "Write it as YYYY-MM-DD"),
    ],
)
def test_a_slip_in_typing_is_told_with_its_fix(typed, told):
    printed = cli(*typed.split(), exit_code=2).stderr
    assert told in printed
    assert "secret" not in printed
