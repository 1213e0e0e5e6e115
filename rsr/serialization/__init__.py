"""Saved results: their structs, validation and format upgrades."""
