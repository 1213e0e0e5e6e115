"""Table readers and writers. Readers return raw cells and infer no column types."""
