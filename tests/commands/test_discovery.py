"""The API is discoverable through `help()`, type checkers and result representations."""

import dataclasses
import inspect
import pickle
import pydoc
import subprocess
import sys

import pytest
from support import ROOT, SAMPLES, run_cli

import rsr
from rsr.base.keyword_validation import SHARED_DECLARATIONS
from rsr.base.options import MethodParameters, ReadOptions
from rsr.rendering.result import TableResult

FUNCTION_NAMES = [name for name in rsr.__all__ if name.islower()]
LOANS = SAMPLES / "loans.csv"


@pytest.mark.parametrize("name", FUNCTION_NAMES)
def test_docstring_lists_every_parameter(name):
    function = getattr(rsr, name)
    documented_names = {
        line.split()[0].rstrip(":") for line in function.__doc__.splitlines() if line.startswith("    ")
    }
    for parameter in inspect.signature(function).parameters.values():
        assert parameter.kind != parameter.VAR_KEYWORD
        assert parameter.annotation is not parameter.empty
        assert parameter.name in documented_names


def test_every_dataclass_field_has_a_declaration():
    field_names = {field.name for field in (*dataclasses.fields(ReadOptions), *dataclasses.fields(MethodParameters))}
    fields_set_by_readers = {"skipped_checksums", "has_footer", "has_escapes"}
    assert field_names - SHARED_DECLARATIONS.keys() == fields_set_by_readers


@pytest.mark.parametrize(
    "help_text",
    ["The fraction of the full dependency that may be lost", "The search method.", "Return the best verified result"],
    ids=["shared", "own", "overridden"],
)
def test_cli_and_pydoc_show_the_same_help_text(help_text):
    assert help_text in " ".join(run_cli("reduce", "--help").output.split())
    assert help_text in pydoc.render_doc(rsr.reduce)


def test_method_help_includes_signature_and_options():
    help_text = pydoc.render_doc(rsr.Tracker, renderer=pydoc.plaintext)
    assert "add_rows(" in help_text
    assert "delimiter: str | None = None" in help_text
    assert "state: The path of the state file." in help_text


def test_public_function_pickles_by_name():
    assert pickle.loads(pickle.dumps(rsr.reduce)) is rsr.reduce


@pytest.mark.parametrize(
    ("function", "arguments", "options", "message"),
    [
        (rsr.reduce, [], {"epsilon": 2}, "--epsilon must be a number from 0 to 1; got 2."),
        (rsr.reduce, [], {"workers": 1.5}, "--workers must be an integer of at least 1; got 1.5."),
        (rsr.select, [None, 0], {}, "-k must be an integer of at least 1; got 0."),
        (rsr.iter_reducts, [], {"limit": 0}, "--limit must be an integer of at least 1; got 0."),
        (rsr.core, [], {"decimal": ";"}, "--decimal must be one of point, comma; got ';'."),
    ],
)
def test_declared_range_and_choices_are_enforced(function, arguments, options, message):
    with pytest.raises(rsr.UsageError) as error:
        function(LOANS, *arguments, **options)
    assert str(error.value) == message


def test_misspelled_option_fails_type_check_and_call(tmp_path):
    program = tmp_path / "program.py"
    program.write_text('import rsr\nrsr.reduce("t.csv", epsilon=0.1)\nrsr.reduce("t.csv", epsilom=0.1)\n')
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", program]
    output_lines = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout.splitlines()
    (error,) = [line for line in output_lines if ": error:" in line]
    assert ":3:" in error
    assert "epsilom" in error
    with pytest.raises(TypeError, match="epsilom"):
        rsr.reduce(LOANS, epsilom=0.1)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    directory = tmp_path_factory.mktemp("results")
    reduction = rsr.reduce(LOANS, explain=True)
    rules = rsr.rules(SAMPLES / "churn.csv", algorithm="reduct")
    return [
        reduction,
        rules,
        rsr.core(LOANS),
        rsr.compare(LOANS, methods=["minimum", "entropy"]),
        rsr.reducts(LOANS),
        rsr.reducts(LOANS, count=True),
        rsr.check(LOANS, result=reduction),
        rsr.describe(LOANS),
        rsr.predict(rules, SAMPLES / "churn-new.csv"),
        rsr.apply(reduction, LOANS, directory / "small.csv"),
        rsr.Tracker.init(directory / "state", LOANS).result,
    ]


def test_results_have_bounded_repr_html_and_frame(results):
    for result in results:
        assert repr(result).startswith(type(result).__name__ + "(")
        assert len(repr(result)) < 500
        assert "<table>" in result._repr_html_()
        assert len(result._repr_html_()) < 50_000
        assert len(result.to_frame()) > 0
    assert all(subclass.__repr__ is TableResult.__repr__ for subclass in TableResult.__subclasses__())


def test_reduction_frame_flags_reduct_and_core(results):
    frame = results[0].to_frame()
    assert frame.attribute[frame.in_reduct].tolist() == results[0].reduct
    assert frame.attribute[frame.in_core].tolist() == results[0].core


def test_notebook_html_escapes_column_names():
    page = rsr.reduce({"<script>x</script>": [0, 1], "<b>": [0, 1]})._repr_html_()
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    assert "<b>" not in page
