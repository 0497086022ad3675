PYTHON ?= python3
BIN := .venv/bin
# Most tests wait for another process, so more workers than cores still helps.
# Handing the tests out one at a time lets the workers finish together.
PARALLEL ?= -n 4 --dist load --maxschedchunk 1
# Without cached bytecode, each worker compiles the tests and pytest's plugins again.
unexport PYTHONDONTWRITEBYTECODE
export PATH := $(CURDIR)/.tools/bin:$(PATH)
NATIVE := sandbox_core/linux/guard/native
C_FILES := $(wildcard $(NATIVE)/*.[ch]) sandbox_core/backends/bubblewrap/helper/spawn.c
C_WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Werror

.PHONY: run test quick unit check check-c bench screenshots fuzz setup packages clean

run: .venv/.app
	@scripts/install-packages.sh run || echo "Going on without them. \`sandgate doctor\` shows what is missing."
	@$(BIN)/sandgate $(ARGS)

test: setup
	SANDGATE_REQUIRE_NATIVE=1 $(BIN)/pytest $(PARALLEL) $(ARGS)

# The checks and the unit tests, side by side. It needs only .venv and a C compiler.
quick: .venv/.dev
	@$(MAKE) --no-print-directory -j2 check unit

unit: .venv/.dev
	$(BIN)/pytest -q -n 2 --dist worksteal tests/unit $(ARGS)

check: .venv/.dev check-c
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# With optimisation, which some warnings need. The fast path is for Linux alone.
check-c:
	@! grep -nE '.{111}' $(C_FILES) || { echo "Those lines are over 110 characters."; exit 1; }
ifeq ($(shell uname),Linux)
	$(CC) -std=gnu11 -O2 $(C_WARNINGS) -shared -fPIC $(filter %.c,$(C_FILES)) -o /dev/null
endif

bench: setup
	scripts/install-packages.sh bench
	$(BIN)/python -m tests.benchmarks $(ARGS)

screenshots: setup
	scripts/install-packages.sh screenshots
	$(BIN)/python -m scripts.screenshots

fuzz: .venv/.dev
	SANDGATE_HYPOTHESIS_PROFILE=fuzz $(BIN)/pytest -m hypothesis --timeout=0 $(ARGS)

setup: .venv/.dev
	$(MAKE) --no-print-directory -j2 packages .tools/.agents
	@# The compiler may have come only now.
	@[ "$$(uname)" != Linux ] || ls $(NATIVE)/*.so >/dev/null 2>&1 || $(BIN)/python -m pip install -q --no-deps -e .
	@scripts/install-toolchains.sh || echo "Going on without the toolchains. The tests that need them will fail."

packages:
	scripts/install-packages.sh test

clean:
	rm -rf .venv .tools build dist *.egg-info $(NATIVE)/*.so

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Sandgate needs Python 3.11 or later. Try: make PYTHON=python3.13")'
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || scripts/install-packages.sh venv
	$(PYTHON) -m venv .venv

# Installing builds the fast path. If that fails, an older build must not stay in use.
.venv/.app: pyproject.toml $(C_FILES) | $(BIN)/python
	@rm -f $(NATIVE)/*.so
	$(BIN)/python -m pip install -q -e .
	@touch $@

.venv/.dev: pyproject.toml $(C_FILES) | $(BIN)/python
	@rm -f $(NATIVE)/*.so
	$(BIN)/python -m pip install -q -e '.[dev]'
	@touch $@ .venv/.app

.tools/.agents: scripts/install-agent.sh | .venv/.dev
	scripts/install-agent.sh
