"""The `track` command."""
