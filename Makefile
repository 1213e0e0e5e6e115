PYTHON ?= python3
BIN := .venv/bin
# The peers of `make bench` need Python 3.11. Their environment is created from this interpreter.
PEER_BASE_PYTHON ?= python3.11
PEER_PYTHON ?= .bench/peers/bin/python

.PHONY: run test test-install format bench clean

run: .venv/.base
	$(BIN)/rsr reduce samples/cultures.csv

test: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -q -n 2

test-install:
	PYTHON=$(PYTHON) .ci/test-install

format: .venv/.dev
	$(BIN)/ruff check --fix --exit-zero .
	$(BIN)/ruff format .

# SUITES selects benchmark suites; TABLES names a directory of additional tables.
bench: .venv/.bench $(PEER_PYTHON)
	@$(BIN)/python -m compileall -q rsr
	@PEER_PYTHON=$(PEER_PYTHON) $(BIN)/python -m benchmarks $(SUITES) $(if $(TABLES),--tables "$(TABLES)")

clean:
	rm -rf .venv .bench build *.egg-info

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	@touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e '.[dev]'
	@touch .venv/.base $@

.venv/.bench: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e '.[bench]'
	@touch .venv/.base .venv/.dev $@

.bench/peers/bin/python:
	@$(PEER_BASE_PYTHON) -c 'import sys; sys.exit(sys.version_info[:2] != (3, 11))' 2>/dev/null || { \
		echo "The benchmark peers need Python 3.11, but PEER_BASE_PYTHON=$(PEER_BASE_PYTHON) is missing or another version."; \
		echo "Run: make bench PEER_BASE_PYTHON=/path/to/python3.11"; false; } >&2
	$(PEER_BASE_PYTHON) -m venv .bench/peers
	$@ -m pip install -q -r benchmarks/peers/requirements.txt || (rm -rf .bench/peers; false)
