"""Validation of saved results: an invalid document is an InputError, and a bug is not."""

import json
import math
import re

import pytest
from support import ROOT

import rsr
from rsr.serialization import baseline, documents, rules, table

TABLE = {
    "code": ["01", "02"] * 60,
    "amount": [index * 7 % 120 + 0.5 for index in range(120)],
    "y": ["a" if index % 2 and index * 7 % 120 > 40 else "b" for index in range(120)],
}
INVALID_VALUES = [None, -1, 10**400, 1.5, "x", [], [[]], [None], {}, {"a": 1}, True, math.nan, "\ud800"]
RESULT_FACTORIES = {
    "reduce": lambda: rsr.reduce(TABLE),
    "select": lambda: rsr.select(TABLE),
    "rules": lambda: rsr.rules(TABLE),
    "voting rules": lambda: rsr.rules(TABLE, algorithm="reduct"),
}


def create_document(command):
    return json.loads(RESULT_FACTORIES[command]().to_json())


def iterate_corruptions(node):
    """Corrupt one key or list item of `node` in place at each step, and restore it afterwards."""
    for key in list(node) if isinstance(node, dict) else range(min(len(node), 2)):
        original = node[key]
        for value in INVALID_VALUES:
            node[key] = value
            yield
        if isinstance(node, dict):
            del node[key]
            yield
        node[key] = original
        if isinstance(original, dict | list):
            yield from iterate_corruptions(original)


@pytest.mark.parametrize("command", RESULT_FACTORIES)
def test_corrupt_document_raises_only_input_error(command):
    document = create_document(command)
    readers = [baseline.read_check_reference, *([rules.read_rules] if "rules" in command else [])]
    rejected_count = 0
    for _ in iterate_corruptions(document):
        for read_document in readers:
            try:
                read_document(document)
            except rsr.InputError:
                rejected_count += 1
    assert rejected_count > 100


@pytest.mark.parametrize("error_type", [KeyError, TypeError, ValueError, AttributeError])
@pytest.mark.parametrize(("module", "function_name"), [(documents, "build_saved_table"), (table, "validate_cuts")])
def test_parser_bug_is_not_reported_as_corruption(monkeypatch, module, function_name, error_type):
    def raise_error(argument):
        raise error_type("bug")

    monkeypatch.setattr(module, function_name, raise_error)
    with pytest.raises(error_type) as raised:
        documents.read_reduct(ROOT / "tests/formats/reduce-1.json")
    assert type(raised.value) is error_type


@pytest.mark.parametrize("command", ["reduce", "select", "rules"])
def test_remedy_names_the_command_of_the_document(write, command):
    document = create_document(command)
    with pytest.raises(rsr.InputError, match="run the command that made it"):
        rsr.check(TABLE, result=write(json.dumps(document)[:200], "truncated.json"))
    del document["encodings"]
    with pytest.raises(rsr.InputError, match=f"(?s)missing required field `encodings`.*'rsr {command} TABLE --json'"):
        rsr.check(TABLE, result=document)


@pytest.mark.parametrize(
    ("keys", "value", "expected"),
    [
        (("reading", "layout", "header"), "yes", "$.reading.layout.header"),
        (("reading", "layout", "encoding"), "utf-9", "'utf-9' is not a text encoding"),
        (("table", "bins", "amount"), [2, 1], "`cuts` of column 'amount' are not ascending"),
        (("table", "bins", "amount"), [math.inf], "$.table.bins"),
        (("encodings", 0, "fill"), math.nan, "`fill` nan"),
        (("gate_baseline", "columns", 0, "tells_time"), None, "$.gate_baseline.columns[0].tells_time"),
        (("parameters", "epsilon"), 2, "epsilon"),
    ],
)
def test_error_names_the_invalid_key(keys, value, expected):
    document = create_document("reduce")
    parent = document
    for key in keys[:-1]:
        parent = parent[key]
    parent[keys[-1]] = value
    with pytest.raises(rsr.InputError, match=f"(?s)corrupt.*{re.escape(expected)}.*Save it again"):
        rsr.check(TABLE, result=document)
