"""MMCS for very large outputs: the search of `transversals`, with edge lists instead of edge bitsets.

Nearly all nodes of such a search are deep, where only a few dozen of thousands of edges still matter: the uncovered
ones, and the critical ones, which exactly one member hits. Their lists also show directly which vertices would make
a member redundant and which would complete a transversal, so only the children that stay open are built.

Counting the keys of the benchmark table `keys-wide` (150 x 34) takes over 5 times as long without this module.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rsr.base.arrays import BitsetArray, BoolArray, IntArray
from rsr.base.threads import map_in_threads
from rsr.roughsets.engine import bitsets

MAX_VERTEX_COUNT = 256  # With more vertices, each listed edge takes too many words.
_WORDS_PER_BATCH = 1 << 19  # Bounds the memory of one batch of children.
_BATCHES_PER_ROUND = 8  # Independent of the core count, so that the output order is the same on every machine.


class _EdgeLists(NamedTuple):
    """One non-empty edge list per node, concatenated."""

    edges: BitsetArray
    starts: IntArray
    lengths: IntArray

    def take_nodes(self, node_indices: IntArray) -> _EdgeLists:
        """Return a copy of the list of each node in `node_indices`."""
        lengths = self.lengths.take(node_indices)
        starts = np.cumsum(lengths) - lengths
        edge_indices = np.repeat(self.starts.take(node_indices) - starts, lengths)
        edge_indices += np.arange(len(edge_indices))
        return _EdgeLists(self.edges.take(edge_indices, 0), starts, lengths)

    def is_disjoint(self, node_sets: BitsetArray) -> BoolArray:
        """Return for each edge whether it is disjoint from its node's entry in `node_sets`."""
        return ~bitsets.is_nonempty(self.edges & np.repeat(node_sets, self.lengths, axis=0))

    def filter_edges(self, mask: BoolArray) -> _EdgeLists:
        edge_indices = np.flatnonzero(mask)
        starts = edge_indices.searchsorted(self.starts)
        return _EdgeLists(self.edges.take(edge_indices, 0), starts, np.diff(starts, append=len(edge_indices)))

    def intersect_edges(self) -> BitsetArray:
        """Return for each node the vertices that are in all of its edges."""
        vertices: BitsetArray = np.bitwise_and.reduceat(self.edges, self.starts, axis=0)
        return vertices


class _EdgeListNodes(NamedTuple):
    members: BitsetArray
    uncovered: _EdgeLists
    critical: list[_EdgeLists]  # Entry i has the edges that only the i-th member hits.


class _PendingChildren(NamedTuple):
    """Open children of `nodes` that are not built yet."""

    nodes: _EdgeListNodes
    parent_indices: IntArray
    added: BitsetArray  # A single-vertex set per child.
    allowed: BitsetArray


def iterate_transversals(edges: BitsetArray, vertex_count: int) -> Iterator[BitsetArray]:
    """Yield batches of all minimal transversals of `edges`, which must not be empty."""
    all_edges = _EdgeLists(edges, starts=np.array([0]), lengths=np.array([len(edges)]))
    root = _EdgeListNodes(np.zeros_like(edges[:1]), all_edges, [])
    transversals, stack = _expand_nodes(root, bitsets.pack_bits(np.ones((1, vertex_count), bool)), vertex_count)
    yield transversals
    while stack:
        batches = [stack.pop() for _ in range(min(_BATCHES_PER_ROUND, len(stack)))][::-1]
        results = map_in_threads(lambda batch: _expand_nodes(_build_nodes(batch), batch.allowed, vertex_count), batches)
        for transversals, children in results:
            stack += children
            yield transversals


def _build_nodes(children: _PendingChildren) -> _EdgeListNodes:
    nodes, parent_indices, added, _ = children
    critical = []
    for lists in nodes.critical:
        lists = lists.take_nodes(parent_indices)
        critical.append(lists.filter_edges(lists.is_disjoint(added)))
    uncovered = nodes.uncovered.take_nodes(parent_indices)
    stays_uncovered = uncovered.is_disjoint(added)
    critical.append(uncovered.filter_edges(~stays_uncovered))
    members = nodes.members.take(parent_indices, 0) | added
    return _EdgeListNodes(members, uncovered.filter_edges(stays_uncovered), critical)


def _expand_nodes(
    nodes: _EdgeListNodes, allowed: BitsetArray, vertex_count: int
) -> tuple[BitsetArray, list[_PendingChildren]]:
    """Return the transversals that add one `allowed` vertex to `nodes`, and the open children in batches."""
    uncovered = nodes.uncovered
    for lists in nodes.critical:
        allowed = allowed & ~lists.intersect_edges()  # These would leave that member without a critical edge.
    completing = allowed & uncovered.intersect_edges()
    parent_indices, vertices = bitsets.list_members(completing, vertex_count)
    transversals = nodes.members.take(parent_indices, 0) | bitsets.pack_members(vertices[:, None], vertex_count)

    # A larger set with a completing vertex is not minimal. Branch on the edge with the fewest other allowed vertices.
    allowed = allowed & ~completing
    options = uncovered.edges & np.repeat(allowed, uncovered.lengths, axis=0)
    sizes_and_indices = bitsets.count_members(options).astype(np.int64) << 32 | np.arange(len(options))
    branch = options.take(np.minimum.reduceat(sizes_and_indices, uncovered.starts) & 0xFFFFFFFF, 0)
    parent_indices, vertices = bitsets.list_members(branch, vertex_count)
    added = bitsets.pack_members(vertices[:, None], vertex_count)
    allowed = (allowed & ~branch).take(parent_indices, 0) | bitsets.keep_members_above(
        branch.take(parent_indices, 0), vertices
    )

    word_counts = sum((lists.lengths for lists in nodes.critical), uncovered.lengths) * branch.shape[1]
    batch_indices = np.cumsum(word_counts.take(parent_indices)) // _WORDS_PER_BATCH
    starts = np.flatnonzero(np.diff(batch_indices)) + 1
    batches = zip(np.split(parent_indices, starts), np.split(added, starts), np.split(allowed, starts), strict=True)
    return transversals, [_PendingChildren(nodes, *batch) for batch in batches if len(batch[0])]
