"""Commands."""

from omopfeat.cli.command import Commands

COMMANDS: Commands = []
