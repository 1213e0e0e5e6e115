"""Input sources: where the bytes of a table come from."""
