"""Tables in users' files."""
