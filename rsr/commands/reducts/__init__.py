"""The `reducts` command."""
