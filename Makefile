# Every target does its own set-up, under .venv/ and .tools/. It needs Python 3.11 or later.
PYTHON ?= python3
UV_VERSION := 0.13.15
BIN := .venv/bin
MARKS := not thorough
UV := .tools/uv/bin/uv
export UV_PYTHON_DOWNLOADS := never

.PHONY: demo test test-all test-live tools bytecode bench lint format lock clean

## Build a cluster in the sandbox.
demo: .venv/ready
	$(BIN)/azkube create demo --sandbox --yes
	@echo
	@echo "To put azkube on your PATH in this shell:  . $(BIN)/activate"

## Lint, type-check and run the tests, but for those marked thorough.
test: .venv/ready
	$(MAKE) --no-print-directory -j 3 lint tools bytecode
	$(BIN)/pytest -q -n 4 --dist worksteal -m "$(MARKS)" $(ARGS)

## The same, with every test.
test-all:
	$(MAKE) --no-print-directory test MARKS=

## Create, scale, upgrade and delete a small cluster in Azure. It costs money.
test-live: .venv/ready
	$(if $(filter command,$(origin SUBSCRIPTION)),,$(error name the subscription after the target: make test-live SUBSCRIPTION=ID))
	$(BIN)/python -m tests.live.run "$$SUBSCRIPTION" $(ARGS)

tools: .venv/ready
	$(BIN)/python scripts/install_tools.py

# Or each worker would compile every test for itself. The real run reports what fails here.
bytecode: .venv/ready
	$(BIN)/python -m compileall -q src
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --collect-only -q >/dev/null 2>&1 || true

## Measure speed against its targets. Use a quiet machine.
bench: .venv/ready
	$(BIN)/python -m compileall -q src
	$(BIN)/python -m benchmarks $(ARGS)

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict src
	$(BIN)/lint-imports

format: .venv/ready
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .
	$(BIN)/python scripts/write_rules.py

## Pin the dependencies again after an edit of pyproject.toml.
lock: $(UV)
	$(UV) pip compile --quiet pyproject.toml --group dev --universal --python-version 3.11 \
		--no-header --no-annotate -o requirements-dev.txt

clean:
	rm -rf .venv .tools

.venv/ready: requirements-dev.txt pyproject.toml | $(UV)
	$(UV) venv --quiet --allow-existing --python .tools/uv/bin/python .venv
	$(UV) pip sync --quiet --compile-bytecode --python $(BIN)/python requirements-dev.txt
	$(UV) pip install --quiet --python $(BIN)/python --no-deps --no-build-isolation --editable .
	$(BIN)/python -m compileall -q src
	touch $@

$(UV):
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("azkube needs Python 3.11 or later: run make PYTHON=/path/to/python3.11")'
	$(PYTHON) -m venv .tools/uv
	.tools/uv/bin/python -m pip install --quiet --disable-pip-version-check uv==$(UV_VERSION)
