"""From events to sparse matrices."""
