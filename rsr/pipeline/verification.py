"""Independent verification of a positive region, and the dependency that attributes reach by chance."""

from rsr.base.options import MethodParameters
from rsr.base.table import AttributeIndices
from rsr.pipeline.backend import Backend
from rsr.pipeline.encoded_dataset import EncodedDataset
from rsr.roughsets.chance_dependency import estimate_chance_dependency
from rsr.roughsets.recount import Recount


def verify_positive_region(
    backend: Backend, encoded: EncodedDataset, attributes: AttributeIndices, boundary_weight: float
) -> Recount | None:
    """Verify `boundary_weight` with a group-by on `attributes`. Return its counts, or None without a partition."""
    if not encoded.problem.is_partition:
        return None
    recount = backend.recount_blocks(encoded, attributes)
    expected_weight = encoded.problem.total_weight - boundary_weight
    if recount.positive != expected_weight:  # A mismatch is an engine bug: abort instead of returning a result.
        raise AssertionError(f"positive region weight: search {expected_weight}, recount {recount.positive}")
    return recount


def compute_chance_dependency(
    backend: Backend,
    encoded: EncodedDataset,
    attributes: AttributeIndices,
    recount: Recount | None,
    parameters: MethodParameters,
) -> float | None:
    """Return the expected dependency of `attributes` on shuffled decisions, or None without a decision.

    `recount` is the result of `verify_positive_region` for `attributes`.
    """
    table = encoded.table
    if table.decision is None:
        return None
    if recount is None:
        return estimate_chance_dependency(
            table, attributes, encoded.problem.relation, encoded.dataset.options.missing, parameters
        )
    if not table.weights_are_counts:  # Each row then has one decision to shuffle, regardless of its weight.
        recount = backend.recount_blocks(encoded, attributes, weighted=False)
    return recount.chance_dependency
