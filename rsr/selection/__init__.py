"""Predictive feature selection. The entry point is `select_columns`."""
