"""Targets, folds, metrics, and the detection of duplicates and leakage."""
