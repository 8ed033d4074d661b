"""The validated, frozen study."""
