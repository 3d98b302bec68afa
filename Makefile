# Each target sets up what it needs, given only Python 3.11 or later.

PYTHON ?= $(firstword $(foreach name,python3 python3.13 python3.12 python3.11 python,\
	$(shell $(name) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $(name))))
LOCAL_UV := build/uv/bin/uv
UV ?= $(if $(shell command -v uv),uv,$(LOCAL_UV))
BIN := .venv/bin
# Unlike pip, uv leaves compiling to the first import, which is slow wherever that cannot be cached.
INSTALL = $(UV) pip install --python $(BIN)/python --constraints constraints.txt \
	--compile-bytecode --editable
NEED_PYTHON = $(or $(PYTHON),$(error kgrec needs Python 3.11 or later: make PYTHON=/path/to/python))
NEED_UV := $(filter $(LOCAL_UV),$(UV))

# Without its bytecode cache, torch is compiled again by every process that imports it.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-5.26 test-lowest lint wheel benchmark gpu constraints

demo: .venv/installed
	$(BIN)/kgrec demo
	@echo "To have the kgrec command in this shell: . $(BIN)/activate" >&2

# Two processes with a server each, since a test and its server mostly wait for each other.
# In the order of the files, the short ones come last and keep both busy to the end.
test: .venv/installed-dev
	$(BIN)/pytest --numprocesses=2 --dist=loadfile --no-loadscope-reorder

# The same integration tests on the oldest Neo4j that kgrec supports.
test-5.26: .venv/installed-dev
	$(BIN)/pytest -p older_neo4j tests/integration --ignore tests/integration/server \
		--ignore tests/integration/browser/test_browser.py

# All tests on the lowest version that pyproject.toml allows of each direct dependency.
test-lowest: | $(BIN)/python $(NEED_UV)
	$(UV) venv --quiet --clear --python $(BIN)/python build/lowest
	$(UV) pip compile pyproject.toml --extra serve --extra tune --resolution lowest-direct \
		--no-deps --quiet --python build/lowest/bin/python > build/lowest/floors.txt
	$(UV) pip install --python build/lowest/bin/python --constraints build/lowest/floors.txt \
		--compile-bytecode --editable '.[dev]'
	build/lowest/bin/pytest $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

wheel: .venv/installed | $(NEED_UV)
	rm -rf dist
	$(UV) build --quiet --out-dir dist
	$(BIN)/python .ci/check_wheel.py dist

benchmark: .venv/installed-dev
	$(BIN)/python -m benchmarks $(ARGS)

gpu: .venv/installed-dev
	$(BIN)/python -m benchmarks gpu $(ARGS)

# Pins what pyproject.toml has gained, for every platform, and keeps the pins that still fit.
constraints: | $(NEED_UV)
	$(UV) pip compile pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file constraints.txt

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python $(NEED_UV)
	$(INSTALL) .
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python $(NEED_UV)
	$(INSTALL) '.[dev]'
	@touch $@ .venv/installed

$(BIN)/python: | $(NEED_UV)
	$(UV) venv --python "$$($(NEED_PYTHON) -c 'import sys; print(sys.executable)')" .venv

$(LOCAL_UV):
	$(NEED_PYTHON) -m venv build/uv
	build/uv/bin/python -m pip install --quiet --disable-pip-version-check uv
