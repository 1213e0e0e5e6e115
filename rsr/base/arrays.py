"""NumPy array type aliases and small array utilities."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

type IntArray = NDArray[np.integer[Any]]  # the element width depends on the data
type FloatArray = NDArray[np.floating[Any]]
type NumberArray = IntArray | FloatArray  # for example counts, which are floats if weighted
type BoolArray = NDArray[np.bool_]
type BitsetArray = NDArray[np.uint64]  # 64 members per word, along the last axis


def get_code_dtype(value_count: int) -> np.dtype[Any]:
    """Return the narrowest unsigned dtype for the codes 0 to `value_count - 1`."""
    return np.dtype(np.uint8 if value_count <= 1 << 8 else np.uint16 if value_count <= 1 << 16 else np.uint32)


def flag_equal_to_previous(sorted_values: IntArray) -> BoolArray:
    """Flag the `sorted_values` that equal their predecessor. False is appended, so `[1:]` compares with the successor.

    >>> flag_equal_to_previous(np.array([3, 5, 5])).tolist()
    [False, False, True, False]
    """
    flags = np.zeros(len(sorted_values) + 1, bool)
    np.equal(sorted_values[1:], sorted_values[:-1], out=flags[1:-1])
    return flags


def scale_to_integers(decimals: FloatArray, max_total: int = 2**52) -> tuple[IntArray, float]:
    """Return non-negative `decimals` scaled to integers by a power of ten, and that factor.

    The factor keeps their sum within `max_total`; by default the sum is exact in a float.

    >>> scale_to_integers(np.array([0.25, 3.0]))
    (array([ 25, 300]), 100.0)
    """
    max_exponent = int(np.floor(np.log10(max_total / max(float(decimals.sum()), 1e-280))))
    for exponent in range(min(0, max_exponent), max_exponent + 1):
        scaled = decimals * 10.0**exponent
        if np.allclose(scaled, np.rint(scaled), rtol=1e-14, atol=0):
            break
    return np.maximum(np.rint(scaled), decimals > 0).astype(np.int64), 10.0**exponent


def mix_hash_bits(numbers: IntArray) -> IntArray:
    """Return the SplitMix64 finalizer of each of the uint64 `numbers`."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        numbers = (numbers ^ (numbers >> np.uint64(shift))) * np.uint64(factor)
    numbers ^= numbers >> np.uint64(31)
    return numbers


def compute_row_hashes(codes: IntArray, attributes: Sequence[int]) -> IntArray:
    """Return a hash of each row of `codes` on `attributes`. State files depend on the exact values."""
    factors = mix_hash_bits(np.arange(1, len(attributes) + 1, dtype=np.uint64)) | np.uint64(1)
    sums = np.zeros(codes.shape[1], np.uint64)
    for factor, attribute in zip(factors, attributes, strict=True):
        sums += np.multiply(codes[attribute], factor, dtype=np.uint64)
    return mix_hash_bits(sums)
