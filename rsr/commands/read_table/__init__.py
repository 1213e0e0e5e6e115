"""The `read_table` function, which has no command-line counterpart."""
