"""Cross-validation and the HTML report."""

import base64
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from support import SAMPLES, run_cli, run_cli_json

import rsr
from rsr.evaluation.folds import assign_stratified_folds

LOANS = SAMPLES / "loans.csv"


def test_noise_has_chance_accuracy():
    """Selecting attributes or cuts before the split would leak test rows and score far above chance."""
    random = np.random.default_rng(0)
    table = {f"x{index}": random.random(100) for index in range(1500)} | {"d": [0, 1] * 50}
    result = rsr.compare(table, methods="entropy,positive-region", cv=5, bins=2)
    assert [trial.accuracy for trial in result.results] == pytest.approx([0.5, 0.5], abs=0.12)
    assert result.majority_accuracy == 0.5


def test_deterministic_decision_gives_accurate_stable_and_reproducible_trial():
    arguments = ["compare", LOANS, "--methods", "minimum", "--cv", 4]
    result = run_cli_json(*arguments)
    (trial,) = result["results"]
    (repeated_trial,) = run_cli_json(*arguments)["results"]
    assert trial["accuracy"] == repeated_trial["accuracy"] > 0.97
    assert trial["stability"] == dict.fromkeys(trial["reduct"], 1)
    assert result["full_accuracy"] > result["majority_accuracy"]


def test_folds_are_stratified_and_seeded():
    classes = np.array([0] * 40 + [1] * 8 + [2])
    folds = assign_stratified_folds(classes, 4, seed=0)
    assert [np.bincount(classes[folds == fold])[:2].tolist() for fold in range(4)] == [[10, 2]] * 4
    assert folds.tolist() == assign_stratified_folds(classes, 4, seed=0).tolist()
    assert folds.tolist() != assign_stratified_folds(classes, 4, seed=1).tolist()


@pytest.mark.parametrize(("command", "options"), [("reduce", []), ("compare", ["--cv", "2"])])
def test_report_is_self_contained_and_escapes_column_names(write, tmp_path, command, options):
    path = write("<script>x</script>,=1+1 $a_{$ \x07,d\n" + "0,0,p\n0,1,q\n1,0,q\n" * 2)
    assert run_cli(command, path, *options, "--report", tmp_path / "report.html").exit_code == 0
    page = (tmp_path / "report.html").read_text()
    images = [base64.b64decode(data) for data in re.findall(r'src="data:image/svg\+xml;base64,([^"]*)"', page)]
    assert len(images) == page.count("src=") == 2
    assert "&lt;script&gt;x" in page
    assert not re.search(r"<script|href=|url\(", page)
    for image in images:
        assert not any("script" in node.tag for node in ElementTree.fromstring(image).iter())
