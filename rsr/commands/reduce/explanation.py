"""The fields that `--explain` adds to a result, expressed in column names, row numbers and original cells."""

from dataclasses import replace
from itertools import batched

import numpy as np

from rsr.base.arrays import IntArray
from rsr.commands.reduce.result import Reduction
from rsr.pipeline.backend import Backend
from rsr.pipeline.encoded_dataset import EncodedDataset
from rsr.rendering.result import convert_to_builtins
from rsr.roughsets import explanations
from rsr.roughsets.solver import Solution
from rsr.roughsets.steps import explain_steps


def add_explanation(result: Reduction, backend: Backend, encoded: EncodedDataset, solution: Solution) -> Reduction:
    """Return a copy of `result` with the steps, witnesses, substitutes and minimality proof of `solution`."""
    names = encoded.problem.attribute_names
    witnesses = explanations.find_witnesses(solution)
    witness_pairs = {names[attribute]: np.sort(pair) for attribute, pair in sorted(witnesses.items())}
    witness_row_numbers = backend.get_row_numbers(encoded, np.array(list(witness_pairs.values()), np.intp))
    substitutes = explanations.find_substitutes(solution)
    no_proof_reason = explanations.get_no_proof_reason(solution)
    proof = None
    if no_proof_reason is None:
        proof_pairs = np.sort(explanations.build_proof_pairs(solution), axis=1)
        proof = sorted(backend.get_row_numbers(encoded, proof_pairs).tolist())
    details = (result.details or {}) | convert_to_builtins(solution.explanation)
    return replace(
        result,
        steps=list(explain_steps(encoded.problem, solution, solution.required)),
        stopped=solution.stop_reason,
        details=details or None,
        witnesses=dict(zip(witness_pairs, witness_row_numbers.tolist(), strict=True)),
        witness_cells=_fetch_witness_cells(backend, encoded, result.reduct, witness_pairs),
        substitutes={
            names[attribute]: encoded.get_attribute_names(substitutes[attribute]) for attribute in solution.attributes
        },
        proof=proof,
        no_proof=no_proof_reason,
    )


def _fetch_witness_cells(
    backend: Backend, encoded: EncodedDataset, reduct: list[str], witness_pairs: dict[str, IntArray]
) -> dict[str, list[dict[str, str | None]]]:
    """Return the original cells of both rows of each of `witness_pairs`, in `reduct` and the decisions."""
    if not witness_pairs:
        return {}
    row_indices = np.concatenate(list(witness_pairs.values()))
    raw_table = backend.fetch_rows(encoded, row_indices, reduct).select_raw_columns(reduct)
    columns = [column.expand_cells(column.strings).to_pylist() for column in raw_table.columns]
    rows = [dict(zip(raw_table.names, cells, strict=True)) for cells in zip(*columns, strict=True)]
    return {name: list(pair) for name, pair in zip(witness_pairs, batched(rows, 2, strict=True), strict=True)}
