"""Text processing as pure functions: nothing here knows of a database or a study."""
