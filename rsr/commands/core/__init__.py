"""The `core` command."""
