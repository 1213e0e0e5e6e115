"""Random sequences of updates, compared with the brute-force oracle after each step."""

import tempfile
from collections import Counter
from math import comb
from pathlib import Path

import oracle
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import rsr

PRESENT_CELLS = st.sampled_from([0, 0, 1, 1, 2])
NULLABLE_CELLS = st.sampled_from([0, 0, 0, 1, 1, 1, 2, None])
OPTIONS_BY_SCENARIO = {
    "minimum": {"decision": "d"},
    "positive-region": {"decision": "d", "method": "positive-region"},
    "information": {"decision": "d", "method": "information"},
    "neighbourhood": {"decision": "d", "method": "neighbourhood", "radius": 1, "scale": False},
    "keys": {"no_decision": True, "ignore": "d"},
}


def compute_mode(cells):
    counts = Counter(cell for cell in cells if cell is not None)
    return min(counts, key=lambda cell: (-counts[cell], cell))


class TrackerStateMachine(RuleBasedStateMachine):
    """`rows` has the expected tracked rows before imputation, with None for a missing cell."""

    def __init__(self, missing_policy):
        super().__init__()
        self.missing_policy = missing_policy
        self.directory = tempfile.TemporaryDirectory()
        self.names = list("abce")
        self.added_column_count = 0
        self.previous_reduct = None
        self.drop_exempt_names = set()

    def teardown(self):
        self.directory.cleanup()

    @initialize(data=st.data())
    def create_tracker(self, data):
        scenarios = ["minimum", *OPTIONS_BY_SCENARIO]
        if self.missing_policy == "any":
            scenarios.remove("information")
        self.scenario = data.draw(st.sampled_from(scenarios))
        # Half of the tables get their first missing cell in an update.
        cell_strategy = data.draw(st.sampled_from([PRESENT_CELLS, NULLABLE_CELLS]))
        complete_row = data.draw(st.tuples(*[PRESENT_CELLS] * 5))
        rows = [complete_row, *data.draw(st.lists(st.tuples(*[cell_strategy] * 4, PRESENT_CELLS), max_size=11))]
        table = self.build_table(rows)
        self.modes = {name: compute_mode(cells) for name, cells in table.items()}
        options = {"keep_ids": True, "missing": self.missing_policy, **OPTIONS_BY_SCENARIO[self.scenario]}
        self.tracker = rsr.Tracker.init(Path(self.directory.name, "state"), table, **options)
        self.rows = self.drop_incomplete_rows(rows)

    def build_table(self, rows):
        return dict(zip([*self.names, "d"], map(list, zip(*rows, strict=True)), strict=True))

    def get_names(self, indices):
        return [self.names[index] for index in sorted(indices)]

    def drop_incomplete_rows(self, rows):
        if self.missing_policy != "drop":
            return rows
        required_indices = [index for index, name in enumerate(self.names) if name not in self.drop_exempt_names]
        return [row for row in rows if all(row[index] is not None for index in required_indices)]

    def impute_row(self, row):
        if self.missing_policy != "mode":
            return row
        cells = [self.modes[name] if cell is None else cell for name, cell in zip(self.names, row[:-1], strict=True)]
        return (*cells, row[-1])

    def are_cells_related(self, cell, other_cell):
        if cell is not None and other_cell is not None:
            return abs(cell - other_cell) <= (1 if self.scenario == "neighbourhood" else 0)
        if self.missing_policy == "any":
            return True
        return cell is None if self.scenario == "neighbourhood" else cell == other_cell

    def are_rows_related(self, row, other_row, column_indices):
        return all(self.are_cells_related(row[index], other_row[index]) for index in column_indices)

    @rule(data=st.data())
    def add_rows(self, data):
        row_strategy = st.tuples(*[NULLABLE_CELLS] * len(self.names), PRESENT_CELLS)
        if self.rows:
            row_strategy |= st.builds(
                lambda row, decision: (*row[:-1], decision), st.sampled_from(self.rows), PRESENT_CELLS
            )
        rows = data.draw(st.lists(row_strategy, min_size=1, max_size=3))
        retained_rows = self.drop_incomplete_rows(rows)
        if not retained_rows:
            with pytest.raises(rsr.InputError, match="every row has a missing cell"):
                self.tracker.add_rows(self.build_table(rows))
            self.previous_reduct = None
            return
        self.tracker.add_rows(self.build_table(rows))
        self.rows = self.rows + retained_rows

    @precondition(lambda self: self.rows)
    @rule(data=st.data())
    def remove_rows(self, data):
        rows = data.draw(st.permutations(self.rows))[: data.draw(st.integers(1, 3))]
        self.tracker.remove_rows(self.build_table(rows))
        for row in rows:
            imputed_rows = list(map(self.impute_row, self.rows))
            del self.rows[imputed_rows.index(self.impute_row(row))]

    @precondition(lambda self: self.rows and len(self.names) < 5)
    @rule(data=st.data())
    def add_column(self, data):
        cells = [data.draw(PRESENT_CELLS), *(data.draw(NULLABLE_CELLS) for _ in self.rows[1:])]
        self.added_column_count += 1
        name = f"n{self.added_column_count}"
        self.names.append(name)
        self.modes[name] = compute_mode(cells)
        if None in cells:
            self.drop_exempt_names.add(name)
        self.tracker.add_columns({name: cells})
        self.rows = [(*row[:-1], cell, row[-1]) for row, cell in zip(self.rows, cells, strict=True)]

    @precondition(lambda self: len(self.names) > 2)
    @rule(data=st.data())
    def remove_column(self, data):
        index = data.draw(st.integers(0, len(self.names) - 1))
        self.tracker.remove_columns(self.names.pop(index))
        self.rows = [row[:index] + row[index + 1 :] for row in self.rows]

    @invariant()
    def assert_matches_oracle(self):
        result = self.tracker.result
        assert (result.table.rows, result.table.attributes) == (len(self.rows), self.names)
        assert result.is_reduct
        if not self.rows:
            assert result.reduct == result.core == []
            self.previous_reduct = []
            return
        rows = list(map(self.impute_row, self.rows))
        identity_rows = oracle.append_identity_decision([row[:-1] for row in rows])
        if self.scenario == "keys":
            rows = identity_rows
        reduced_rows = identity_rows if self.scenario == "information" else rows
        expected_reducts = list(map(self.get_names, oracle.find_reducts(reduced_rows, related=self.are_rows_related)))
        assert result.reduct in expected_reducts
        assert result.core == self.get_names(oracle.find_core(rows, self.are_rows_related))
        positive_row_count = oracle.count_positive_rows(rows, range(len(self.names)), self.are_rows_related)
        assert result.dependency == result.full_dependency == positive_row_count / len(rows)
        minimum_size = min(map(len, expected_reducts))
        assert result.lower_bound <= minimum_size
        assert not result.minimum or len(result.reduct) == minimum_size
        if self.missing_policy != "any" and self.scenario not in ("keys", "neighbourhood"):
            assert result.chance_dependency == pytest.approx(self.compute_chance_dependency(rows, result.reduct))
        if self.previous_reduct is not None:
            assert result.changed == (self.previous_reduct not in expected_reducts)
            assert result.changed == (result.reduct != self.previous_reduct)
        self.previous_reduct = result.reduct
        assert self.tracker.show().reduct == result.reduct

    def compute_chance_dependency(self, rows, reduct):
        """Return the expected fraction of `rows` in pure blocks of `reduct` if the decisions are shuffled."""
        class_sizes = Counter(row[-1] for row in rows).values()
        block_sizes = oracle.compute_block_sizes(rows, [self.names.index(name) for name in reduct])
        expected_row_count = sum(
            block_size * comb(class_size, block_size) / comb(len(rows), block_size)
            for block_size in block_sizes
            for class_size in class_sizes
        )
        return expected_row_count / len(rows)


@pytest.mark.parametrize("missing_policy", ["value", "drop", "mode", "any"])
def test_update_sequences_match_oracle(missing_policy):
    run_state_machine_as_test(
        lambda: TrackerStateMachine(missing_policy), settings=settings(max_examples=30, stateful_step_count=20)
    )
