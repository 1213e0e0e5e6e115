"""Parses cells into values: numbers, dates, labels, missing values and identifiers."""
