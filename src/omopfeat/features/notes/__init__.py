"""Features from the text of the NOTE table."""
