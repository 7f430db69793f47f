# Each target sets up what it needs in .venv, with uv if it is there and else with pip.
# Choose the interpreter with `make PYTHON=python3.15`, and pip with `make UV=`.
PYTHON ?= python3
UV ?= $(shell command -v uv)
VENV := .venv
BIN := $(VENV)/bin
CREATE = $(if $(UV),"$(UV)" venv --quiet --seed --python "$(PYTHON)","$(PYTHON)" -m venv)
INSTALL = $(if $(UV),"$(UV)" pip install --compile-bytecode --python $(BIN)/python,$(BIN)/python -m pip install) --quiet

.PHONY: demo test test-default-install test-cluster lint docs

demo: $(VENV)/installed
	$(BIN)/noisesweep run experiment=quickstart

test: $(VENV)/installed-dev
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal $(ARGS)

# The dev environment has every extra, and dask holds cloudpickle back. This tests what `pip install .` gives.
test-default-install:
	$(MAKE) VENV=build/default build/default/installed-pytest
	build/default/bin/pytest tests/test_default_install.py

# Not part of CI: this needs root, and the Debian packages that tests/cluster/install.sh installs.
test-cluster: $(VENV)/installed-dev
	$(INSTALL) dask-jobqueue 'psycopg[binary]'
	sh tests/cluster/run.sh $(BIN)/pytest $(ARGS)

# mypy and import-linter cannot follow the directories' import names, so they read a copy laid out as installed.
lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/lint/noisesweep && mkdir -p build/lint
	cp -Rp framework build/lint/noisesweep && cp -Rp plugins conf build/lint/noisesweep && cp -Rp hydra_plugins build/lint
	cd build/lint && ../../$(BIN)/mypy --config-file ../../pyproject.toml -p noisesweep -p hydra_plugins.noisesweep_sweeper
	cd build/lint && ../../$(BIN)/lint-imports --no-logo ../../pyproject.toml

docs: $(VENV)/installed
	$(BIN)/python docs/make_reference.py

# With uv, PYTHON may name an interpreter that is not installed yet.
RUN_PYTHON = $(if $(UV),"$(UV)" run --quiet --no-project --python "$(PYTHON)" python,"$(PYTHON)")
TOO_OLD = noisesweep needs Python 3.15 or later, not %d.%d. Name another, as in: make PYTHON=python3.15

$(BIN)/python:
	@$(RUN_PYTHON) -c 'import sys; sys.version_info >= (3, 15) or sys.exit("$(TOO_OLD)" % sys.version_info[:2])'
	$(CREATE) $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

$(VENV)/installed-pytest: pyproject.toml | $(BIN)/python
	$(INSTALL) --editable . pytest
	touch $@

$(VENV)/installed-dev: pyproject.toml | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	touch $@ $(VENV)/installed
