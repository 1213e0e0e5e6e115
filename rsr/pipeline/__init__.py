"""The stages between a source and a search: load, encode, verify and collect notes."""
