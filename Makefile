PYTHON ?= python3
BIN := .venv/bin
# Most tests wait for another process, so more workers than cores still helps.
# Handing the tests out one at a time lets the workers finish together.
PARALLEL ?= -n 4 --dist load --maxschedchunk 1
# Without cached bytecode, each worker compiles the tests and pytest's plugins again.
unexport PYTHONDONTWRITEBYTECODE
export PATH := $(CURDIR)/.tools/bin:$(PATH)

.PHONY: run test quick unit check bench screenshots fuzz setup clean

run: .venv/.app
	@scripts/install-packages.sh run || echo "Going on without them. \`sandgate doctor\` shows what is missing."
	@$(BIN)/sandgate $(ARGS)

test: setup
	SANDGATE_REQUIRE_NATIVE=1 $(BIN)/pytest $(PARALLEL) $(ARGS)

# The checks and the unit tests, side by side. It needs nothing outside .venv.
quick: .venv/.dev
	@$(MAKE) --no-print-directory -j2 check unit

unit: .venv/.dev
	$(BIN)/pytest -q -n 2 --dist worksteal tests/unit $(ARGS)

check: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: setup
	scripts/install-packages.sh bench
	$(BIN)/python -m tests.benchmarks $(ARGS)

screenshots: setup
	scripts/install-packages.sh screenshots
	$(BIN)/python -m scripts.screenshots

fuzz: .venv/.dev
	SANDGATE_HYPOTHESIS_PROFILE=fuzz $(BIN)/pytest -m hypothesis --timeout=0 $(ARGS)

setup: .venv/.dev
	scripts/install-packages.sh test
	@scripts/install-toolchains.sh || echo "Going on without the toolchains. The tests that need them will fail."
	$(MAKE) --no-print-directory .tools/bin/pi

clean:
	rm -rf .venv .tools build dist *.egg-info

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Sandgate needs Python 3.11 or later. Try: make PYTHON=python3.13")'
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || scripts/install-packages.sh venv
	$(PYTHON) -m venv .venv

.venv/.app: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	@touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e '.[dev]'
	@touch $@ .venv/.app

.tools/bin/pi: | .venv/.dev
	scripts/install-agent.sh
