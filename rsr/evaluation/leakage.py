"""The note on target leakage: a single column that determines the decision exactly."""

from collections.abc import Collection

from rsr.base.formatting import quote_value


def format_leakage_notes(determining_names: Collection[str], candidate_count: int) -> list[str]:
    """Return a note if `determining_names`, which determine every decision, are one of several candidates."""
    if len(determining_names) != 1 or candidate_count <= 1:
        return []
    (name,) = determining_names
    return [
        f"{quote_value(name)} alone determines the decision of every row. "
        "If it is derived from the decision, exclude it with --ignore."
    ]
