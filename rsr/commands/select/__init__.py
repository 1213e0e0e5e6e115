"""The `select` command."""
