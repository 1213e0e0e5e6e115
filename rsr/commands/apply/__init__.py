"""The `apply` command."""
