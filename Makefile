PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready
# SForge 1.0.0, the reference release, lies beside the installed 1.1.0: the delivery is checked against both.
PIN := $(VENV)/sforge-pin
UV_LOCK := uv pip compile --quiet --no-header --no-annotate --generate-hashes --python-version 3.11

.PHONY: all test test-fast lint lock setup

all: $(READY)
	$(BIN)/ecg-edgebench generate
	$(BIN)/ecg-edgebench validate --upstream $(PIN)
	$(BIN)/ecg-edgebench judge mitbih starter --cohort smoke

test: $(READY)
	$(BIN)/python -m pytest -n 3 --dist loadfile --no-loadscope-reorder --durations 10 $(PYTEST_ARGS)

# For the edit loop: no real data, Docker or browser.
test-fast: $(READY)
	$(BIN)/python -m pytest -q -n 2 -m 'not sweep' tests/unit $(PYTEST_ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/python scripts/check_types.py

setup: $(READY)

$(READY): requirements.lock pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --require-hashes --no-deps --no-compile -r requirements.lock
	@# Confined workers cannot write bytecode, and pip would compile every library's tests too.
	$(BIN)/python -m compileall -qq -j 0 -x '/(tests|ray)/' $(VENV)/lib || true
	$(BIN)/python -m pip install --quiet --no-deps --no-build-isolation -e .
	$(BIN)/python -m pip install --quiet --no-deps --upgrade --target $(PIN) sforge==1.0.0
	touch $@

# Needs uv. A new image lock changes every image, so record the baseline again.
lock:
	$(UV_LOCK) --universal --all-extras pyproject.toml -o requirements.lock
	$(UV_LOCK) --python-platform x86_64-manylinux_2_36 task_repo/base/requirements.in -o task_repo/base/requirements.txt
