PYTHON ?= $(shell command -v python3.11 || command -v python3)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
FOR_USERS := .venv/.installed
FOR_DEVELOPERS := .venv/.ready

.PHONY: setup demo test test-slow test-all lint

setup: $(FOR_DEVELOPERS)

$(FOR_USERS): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) .
	touch $@

$(FOR_DEVELOPERS): $(FOR_USERS)
	$(INSTALL) '.[delta,dev,serve,train]'
	$(BIN)/python -m compileall -q pipeline
	touch $@

demo: $(FOR_USERS)
	$(BIN)/align run --input data/samples/addresses.parquet --id-column id --engine ray

test: $(FOR_DEVELOPERS)
	$(BIN)/python -m pytest -m "not slow" --numprocesses 2 --dist loadfile

# One at a time, since these start clusters and watch processes.
test-slow: $(FOR_DEVELOPERS)
	$(BIN)/python -m pytest -m slow

test-all: test test-slow

lint: $(FOR_DEVELOPERS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
