"""Run a reduction method on an encoded dataset."""

from rsr.base.options import MethodParameters
from rsr.pipeline.encoded_dataset import EncodedDataset
from rsr.roughsets.methods import Method
from rsr.roughsets.solver import Solution, solve_problem
lazy from rsr.pipeline.costs import read_costs


def search_reduct(encoded: EncodedDataset, method: Method, parameters: MethodParameters) -> Solution:
    """Return the solution of `method`, after resolving the column names in `parameters` to attribute indices."""
    arguments = method.filter_parameters(parameters)
    if "require" in arguments:
        arguments["require"] = encoded.resolve_attributes(arguments["require"])
    if "cost" in arguments:
        arguments["cost"] = read_costs(arguments["cost"], encoded.dataset.raw.names, encoded.problem.attribute_names)
    return solve_problem(encoded.problem, method, arguments)
