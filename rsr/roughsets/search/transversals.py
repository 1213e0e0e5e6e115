"""Minimal transversals (hitting sets) of a hypergraph, by MMCS (Murakami and Uno, 2014).

A search node is a vertex set. It branches on an uncovered edge, with one child per allowed vertex of that edge.

- Each member of a node has a *critical* edge, which no other member hits. A node that loses this property is dropped,
  because none of its supersets is minimal.
- Each minimal transversal that extends a node by allowed vertices lies below exactly one child: that of its first
  vertex in the branching edge. This holds because a child may not use the vertices of its earlier siblings.
- With a cost limit, a node is dropped only if every transversal below it costs more.

Each transversal within the limit is thus yielded exactly once. Thousands of nodes are expanded together as bitsets.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rsr.base.arrays import BitsetArray, BoolArray, IntArray, NumberArray
from rsr.roughsets.engine import bitsets
from rsr.roughsets.search.work_counter import WorkCounter

_WORDS_PER_BATCH = 1 << 18  # Keeps the arrays of a batch in the CPU cache.
_ESTIMATE_BATCH_DIVISOR = 2  # An estimate expands only 1 / this of a batch per depth.
_MIN_LANES = 12  # One edge per lane is compared to find one with few branches.
_MIN_LANES_WITH_COST_LIMIT = 32  # More lanes give a tighter lower bound on the cost.
_NO_EDGE = 1 << 30  # Sentinel option count for a lane without an uncovered edge.


class SearchEstimate(NamedTuple):
    work: float
    transversal_count: float


@dataclass(slots=True)
class _NodeBatch:
    """Search nodes of equal depth, one per array row."""

    members: IntArray  # nodes x depth
    allowed: BitsetArray  # The vertices that may still be added.
    uncovered: BitsetArray  # The edges that no member hits.
    critical: BitsetArray  # The edges that exactly one member hits.
    cost: IntArray
    branch: BitsetArray  # The allowed vertices of one uncovered edge.

    def __len__(self) -> int:
        return len(self.cost)

    def __getitem__(self, indices: slice | IntArray) -> _NodeBatch:
        return _NodeBatch(
            self.members[indices],
            self.allowed[indices],
            self.uncovered[indices],
            self.critical[indices],
            self.cost[indices],
            self.branch[indices],
        )


class TransversalSearch:
    """Iterates over batches of minimal transversals as bitsets. Empty batches let the caller stop at any time."""

    def __init__(self, edges: BitsetArray, costs: IntArray, max_cost: int | None, counter: WorkCounter) -> None:
        """`edges` are sorted smallest first. Only transversals whose `costs` sum to at most `max_cost` are yielded."""
        self._max_cost = max_cost
        self._counter = counter
        self._vertex_count = len(costs)
        incidence = bitsets.unpack_bits(edges, self._vertex_count)
        self._vertex_order = np.argsort(-self._compute_priorities(incidence, costs), kind="stable")
        self._costs = costs[self._vertex_order]
        self._build_lanes(incidence.take(self._vertex_order, axis=1))

    def _compute_priorities(self, incidence: BoolArray, costs: IntArray) -> NumberArray:
        """Return each vertex's degree per cost. High priorities first find transversals sooner, in a smaller tree."""
        priorities: NumberArray = incidence.sum(axis=0) / costs
        return priorities

    def _build_lanes(self, incidence: BoolArray) -> None:
        """Index the edges of `incidence` in words, or *lanes*: edge i is bit i // lane_count of lane i % lane_count.

        The lowest bits of all lanes are then the smallest edges, which are the best to branch on.
        """
        edge_count = len(incidence)
        min_lanes = _MIN_LANES if self._max_cost is None else _MIN_LANES_WITH_COST_LIMIT
        lane_count = max(-(-edge_count // 64), min(min_lanes, edge_count), 1)
        self._bits_per_lane = bit_count = -(-edge_count // lane_count)
        grid = np.zeros((bit_count + 1, lane_count, self._vertex_count), bool)
        grid.reshape(-1, self._vertex_count)[:edge_count] = incidence
        self._edges_by_vertex = bitsets.pack_bits(grid[:bit_count].transpose(2, 1, 0))[..., 0]
        self._all_edges = bitsets.pack_bits((np.arange(64 * lane_count) < edge_count).reshape(64, lane_count).T)[:, 0]

        grid[bit_count] = True  # A sentinel edge of all vertices, which an empty lane points to.
        self._edges = bitsets.pack_bits(grid.transpose(1, 0, 2)).reshape(
            lane_count * (bit_count + 1), -1
        )  # Lane-major.
        self._lane_starts = np.arange(lane_count) * (bit_count + 1)
        grid_costs = np.broadcast_to(self._costs, grid.shape)
        if self._costs.min() == self._costs.max():
            min_costs = grid_costs[..., 0]
        else:
            min_costs = grid_costs.min(axis=2, where=grid, initial=self._costs.max())
        self._min_cost_by_edge = min_costs.T.ravel()
        self._counter.work += 200_000 + 10 * grid.size

    def __iter__(self) -> Iterator[BitsetArray]:
        if not self._all_edges.any():
            yield bitsets.pack_bits(np.zeros((1, self._vertex_count), bool))
            return
        stack = [self._create_root()]
        while stack:
            if not len(stack[-1]):
                stack.pop()
                continue
            transversals, children = self._expand_nodes(self._pop_batch(stack))
            stack.append(self._choose_branches(children))
            yield bitsets.pack_members(self._vertex_order[transversals], self._vertex_count)

    def estimate_size(self) -> SearchEstimate:
        """Return the work and output of a full iteration, extrapolated from a sample per depth (after Knuth, 1975)."""
        if not self._all_edges.any():
            return SearchEstimate(0, 1)
        nodes = self._create_root()
        sample_weight = 1.0
        work = 0.0
        transversal_count = 0.0
        while len(nodes):
            child_count = int(bitsets.count_members(nodes.branch).sum())
            stride = min(-(-child_count * _ESTIMATE_BATCH_DIVISOR // self._compute_max_children(nodes)), len(nodes))
            sample = nodes[stride // 2 :: stride]
            sample_weight *= len(nodes) / len(sample)
            batch = self._pop_batch([sample])
            sample_weight *= bitsets.count_members(sample.branch).sum() / bitsets.count_members(batch.branch).sum()
            work_before = self._counter.work
            transversals, children = self._expand_nodes(batch)
            nodes = self._choose_branches(children)
            transversal_count += sample_weight * len(transversals)
            work += sample_weight * (self._counter.work - work_before)
        return SearchEstimate(work, transversal_count)

    def _create_root(self) -> _NodeBatch:
        vertices = bitsets.pack_bits(np.ones((1, self._vertex_count), bool))
        uncovered = self._all_edges[None]
        members = np.empty((1, 0), np.intp)
        root = _NodeBatch(members, vertices, uncovered, np.zeros_like(uncovered), np.zeros(1, np.int64), vertices)
        return self._choose_branches(root)

    def _pop_batch(self, stack: list[_NodeBatch]) -> _NodeBatch:
        """Pop and return the nodes of `stack` whose children fill one batch, or part of a node with more children."""
        nodes = stack.pop()
        max_children = self._compute_max_children(nodes)
        cumulative_children = np.cumsum(bitsets.count_members(nodes.branch[:max_children]))
        node_count = int(np.searchsorted(cumulative_children, max_children, "right"))
        stack.append(nodes[max(node_count, 1) :])
        if node_count:
            return nodes[:node_count]
        # Split the first node. Its deferred children may not use the vertices of those expanded now.
        node = nodes[:1]
        options = bitsets.unpack_bits(node.branch, self._vertex_count)
        first_options = bitsets.pack_bits(options & (np.cumsum(options) <= max_children))
        stack.append(replace(node, branch=node.branch & ~first_options, allowed=node.allowed & ~first_options))
        return replace(node, branch=first_options)

    def _compute_max_children(self, nodes: _NodeBatch) -> int:
        lane_count = nodes.uncovered.shape[1]
        child_words: int = lane_count * (nodes.members.shape[1] + 2 * nodes.branch.shape[1]) + self._vertex_count // 8
        return max(_WORDS_PER_BATCH // child_words, 16)

    def _expand_nodes(self, nodes: _NodeBatch) -> tuple[IntArray, _NodeBatch]:
        """Return the children of `nodes` that are transversals, and those that are still open."""
        options = bitsets.unpack_bits(nodes.branch, self._vertex_count)
        if self._max_cost is not None:
            options &= self._costs <= (self._max_cost - nodes.cost)[:, None]
        parents, vertices = np.divmod(np.flatnonzero(options), self._vertex_count)
        hit_edges = self._edges_by_vertex.take(vertices, 0)
        members = nodes.members.take(parents, 0)

        # Each earlier member must keep a critical edge. The branching edge is critical for the new member.
        critical = nodes.critical.take(parents, 0) & ~hit_edges
        sole_edges = self._edges_by_vertex.take(members.T, 0)
        sole_edges &= critical
        is_minimal = bitsets.is_nonempty(sole_edges).all(axis=0)
        self._counter.work += 70_000 + 2 * sole_edges.size + 6 * hit_edges.size + 60 * len(parents) + options.size // 2
        options[parents, vertices] = is_minimal  # A vertex that makes a member redundant does so in the whole subtree.

        uncovered = nodes.uncovered.take(parents, 0)
        critical |= uncovered & hit_edges
        uncovered &= ~hit_edges
        is_open = bitsets.is_nonempty(uncovered)
        members = np.concatenate([members, vertices[:, None]], axis=1)
        transversals = members[is_minimal & ~is_open]

        kept = np.flatnonzero(is_minimal & is_open)
        parents = parents.take(kept)
        vertices = vertices.take(kept)
        later_siblings = bitsets.keep_members_above(bitsets.pack_bits(options).take(parents, 0), vertices)
        allowed = (nodes.allowed & ~nodes.branch).take(parents, 0) | later_siblings
        cost = nodes.cost.take(parents) + self._costs.take(vertices)
        children = _NodeBatch(
            members.take(kept, 0), allowed, uncovered.take(kept, 0), critical.take(kept, 0), cost, allowed
        )
        return transversals, children

    def _choose_branches(self, nodes: _NodeBatch) -> _NodeBatch:
        """Return the feasible `nodes`, each branching on the lane whose first uncovered edge has the fewest options."""
        if not len(nodes):
            return nodes
        bit_indices = bitsets.find_lowest_bit(nodes.uncovered)
        edge_indices = np.minimum(bit_indices, self._bits_per_lane) + self._lane_starts
        options = self._edges.take(edge_indices, 0)
        options &= nodes.allowed[:, None]
        option_counts = np.where(bit_indices == 64, np.int32(_NO_EDGE), bitsets.count_members(options))
        branch = options[np.arange(len(options)), option_counts.argmin(axis=1)]
        self._counter.work += 50_000 + 3 * options.size + 8 * option_counts.size
        if self._max_cost is not None:
            slack = self._max_cost - nodes.cost
            min_cost = self._costs.min()
            # If only one more vertex is affordable, it must hit all the edges.
            is_last = slack < 2 * min_cost
            branch[is_last] = np.bitwise_and.reduce(options[is_last], axis=1)
            branch[slack < min_cost] = 0
            indices = np.flatnonzero(~is_last & bitsets.is_nonempty(branch))
            if len(indices):
                bounds = self._bound_remaining_cost(options[indices], option_counts[indices], edge_indices[indices])
                branch[indices[bounds > slack[indices]]] = 0
        nodes = replace(nodes, branch=branch)
        is_feasible = bitsets.is_nonempty(branch)
        return nodes if is_feasible.all() else nodes[np.flatnonzero(is_feasible)]

    def _bound_remaining_cost(self, options: BitsetArray, option_counts: IntArray, edge_indices: IntArray) -> IntArray:
        """Return a lower bound on each node's remaining cost: edges with disjoint `options` need one vertex each."""
        node_indices = np.arange(len(options))
        option_counts = option_counts.copy()
        bounds = np.zeros(len(options), np.int64)
        while True:
            lanes = option_counts.argmin(axis=1)
            has_edge = option_counts[node_indices, lanes] < _NO_EDGE
            if not has_edge.any():
                return bounds
            bounds += has_edge * self._min_cost_by_edge.take(edge_indices[node_indices, lanes])
            # Infeasible nodes never get here, so the chosen edge is not empty and also eliminates itself.
            option_counts[bitsets.is_nonempty(options & options[node_indices, lanes][:, None])] = _NO_EDGE
            self._counter.work += 20_000 + 4 * options.size


class RelevanceBoundedSearch(TransversalSearch):
    """Skips subtrees in which no transversal's relevance exceeds `best_relevance`, which the caller may raise."""

    def __init__(
        self,
        edges: BitsetArray,
        costs: IntArray,
        max_cost: int,
        counter: WorkCounter,
        relevances: IntArray,
        best_relevance: int,
    ) -> None:
        """The relevance of a set is the sum of the non-negative `relevances` of its vertices."""
        self._relevances = relevances
        self.best_relevance = best_relevance
        super().__init__(edges, costs, max_cost, counter)
        self._relevances = relevances[self._vertex_order]

    def _compute_priorities(self, incidence: BoolArray, costs: IntArray) -> NumberArray:
        return self._relevances

    def _choose_branches(self, nodes: _NodeBatch) -> _NodeBatch:
        assert self._max_cost is not None
        # Vertices are sorted by relevance, so the best case adds the first allowed vertex and its successors.
        max_additions = (self._max_cost - nodes.cost) // self._costs.min()
        first = bitsets.find_first_member(nodes.allowed)
        prefix_sums = np.append(0, np.cumsum(self._relevances))
        max_gains = prefix_sums.take(first + max_additions, mode="clip") - prefix_sums.take(first, mode="clip")
        upper_bounds = self._relevances.take(nodes.members).sum(axis=1) + max_gains
        return super()._choose_branches(nodes[np.flatnonzero(upper_bounds > self.best_relevance)])
