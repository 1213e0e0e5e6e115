"""Parsers for single cells: numbers, dates, times and missing-value tokens."""
