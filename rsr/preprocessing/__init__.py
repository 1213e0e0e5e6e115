"""Conversion of cells to codes: column types, roles, binning and sampling."""
