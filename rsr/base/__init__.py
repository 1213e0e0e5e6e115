"""Errors, shared options, the decision table, array types, formatting, deadlines, progress and threads."""
