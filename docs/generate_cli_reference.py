"""Write cli-reference.md from the command line itself: python docs/generate_cli_reference.py"""

import dataclasses
from pathlib import Path

import typer

from omopfeat.cli import SECTIONS, app
from omopfeat.cli.command import Format
from omopfeat.cli.options import Connection

PAGE = Path(__file__).with_name("cli-reference.md")
SHARED = [field.name for kind in (Connection, Format) for field in dataclasses.fields(kind)]
HEAD = """\
# Command reference

`python docs/generate_cli_reference.py` writes this page from the code. [Commands](commands.md) has
the Python functions, the output files and the exit codes.

## Options of every command

Each but `--json` has a variable, such as `OMOPFEAT_RESULTS_DB`.
"""


def commands(names=None):
    """Commands by their full names, with a group's members in place of the group."""
    every = typer.main.get_command(app).commands
    for name in names or every:
        for member, command in getattr(every[name], "commands", {"": every[name]}).items():
            yield f"{name} {member}".strip(), command


def written(parameter):
    """An argument or option as it is typed."""
    if parameter.param_type_name == "argument":
        return parameter.metavar + "..." * (parameter.nargs == -1)
    if parameter.is_flag:
        return parameter.opts[0]
    return f"{parameter.opts[0]} {parameter.metavar or parameter.display_type_rich(ctx=None)}"


def table(parameters):
    rows = [("Argument or option", "Meaning", "Default"), ("---",) * 3]
    for each in parameters:
        default = "" if each.default is None or each.default is False else f"`{each.default}`"
        rows.append((f"`{written(each)}`", each.help, default))
    return "".join(
        "| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |\n" for row in rows
    )


def described(name, command):
    own = [each for each in command.params if each.name not in SHARED]
    usage = [
        written(each) if each.required else f"[{written(each)}]"
        for each in own
        if each.required or each.param_type_name == "argument"
    ]
    yield f"### {name}\n"
    yield f"`{' '.join(['omopfeat', name, *usage])}`: {command.help}\n"
    if own:
        yield table(own)


def reference():
    _, first = next(commands())
    parts = [HEAD, table(each for each in first.params if each.name in SHARED)]
    for title, names in SECTIONS.items():
        parts.append(f"## {title}\n")
        for name, command in commands(names):
            parts += described(name, command)
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8")
