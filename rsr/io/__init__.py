"""Conversion between bytes and cells: sources, formats, literals and atomic writes."""
