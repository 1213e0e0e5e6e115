"""Every example in the README and docs/ runs, and every command, option and method is documented."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import click
import pytest
from support import ROOT, SAMPLES, run_cli

from rsr.cli import cli
from rsr.roughsets.methods import METHODS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SETUP_COMMAND_PREFIXES = (
    "make ",
    "pip install ",
    "source ",
)  # These build an environment; `make test-install` covers them.


def extract_code_blocks(page, language):
    """Return the dedented text of each fenced `language` block in `page`."""
    blocks = re.findall(rf"^( *)```{language}\n(.*?)^\1```", page.read_text(), re.MULTILINE | re.DOTALL)
    return [textwrap.dedent(text) for _, text in blocks]


def list_pages_with_code(language):
    """Return a pytest parameter for each page that has a `language` block."""
    return [pytest.param(page, id=page.name) for page in PAGES if extract_code_blocks(page, language)]


def assert_command_succeeds(command, directory):
    """Assert that `command` exits with 0 in `directory`, given a copy of the samples and `rsr` on the PATH."""
    shutil.copytree(SAMPLES, directory / "samples")
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    result = subprocess.run(command, cwd=directory, env=environment, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("page", list_pages_with_code("sh"))
def test_shell_examples_succeed(page, tmp_path):
    lines = "".join(extract_code_blocks(page, "sh")).splitlines()
    for line in (line for line in lines if line.startswith("make ")):
        subprocess.run([*shlex.split(line, comments=True), "--dry-run"], cwd=ROOT, check=True, capture_output=True)
    script = "\n".join(line for line in lines if not line.startswith(SETUP_COMMAND_PREFIXES))
    assert_command_succeeds(["bash", "-eo", "pipefail", "-c", script], tmp_path)


@pytest.mark.parametrize("page", list_pages_with_code("python"))
def test_python_examples_succeed(page, tmp_path):
    (tmp_path / "example.py").write_text("\n".join(extract_code_blocks(page, "python")))
    assert_command_succeeds([sys.executable, "example.py"], tmp_path)


@pytest.mark.parametrize("page", list_pages_with_code("console"))
def test_documented_output_matches_actual_output(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    for example in extract_code_blocks(page, "console"):
        command, *documented_lines = example.splitlines()
        result = run_cli(*shlex.split(command.removeprefix("$ rsr ")))
        assert set(documented_lines) <= set(result.output.splitlines())


def iterate_cli_names(command):
    """Yield the name of each subcommand and option of `command`, recursively."""
    if isinstance(command, click.Group):
        for name, subcommand in command.commands.items():
            yield name
            yield from iterate_cli_names(subcommand)
    for option in command.params:
        if isinstance(option, click.Option) and option.name != "version":
            yield (option.secondary_opts or option.opts)[-1]


def test_every_command_option_and_method_is_documented():
    manual = "".join(page.read_text() for page in PAGES)
    undocumented = {name for name in iterate_cli_names(cli) if not re.search(rf"[` ]{name}[` ]", manual)}
    assert undocumented == set()
    assert [name for name in METHODS if f"## `{name}`" not in manual] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_anchors_resolve(page):
    for target, anchor in re.findall(r"\]\(([^)#]+)#?([^)]*)\)", page.read_text()):
        target_path = page.parent / target
        assert target_path.exists()
        if anchor:
            heading_pattern = rf"^#+ `?{anchor.replace('-', '.')}"
            assert re.search(heading_pattern, target_path.read_text(), re.IGNORECASE | re.MULTILINE)


def test_shell_completes_method_names():
    completion_variables = {"_RSR_COMPLETE": "bash_complete", "COMP_WORDS": "rsr reduce -m ent", "COMP_CWORD": "3"}
    completed = subprocess.run(
        [sys.executable, "-m", "rsr"], env=os.environ | completion_variables, capture_output=True, text=True
    )
    assert completed.stdout.split() == ["plain,entropy"]
