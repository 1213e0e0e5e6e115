"""Distributed reading: listing an input's files, splitting and parsing them, and profiling the columns."""
