"""A certificate for a lower bound on the size or cost of sufficient sets, verifiable without the search."""

from typing import NamedTuple

from rsr.base.arrays import BitsetArray, IntArray
from rsr.base.table import AttributeIndices
from rsr.roughsets.search.integer_costs import IntegerCosts

NO_ROW = -1


class LowerBoundProof(NamedTuple):
    """Every sufficient set hits all `constraints`, and every such hitting set has an integer cost >= `bound`."""

    candidates: AttributeIndices  # All attributes except the core and the required ones.
    constraints: BitsetArray  # Bitsets over `candidates`, smallest first.
    # Per constraint, two rows that must be discerned and differ only on its attributes. NO_ROW if the criterion has an
    # allowance: the constraint is then the complement of an insufficient set.
    pairs: IntArray
    integer_costs: IntegerCosts
    bound: int
