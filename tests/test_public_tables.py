"""Public tables, compared with the results of an independent solver and of Weka's ARFF parser."""

import csv
import json

import pytest
from support import PUBLIC_DATA, needs_public_data, run_cli, run_cli_json

pytestmark = needs_public_data

# The first invalid line of each malformed file.
ARFF_ERROR_LINES = {"scipy-test2.arff": 15, "scipy-test3.arff": 3, "teju85-case1.arff": 1, "teju85-case2.arff": 13}


def count_arff_dimensions(path):
    """Return the number of data lines and of @attribute lines in the ARFF file at `path`."""
    lines = [line.strip().lower() for line in path.read_text().splitlines()]
    row_count = sum(bool(line) and not line.startswith(("@", "%")) for line in lines)
    return row_count, sum(line.startswith("@attribute") for line in lines)


def read_source_parameters(directory_name):
    """Return a pytest parameter for each row of SOURCES.tsv in `directory_name`, or none without the public data."""
    path = PUBLIC_DATA / directory_name / "SOURCES.tsv"
    if not path.exists():
        return []
    rows = csv.DictReader(path.read_text().splitlines(), delimiter="\t", quoting=csv.QUOTE_NONE)
    return [pytest.param(row, id=row["file"]) for row in rows]


EXPECTED_RESULTS = json.loads((PUBLIC_DATA / "answers.json").read_text()) if PUBLIC_DATA.is_dir() else {}


@pytest.mark.parametrize("name", EXPECTED_RESULTS)
def test_core_minimum_size_and_reduct_count_match_reference(name):
    expected = EXPECTED_RESULTS[name]
    arguments = [PUBLIC_DATA / "tables" / name, *expected["options"]]
    time_limit_options = ["--time-limit", 30] if name.startswith("optdigits") else []
    output = run_cli_json("reduce", *arguments, *time_limit_options)
    assert (output["table"]["rows"], len(output["table"]["attributes"])) == (expected["rows"], expected["attributes"])
    assert round(output["full_dependency"] * expected["rows"]) == expected["positive_region"]
    assert output["core"] == expected["core"]
    assert (len(output["reduct"]), output["minimum"]) == (expected["minimum_size"], True)
    if "reducts" in expected:
        assert run_cli_json("reducts", *arguments, "--count")["count"] == expected["reducts"]


@pytest.mark.parametrize("source", read_source_parameters("tables"))
def test_dimensions_and_identifiers_match_reference(source):
    output = run_cli_json("describe", PUBLIC_DATA / "tables" / source["file"], "-d", source["decision"])
    dropped_row_notes = [note for note in output["notes"] if "with no decision" in note]
    dropped_row_count = sum(int(note.split()[2].replace(",", "")) for note in dropped_row_notes)
    assert output["table"]["rows"] + dropped_row_count == int(source["rows"])
    assert len(output["columns"]) == int(source["columns"])
    assert ",".join(output["table"]["ignored"]) == source["identifier_columns"]


@pytest.mark.parametrize("source", read_source_parameters("arff"))
def test_arff_edge_cases_match_weka(source):
    arguments = ["describe", PUBLIC_DATA / "arff" / source["file"], "--no-decision"]
    if source["rows"] == "0":
        assert "no data rows" in run_cli(*arguments).stderr
    elif source["weka_reads"] == "yes":
        output = run_cli_json(*arguments)
        assert (output["table"]["rows"], len(output["columns"])) == (int(source["rows"]), int(source["columns"]))
        if "relational" not in source["notes"]:
            assert sum(column["missing"] for column in output["columns"]) == int(source["missing_cells"])
    elif source["file"] in ARFF_ERROR_LINES:
        result = run_cli(*arguments)
        assert result.exit_code == 3
        assert f", line {ARFF_ERROR_LINES[source['file']]}:" in result.stderr
    else:  # Weka rejects KEEL files and duplicate column names, but rsr reads them.
        output = run_cli_json(*arguments)
        assert (output["table"]["rows"], len(output["columns"])) == count_arff_dimensions(arguments[1])
