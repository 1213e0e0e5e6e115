"""Vectorized operations on many sets, each stored as a row of 64-bit words."""

import numpy as np

from rsr.base.arrays import BitsetArray, BoolArray, IntArray

_WORDS_PER_BATCH = 1 << 18  # Keeps the arrays of one batch in the CPU cache.
# Per-byte lookup tables amortize their construction within these numbers of sets and edges.
_MIN_LOOKUP_SETS = 1500
_MIN_LOOKUP_EDGES = 24
_MAX_LOOKUP_EDGES = 256
_MAX_LOOP_WORDS = 16  # A Python loop over an axis this short is faster than a NumPy reduction.


def pack_bits(mask: BoolArray) -> BitsetArray:
    """Return one bitset for each row of `mask`."""
    bit_count = mask.shape[-1]
    if 0 < bit_count < 64 and mask.size > 1 << 14:  # NumPy packs one long array much faster than many short rows.
        padded = np.zeros((*mask.shape[:-1], 64), bool)
        padded[..., :bit_count] = mask
        return np.packbits(padded, bitorder="little").view("<u8").reshape(*mask.shape[:-1], 1)
    packed = np.zeros((*mask.shape[:-1], max(1, -(-bit_count // 64)) * 8), np.uint8)
    packed[..., : -(-bit_count // 8)] = np.packbits(mask, axis=-1, bitorder="little")
    return packed.view("<u8")


def unpack_bits(sets: BitsetArray, bit_count: int) -> BoolArray:
    """Return the first `bit_count` bits of each of `sets` as booleans."""
    return np.unpackbits(np.ascontiguousarray(sets).view(np.uint8), -1, bit_count, "little").view(bool)


def pack_members(members: IntArray, bit_count: int) -> BitsetArray:
    """Return one bitset for each row of `members`, whose values must be distinct and below `bit_count`."""
    sets = np.zeros((len(members), max(1, -(-bit_count // 64))), np.uint64)
    bits = np.uint64(1) << (members & 63).astype(np.uint64)
    if sets.shape[1] == 1:
        return bits.sum(axis=1, keepdims=True, out=sets)
    np.add.at(sets.ravel(), (np.arange(len(sets))[:, None] * sets.shape[1] + (members >> 6)).ravel(), bits.ravel())
    return sets


def list_members(sets: BitsetArray, bit_count: int) -> tuple[IntArray, IntArray]:
    """Return the set index and the value of every member of `sets`, in ascending order."""
    nonempty_indices = np.flatnonzero(is_nonempty(sets))
    set_indices, members = np.divmod(np.flatnonzero(unpack_bits(sets.take(nonempty_indices, 0), bit_count)), bit_count)
    return nonempty_indices.take(set_indices), members


def count_members(sets: BitsetArray) -> IntArray:
    word_counts = np.bitwise_count(sets)
    if sets.shape[-1] > _MAX_LOOP_WORDS:
        member_counts: IntArray = word_counts.sum(axis=-1, dtype=np.int32)
        return member_counts
    member_counts = word_counts[..., 0]
    for word_index in range(1, sets.shape[-1]):
        member_counts = np.add(member_counts, word_counts[..., word_index], dtype=np.int32)
    return member_counts


def is_nonempty(sets: BitsetArray) -> BoolArray:
    if sets.shape[-1] > _MAX_LOOP_WORDS or sets.size < 256 * sets.shape[-1]:
        merged_words = np.bitwise_or.reduce(sets, axis=-1)
    else:
        merged_words = sets[..., 0]
        for word_index in range(1, sets.shape[-1]):
            merged_words = merged_words | sets[..., word_index]
    has_members: BoolArray = merged_words != 0
    return has_members


def find_lowest_bit(words: BitsetArray) -> IntArray:
    """Return the index of the lowest set bit of each of `words`, or 64 for zero."""
    bit_indices: IntArray = np.bitwise_count(~words & (words - np.uint64(1)))
    return bit_indices


def find_first_member(sets: BitsetArray) -> IntArray:
    """Return the smallest member of each of `sets`, or 64 for an empty set."""
    word_indices = (sets != 0).argmax(axis=1)
    members: IntArray = 64 * word_indices + find_lowest_bit(sets[np.arange(len(sets)), word_indices])
    return members


def keep_members_above(sets: BitsetArray, thresholds: IntArray) -> BitsetArray:
    """Return `sets` with only the members greater than each set's entry in `thresholds`."""
    cleared_bits = np.clip(thresholds[:, None] + 1 - 64 * np.arange(sets.shape[1]), 0, 64).astype(np.uint64)
    filtered_sets: BitsetArray = sets & (~np.uint64(0) << cleared_bits)
    return filtered_sets


def _compute_overlap_matrix(left: BitsetArray, right: BitsetArray) -> BoolArray:
    """Return whether each set in `left` (rows) intersects each set in `right` (columns)."""
    if left.shape[1] > _MAX_LOOP_WORDS:
        return is_nonempty(left[:, None] & right)
    right_words = np.ascontiguousarray(right.T)
    common_bits = left[:, :1] & right_words[0]
    for word_index in range(1, len(right_words)):
        common_bits |= left[:, word_index, None] & right_words[word_index]
    overlaps: BoolArray = common_bits != 0
    return overlaps


def is_hitting_set(sets: BitsetArray, edges: BitsetArray) -> BoolArray:
    """Return whether each of `sets` intersects every one of `edges`."""
    is_lookup_faster = len(sets) >= _MIN_LOOKUP_SETS and _MIN_LOOKUP_EDGES <= len(edges) <= _MAX_LOOKUP_EDGES
    if is_lookup_faster and sets.shape[1] <= _MAX_LOOP_WORDS:
        return _is_hitting_set_by_lookup(sets, edges)
    remaining = np.arange(len(sets))
    start = 0
    while start < len(edges) and len(remaining):
        batch_size = max(1, min(start + 16, _WORDS_PER_BATCH // (len(remaining) * sets.shape[1])))
        remaining = remaining[_compute_overlap_matrix(edges[start : start + batch_size], sets[remaining]).all(axis=0)]
        start += batch_size
    hits_all_edges = np.zeros(len(sets), bool)
    hits_all_edges[remaining] = True
    return hits_all_edges


def _is_hitting_set_by_lookup(sets: BitsetArray, edges: BitsetArray) -> BoolArray:
    """Compute `is_hitting_set` by looking up the edges that each byte of a set misses, 64 edges per operation."""
    edges_by_member = pack_bits(unpack_bits(edges, 64 * sets.shape[1]).T)
    missed_edges = np.tile(pack_bits(np.ones(len(edges), bool)), (len(sets), 1))
    for byte_index, byte_values in enumerate(np.ascontiguousarray(sets).view(np.uint8).T):
        edges_by_bit = edges_by_member[8 * byte_index : 8 * byte_index + 8]
        if edges_by_bit.any():
            missed_by_value = ~np.zeros((256, edges_by_bit.shape[1]), np.uint64)
            for bit, hit_edges in enumerate(edges_by_bit):
                missed_by_value[1 << bit : 2 << bit] = missed_by_value[: 1 << bit] & ~hit_edges
            missed_edges &= missed_by_value.take(byte_values, 0)
    return ~is_nonempty(missed_edges)


def find_minimal_sets(sets: BitsetArray, max_count: int) -> tuple[IntArray, bool]:
    """Return the indices of up to `max_count` inclusion-minimal `sets`, smallest first, and whether that is all."""
    remaining = np.argsort(count_members(sets), kind="stable")
    minimal_batches = [remaining[:0]]
    minimal_count = 0
    while len(remaining) and minimal_count < max_count:
        # No remaining set contains a known minimal set, so the smallest ones need only be compared with each other.
        batch, remaining = np.split(remaining, [min(minimal_count + 8, 256)])
        smallest_sets = sets[batch]
        contains_earlier = np.tril(~_compute_overlap_matrix(~smallest_sets, smallest_sets), -1).any(axis=1)
        minimal_batches.append(batch[~contains_earlier])
        minimal_count += len(minimal_batches[-1])
        remaining = remaining[is_hitting_set(~sets[remaining], sets[minimal_batches[-1]])]
    is_complete = not len(remaining) and minimal_count <= max_count
    return np.concatenate(minimal_batches)[:max_count], is_complete
