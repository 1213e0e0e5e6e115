"""Search algorithms over attribute sets. They access the table only through a `Criterion`."""
