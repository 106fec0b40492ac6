PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: help install demo test test-slow lint bench drill reference

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "%-12s %s\n", $$1, $$2}' Makefile

install: $(INSTALLED) ## Create .venv with all extras

$(INSTALLED): pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

demo: install ## Train and score on built-in data, and write a report under runs/
	$(BIN)/histosynth demo

test: install ## Run the tests that need no network and no sample data
	$(BIN)/pytest --numprocesses 2 --dist worksteal

test-slow: install ## Run the rest; those on real images need HISTOSYNTH_SAMPLE_DATA
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m slow

lint: install ## Check style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install ## Time against the baselines; needs HISTOSYNTH_SAMPLE_DATA and an idle machine
	$(BIN)/python -m benchmarks $(ONLY)

drill: install ## Kill 100 runs at random moments, and check that each resumes exactly
	DRILL_KILLS=100 $(BIN)/pytest --numprocesses 2 -m slow -rP --timeout 0 tests/test_drill.py

reference: install ## Write docs/commands.md from the parser
	$(BIN)/python -m histosynth.cli.reference > docs/commands.md
