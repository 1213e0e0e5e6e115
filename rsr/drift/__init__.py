"""Drift detection: a compact baseline of a training table, and the checks of a batch against it."""
