"""The fenced blocks of a page in docs/, and ways to run them as a reader would."""

import re
import shlex
import sys
from pathlib import Path

from typer.testing import CliRunner

from omopfeat.cli import app

DOCS = Path(__file__).parents[1] / "docs"
# A shell's background job inherits an ignored SIGINT, which a terminal's job does not.
INTERRUPTIBLE = [
    sys.executable,
    "-c",
    "import signal; signal.signal(signal.SIGINT, signal.default_int_handler);"
    "from omopfeat.cli import main; main()",
]


def blocks(page, language):
    """The text of each block that is fenced as `language`, in order."""
    text = (DOCS / page).read_text("utf-8")
    return re.findall(f"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def cli(*arguments, env=None, exit_code=0):
    """Run the command line in this process. The result has `stdout` and `stderr`."""
    result = CliRunner().invoke(app, list(map(str, arguments)), env=env, catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result


def run_commands(page, replace=None, block=None):
    """Run a page's `sh` blocks, or one `block`, here, and return (command, output) pairs.

    The blocks may hold `export` and `omopfeat` lines alone. `replace` swaps the page's
    placeholders, such as a host or a folder, for real ones.
    """
    found = blocks(page, "sh")
    text = ("".join(found) if block is None else found[block]).replace("\\\n", " ")
    for placeholder, value in (replace or {}).items():
        assert placeholder in text, f"{page} no longer has {placeholder}"
        text = text.replace(placeholder, str(value))
    env, outputs = {}, []
    for line in text.splitlines():
        match shlex.split(line, comments=True):
            case ["export", *settings]:
                env.update(setting.split("=", 1) for setting in settings)
            case ["omopfeat", *arguments]:
                outputs.append((line, cli(*arguments, env=env).stdout))
            case words:
                assert not words, f"{page} has a command that cannot be tested: {line}"
    assert outputs, f"{page} has no commands"
    return outputs
