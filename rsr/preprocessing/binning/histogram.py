"""A mergeable histogram of a numeric column. Its buckets depend on neither row order nor chunking."""

from dataclasses import dataclass

import numpy as np

from rsr.base.arrays import FloatArray, IntArray

MAX_BUCKET_COUNT = 2048
_SAMPLE_SIZE = 8 * MAX_BUCKET_COUNT


@dataclass(frozen=True, eq=False)
class Histogram:
    """Numbers share a bucket if their floats differ only in the lowest `dropped_bits`, which is minimal.

    A chunk never drops more bits than its column, so merging the chunks gives exactly the column's buckets.
    """

    minima: FloatArray  # the minimum of each bucket, ascending
    maxima: FloatArray  # the maximum of each bucket
    counts: IntArray
    dropped_bits: int = 0

    @classmethod
    def build_from_numbers(cls, numbers: FloatArray, counts: IntArray | None = None) -> Histogram:
        """Return the histogram of the finite `numbers`, in any order, of which each occurs in `counts` rows."""
        is_finite = np.isfinite(numbers)
        if not is_finite.all():
            numbers = numbers[is_finite]
            counts = None if counts is None else counts[is_finite]
        numbers = numbers + 0.0  # -0.0 becomes 0.0
        if len(numbers) > 4 * _SAMPLE_SIZE and (histogram := cls._build_by_counting(numbers, counts)):
            return histogram
        counts = np.ones(len(numbers), np.int64) if counts is None else counts
        return cls._build_from_buckets(numbers, numbers, counts, 0)

    @classmethod
    def merge_parts(cls, *parts: Histogram) -> Histogram:
        return cls._build_from_buckets(
            np.concatenate([part.minima for part in parts]),
            np.concatenate([part.maxima for part in parts]),
            np.concatenate([part.counts for part in parts]),
            max(part.dropped_bits for part in parts),
        )

    @classmethod
    def _build_by_counting(cls, numbers: FloatArray, counts: IntArray | None) -> Histogram | None:
        """Return the histogram without sorting `numbers`, or None if their keys span too wide a range."""
        # A column drops at least the bits that its sample drops. The remaining bits serve as an array index.
        dropped_bits = cls.build_from_numbers(numbers[:: len(numbers) // _SAMPLE_SIZE]).dropped_bits
        keys = numbers.view(np.uint64) >> np.uint64(dropped_bits)
        keys -= keys.min()
        if keys.max() > 2 * len(numbers):
            return None
        bucket_indices = keys.view(np.int64)
        bucket_sizes = np.bincount(bucket_indices, counts).astype(np.int64)
        lows = np.full(len(bucket_sizes), np.inf)
        np.minimum.at(lows, bucket_indices, numbers)
        highs = np.full(len(bucket_sizes), -np.inf)
        np.maximum.at(highs, bucket_indices, numbers)
        occupied = np.flatnonzero(bucket_sizes)
        return cls._build_from_buckets(lows[occupied], highs[occupied], bucket_sizes[occupied], dropped_bits)

    @classmethod
    def _build_from_buckets(cls, lows: FloatArray, highs: FloatArray, counts: IntArray, dropped_bits: int) -> Histogram:
        """Sort the given buckets, and merge them into at most `MAX_BUCKET_COUNT` by raising `dropped_bits`."""
        if not len(lows):
            return cls(lows, highs, counts, dropped_bits)
        order = lows.argsort()
        lows, highs, counts = lows[order], highs[order], counts[order]
        float_bits = lows.view(np.uint64)
        differing_bits = float_bits[1:] ^ float_bits[:-1]
        if len(differing_bits) >= MAX_BUCKET_COUNT:
            max_merged_difference = np.partition(differing_bits, -MAX_BUCKET_COUNT)[-MAX_BUCKET_COUNT]
            dropped_bits = max(dropped_bits, int(max_merged_difference).bit_length())
        starts = np.flatnonzero(np.append(True, differing_bits >> np.uint64(dropped_bits) > 0))
        return cls(lows[starts], np.maximum.reduceat(highs, starts), np.add.reduceat(counts, starts), dropped_bits)
