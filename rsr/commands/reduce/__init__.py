"""The `reduce` command."""
