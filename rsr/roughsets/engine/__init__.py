"""Granulations: the rows that are indiscernible under a set of attributes."""
