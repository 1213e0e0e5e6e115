"""Pages for the terminal, notebooks and reports, and the base classes of results."""
