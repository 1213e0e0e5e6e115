"""Rough-set mathematics: granulations, criteria, searches, reduction methods and exact rules."""
