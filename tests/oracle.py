"""Brute-force implementations of the definitions, independent of rsr. The last value of a row is its decision.

`related(row, other, columns)` is the relation between rows.
"""

from collections import Counter
from itertools import combinations
from math import log2


def count_attributes(rows):
    return len(rows[0]) - 1


def is_indiscernible(row, other, columns):
    return all(row[column] == other[column] for column in columns)


def find_positive_rows(rows, columns, related=is_indiscernible):
    """Return the indices of the `rows` that are related to no row with another decision."""
    return [
        index
        for index, row in enumerate(rows)
        if all(row[-1] == other[-1] for other in rows if related(row, other, columns))
    ]


def count_positive_rows(rows, columns, related=is_indiscernible):
    return len(find_positive_rows(rows, columns, related))


def list_subsets(rows):
    """Return every set of attributes of `rows`, smallest first."""
    attributes = range(count_attributes(rows))
    return [set(subset) for size in range(len(attributes) + 1) for subset in combinations(attributes, size)]


def find_minimal_sets(sets):
    return [candidate for candidate in sets if not any(other < candidate for other in sets)]


def find_sufficient_sets(rows, min_fraction=1, related=is_indiscernible):
    """Return the sets of attributes that preserve `min_fraction` of the positive region."""
    min_count = min_fraction * count_positive_rows(rows, range(count_attributes(rows)), related)
    return [subset for subset in list_subsets(rows) if count_positive_rows(rows, subset, related) >= min_count]


def find_reducts(rows, min_fraction=1, related=is_indiscernible):
    return find_minimal_sets(find_sufficient_sets(rows, min_fraction, related))


def find_core(rows, related=is_indiscernible):
    return set.intersection(*find_reducts(rows, related=related))


def append_identity_decision(rows):
    """Return `rows` with each row as its own decision, so that reducts are minimal keys."""
    return [(*row, row) for row in rows]


def compute_block_sizes(rows, columns):
    return Counter(tuple(row[column] for column in columns) for row in rows).values()


def sum_squared_block_sizes(rows, columns):
    return sum(size * size for size in compute_block_sizes(rows, columns))


def compute_conditional_entropy(rows, columns):
    def compute_entropy(columns):
        return -sum(size / len(rows) * log2(size / len(rows)) for size in compute_block_sizes(rows, columns))

    return compute_entropy([*columns, -1]) - compute_entropy(columns)


def count_unmet_entries(rows, columns):
    """Return the number of entries of the discernibility matrix that `columns` do not intersect."""
    positive_rows = find_positive_rows(rows, range(count_attributes(rows)))
    labels = [row[-1] if index in positive_rows else "boundary" for index, row in enumerate(rows)]
    pairs = combinations(range(len(rows)), 2)
    return sum(labels[i] != labels[j] and is_indiscernible(rows[i], rows[j], columns) for i, j in pairs)


def prune_attributes(rows, attributes, order=None):
    """Return `attributes` after removing the redundant ones in `order` (default: ascending)."""
    remaining = set(attributes)
    full_count = count_positive_rows(rows, range(count_attributes(rows)))
    for column in order or sorted(attributes):
        if count_positive_rows(rows, remaining - {column}) == full_count:
            remaining.remove(column)
    return remaining


def find_greedy_reduct(rows, compute_score, initial_attributes=()):
    """Add the leftmost column with the lowest score until the positive region is complete, then prune."""
    selected = list(initial_attributes)
    full_count = count_positive_rows(rows, range(count_attributes(rows)))
    while count_positive_rows(rows, selected) < full_count:
        candidates = [column for column in range(count_attributes(rows)) if column not in selected]
        selected.append(min(candidates, key=lambda column: round(compute_score(rows, [*selected, column]), 10)))
    return prune_attributes(rows, selected)
