"""The results schema."""
