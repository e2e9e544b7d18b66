# Each target does its own set-up. It needs Python 3.11 or later, git and make.
PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: demo test test-quick test-slow coverage lint test-agents test-team test-ticket test-package bench

demo: $(READY)
	@$(BIN)/epcv demo

test: $(READY)
	$(BIN)/pytest -q --numprocesses 2 --dist worksteal -m 'not (slow or agents or team or package)'

test-quick: $(READY)
	$(BIN)/pytest -q --numprocesses 2 --dist worksteal -m 'not (flows or slow or agents or team or package)'

test-slow: $(READY)
	$(BIN)/pytest -q --numprocesses 2 --dist worksteal -m 'slow and not (agents or team or package)'

coverage: $(READY)
	$(BIN)/coverage erase
	$(BIN)/coverage run -m pytest -q --numprocesses 2 --dist worksteal
	$(BIN)/coverage combine --quiet
	$(BIN)/coverage report

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict -p epcv
	$(BIN)/lint-imports

# Needs Node.js and npm: it installs the five agent programs into .tools/.
test-agents: $(READY)
	sh tests/blocks/agents/install.sh
	$(BIN)/pytest -q --numprocesses 2 --dist worksteal -m agents tests/blocks/agents

# Needs PostgreSQL's server programs and Chromium.
test-team: $(READY)
	$(BIN)/pytest -q --numprocesses 2 --dist loadfile -m team

test-ticket: $(READY)
	$(BIN)/pytest -q tests/blocks/services/test_ticket_to_pull_request.py

# Installs a built wheel and a git URL of this checkout, and runs the demo from each.
test-package: $(READY)
	$(BIN)/pytest -q -m package tests/package

bench: $(READY)
	$(BIN)/python -m benchmarks.speed

$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "epcv needs Python 3.11 or later: make PYTHON=python3.12")'
	@echo "Installing epcv into .venv"
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev]'
	@touch $@
