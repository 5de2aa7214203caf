PYTHON ?= python3
BIN := .venv/bin
PM2_MAJORS := 5 6 7
PM2 := $(PM2_MAJORS:%=.tools/pm2-%/installed)
HERMES := .tools/hermes/installed

.PHONY: demo test lint unit live tools record bench

demo: .venv/installed
	@$(BIN)/nurse demo

test: lint unit live

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

unit: .venv/dev-installed
	$(BIN)/pytest -q --ignore tests/live
	$(BIN)/pytest -q --confcutdir=examples examples

# Real pm2, systemd and Hermes, in a throw-away box. Without one the tests skip and say why, except in CI.
live: .venv/dev-installed
	@if scripts/prepare-box; then $(MAKE) tools && scripts/systemd-box $(BIN)/pytest -q tests/live $(ARGS); \
	else $(BIN)/pytest -q tests/live; fi

tools: .venv/dev-installed $(PM2) $(HERMES)

record: .venv/dev-installed $(PM2)
	scripts/prepare-box
	for major in $(PM2_MAJORS); do scripts/systemd-box $(BIN)/python scripts/record.py pm2-$$major || exit; done
	scripts/systemd-box $(BIN)/python scripts/record.py systemd
	scripts/systemd-box $(BIN)/python scripts/record.py demo

bench: .venv/dev-installed $(PM2)
	scripts/prepare-box
	scripts/systemd-box $(BIN)/python scripts/bench_services.py
	$(BIN)/python scripts/bench_core.py

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	@touch $@

.venv/dev-installed: .venv/installed
	$(BIN)/pip install -q -e '.[dev,mcp]'
	@touch $@

.tools/pm2-%/installed:
	mkdir -p $(@D)
	npm install --prefix $(@D) --no-audit --no-fund --no-package-lock --loglevel=error pm2@$*
	@touch $@

$(HERMES):
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install -q hermes-agent==0.19.0 'setuptools>=77'
	@touch $@
