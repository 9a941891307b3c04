PYTHON ?= python3
BIN := .venv/bin

.PHONY: test lint demo

test: .venv/dev
	$(BIN)/pytest -n auto --dist loadfile

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

demo: .venv/core
	$(BIN)/softgauge demo -o demo

.venv/core: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e .
	touch $@

.venv/dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e '.[dev]'
	touch $@ .venv/core

$(BIN)/pip:
	$(PYTHON) -m venv .venv
