"""Claims must follow from evidence: forged proofs, costs beyond float precision, and time limits."""

import csv
import threading
from dataclasses import replace
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import (
    EXAMPLES,
    RAW_OPTIONS,
    build_frame,
    format_column_names,
    generate_tables,
    parse_column_indices,
    run_cli,
    run_cli_json,
)

import rsr
from rsr.base import deadline, threads
from rsr.roughsets import runtime_estimate
from rsr.roughsets.engine import bitsets
from rsr.roughsets.methods import METHODS
from rsr.roughsets.reducers import Finding, minimum
from rsr.roughsets.search.integer_costs import IntegerCosts
from rsr.roughsets.search.proof import NO_ROW, LowerBoundProof

CAR = EXAMPLES / "car.csv"
CAR_ROWS = [tuple(row) for row in csv.reader(CAR.read_text().splitlines()[1:])]
# The reducts are {a0} and {a1, a2}, so the core is empty.
TWO_REDUCT_TABLE = build_frame([(0, 0, 0, 0), (1, 0, 1, 1), (1, 1, 0, 1), (0, 1, 1, 0)])


def build_proof(constraints, pairs, candidates=(0, 1, 2), costs=None):
    """Return a proof of the false lower bound 2 for `TWO_REDUCT_TABLE`."""
    sets = bitsets.pack_bits(np.array(constraints, bool).reshape(-1, len(candidates)))
    row_pairs = np.array(pairs, int).reshape(-1, 2)
    return LowerBoundProof(candidates, sets, row_pairs, costs or IntegerCosts.create_uniform(3), bound=2)


INVALID_PROOFS = {
    "no proof": None,
    "no constraints": build_proof([], []),
    "valid constraints that one attribute hits": build_proof([[1, 0, 1], [1, 1, 0]], [[0, 1], [0, 2]]),
    "rows that differ outside the constraint": build_proof([[0, 0, 1], [0, 1, 0]], [[0, 1], [0, 2]]),
    "rows with equal decisions": build_proof([[0, 0, 1], [0, 1, 0]], [[0, 0], [1, 1]]),
    "constraints without rows": build_proof([[0, 0, 1], [0, 1, 0]], [[NO_ROW] * 2] * 2),
    "omitted candidate": build_proof([[0, 1], [1, 0]], [[0, 1], [0, 2]], candidates=(1, 2)),
    "overstated cost": build_proof(
        [[1, 0, 1], [1, 1, 0]], [[0, 1], [0, 2]], costs=IntegerCosts(np.array([2, 1, 1]), 1, 1)
    ),
}


@pytest.mark.parametrize("proof", INVALID_PROOFS.values(), ids=INVALID_PROOFS)
@pytest.mark.parametrize("options", [{}, {"epsilon": 0.3}, {"cost": {"a0": 1, "a1": 1, "a2": 1}}], ids=str)
def test_invalid_proof_is_rejected(monkeypatch, proof, options):
    monkeypatch.setattr(minimum, "find_reduct", lambda goal, **_: Finding((1, 2), "", proof=proof))
    result = rsr.reduce(TWO_REDUCT_TABLE, **options)
    assert (result.reduct, result.is_reduct, result.minimum) == (["a1", "a2"], True, False)
    if "cost" in options:
        assert (result.lower_bound, result.details["cost_lower_bound"]) == (1, 0)
    else:
        assert result.lower_bound == 0


def test_bound_above_the_reduct_size_is_rejected(monkeypatch):
    find_reduct = minimum.find_reduct

    def find_with_inflated_bound(goal):
        finding = find_reduct(goal)
        return replace(finding, proof=finding.proof._replace(bound=finding.proof.bound + 1))

    monkeypatch.setattr(minimum, "find_reduct", find_with_inflated_bound)
    result = rsr.reduce(CAR)
    assert (result.lower_bound, result.minimum) == (len(oracle.find_core(CAR_ROWS)), False)


def test_finding_without_a_required_attribute_is_not_a_reduct(monkeypatch):
    monkeypatch.setattr(minimum, "find_reduct", lambda goal, **_: Finding((0,), ""))
    result = rsr.reduce(TWO_REDUCT_TABLE, require="a1")
    assert (result.is_reduct, result.minimum) == (False, False)


def test_bireduct_lower_bound_is_the_core_of_the_kept_rows():
    result = rsr.reduce(CAR, method="bireduct", epsilon=0.15)
    kept_rows = [row for number, row in enumerate(CAR_ROWS, 1) if number not in result.details["rows_left_out"]]
    assert result.lower_bound == len(oracle.find_core(kept_rows)) < len(oracle.find_core(CAR_ROWS))


@pytest.mark.parametrize("method", ["granularity", "evidence"])
def test_published_lower_bound_is_the_granularity_core(method):
    columns = set(range(oracle.count_attributes(CAR_ROWS)))
    full_granularity = oracle.sum_squared_block_sizes(CAR_ROWS, [*columns, -1])
    core = [
        column
        for column in columns
        if oracle.sum_squared_block_sizes(CAR_ROWS, [*columns - {column}, -1]) > full_granularity
    ]
    assert rsr.reduce(CAR, method=method, as_published=True).lower_bound == len(core)


def test_non_monotone_goal_has_no_lower_bound():
    result = rsr.reduce(CAR, method="uncertain", alpha_p=0.5)
    assert (result.core, result.lower_bound) == (["fuelsys", "weight"], 0)


@pytest.mark.parametrize("huge_cost", [1e15, 1e300])
def test_huge_cost_preserves_the_precision_of_other_costs(huge_cost):
    table = build_frame([(0, 0, 0, 0), (1, 1, 0, 1), (0, 0, 1, 0), (1, 1, 1, 1)])
    result = rsr.reduce(table, cost={"a0": 0.2, "a1": 0.1, "a2": huge_cost})
    assert (result.reduct, result.minimum, result.details["cost"]) == (["a1"], True, 0.1)


def test_costs_that_are_equal_as_floats_are_compared_exactly():
    result = rsr.reduce(TWO_REDUCT_TABLE, cost={"a0": 2**53 + 1, "a1": 2**52, "a2": 2**52})
    assert (result.reduct, result.minimum) == (["a1", "a2"], True)


def test_costs_with_too_many_digits_have_no_proof():
    result = rsr.reduce(TWO_REDUCT_TABLE, cost={"a0": 3e20, "a1": 1e20, "a2": 1e-20})
    assert (result.reduct, result.minimum) == (["a1", "a2"], False)
    assert "too many digits" in " ".join(result.notes)


@given(generate_tables(6, 14), st.data())
def test_extreme_costs_never_give_a_false_proof(rows, data):
    columns = range(oracle.count_attributes(rows))
    costs = [data.draw(st.sampled_from([0, 1e-30, 1e-9, 0.1, 1 / 3, 1, 1 + 2e-16, 1e15, 1e40])) for _ in columns]
    result = rsr.reduce(
        build_frame(rows), "d", cost=dict(zip(format_column_names(columns), costs, strict=True)), **RAW_OPTIONS
    )

    def compute_cost(attributes):
        return sum(Fraction(str(costs[attribute])) for attribute in attributes)

    min_cost = min(map(compute_cost, oracle.find_reducts(rows)))
    assert result.details["cost_lower_bound"] <= float(min_cost)
    assert result.details["cost"] == pytest.approx(float(min_cost), rel=1e-12)
    assert not result.minimum or compute_cost(parse_column_indices(result.reduct)) == min_cost


@pytest.mark.parametrize("method", METHODS)
def test_every_method_enforces_the_time_limit(monkeypatch, method):
    assert rsr.reduce(CAR, method=method, time_limit=600).reduct == rsr.reduce(CAR, method=method).reduct
    monkeypatch.setattr(deadline, "GRACE_SECONDS", 0)
    result = run_cli("reduce", CAR, "-m", method, "--time-limit", 0, "--json")
    assert (result.exit_code, result.stdout) == (4, "")
    assert "--time-limit 0 ran out" in result.stderr


@pytest.mark.parametrize("method", ["minimum", "genetic"])
def test_timed_out_search_returns_its_best_reduct(monkeypatch, method):
    monkeypatch.setattr(deadline, "GRACE_SECONDS", 600)
    output = run_cli_json("reduce", CAR, "-m", method, "--time-limit", 0, "--explain")
    assert (output["is_reduct"], output["minimum"]) == (True, False)
    assert "limit" in output["stopped"]


def test_worker_threads_inherit_the_time_limit(monkeypatch):
    monkeypatch.setattr(threads, "CPU_COUNT", 2)
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(deadline, "time", clock)
    # The clock passes the deadline once both threads are running a task.
    barrier = threading.Barrier(2, action=lambda: setattr(clock, "monotonic", lambda: 100))

    def check_deadline_in_thread(_):
        barrier.wait(60)
        with pytest.raises(rsr.TimeLimitError):
            deadline.check_deadline()
        return threading.get_ident()

    with deadline.enforce_time_limit(10):
        assert len(set(threads.map_in_threads(check_deadline_in_thread, range(2)))) == 2


@pytest.mark.parametrize(("method", "has_notice"), [("fuzzy", True), ("neighbourhood", True), ("entropy", False)])
def test_slow_pairwise_method_prints_a_notice(monkeypatch, method, has_notice):
    assert "pair by pair" not in run_cli("reduce", CAR, "-m", method).stderr
    monkeypatch.setattr(runtime_estimate, "_MIN_ANNOUNCED_SECONDS", 1e-12)
    assert run_cli("reduce", CAR, "-m", method).stderr.startswith(f"Note: -m {method} compares rows") == has_notice
    assert not run_cli("reduce", CAR, "-m", method, "--quiet").stderr


@given(generate_tables(6, 12, cells=st.sampled_from(["0", "1", "2", "?"])), st.data())
def test_valid_proof_is_always_accepted(rows, data):
    weights = [data.draw(st.integers(1, 3)) for _ in rows]
    epsilon = data.draw(st.sampled_from([0, 0.2]))
    for options in ({"no_decision": True}, {"decision": "d", "missing": "any"}, {"decision": "d"}):
        assert rsr.reduce(
            {"w": weights, **build_frame(rows)}, weight="w", epsilon=epsilon, **options, **RAW_OPTIONS
        ).minimum
