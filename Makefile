# Needs only Python 3.11 or later. Each target installs what it uses into $(VENV).
VENV ?= .venv
PYTHON ?= python3
JOBS ?= 2
BENCH ?= $(basename $(notdir $(shell grep -l '^if __name__' benchmarks/*.py)))
EXTRAS := recall,train,test,lint,bench
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --disable-pip-version-check --constraint constraints.txt
# Bytecode is written on first use, since compiling every installed module takes a minute.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help demo test bench lint constraints
.NOTPARALLEL:

help:
	@echo 'make demo         the whole system on a private Kafka and Redis'
	@echo 'make test         the tests (in JOBS processes; ARGS goes to pytest)'
	@echo 'make bench        the benchmarks (BENCH names some of them)'
	@echo 'make lint         ruff and mypy'
	@echo 'make constraints  pin the newest dependencies in constraints.txt'

demo: $(VENV)/.installed
	$(BIN)/feedloom demo $(ARGS)

test: $(VENV)/.installed-all
	$(BIN)/python -m pytest --numprocesses $(JOBS) --dist loadfile $(ARGS)

bench: $(VENV)/.installed-all
	@set -e; for name in $(BENCH); do echo "## $$name"; $(BIN)/python -m benchmarks.$$name $(ARGS); done

lint: $(VENV)/.installed-all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

constraints:
	rm -rf $(VENV)
	$(MAKE) $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --no-compile --editable '.[$(EXTRAS)]'
	$(BIN)/python -m pip freeze --exclude-editable > constraints.txt

$(VENV)/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: make PYTHON=python3.11 ...")'
	$(PYTHON) -m venv $(VENV) || { rm -f $@; exit 1; }

$(VENV)/.installed: pyproject.toml constraints.txt | $(VENV)/pyvenv.cfg
	@echo 'Installing feedloom; the first time takes a minute or so.'
	$(INSTALL) --editable .
	@touch $@

$(VENV)/.installed-all: pyproject.toml constraints.txt | $(VENV)/pyvenv.cfg
	@echo 'Installing feedloom and its development tools; the first time takes a minute or so.'
	$(INSTALL) --editable '.[$(EXTRAS)]'
	@touch $@ $(VENV)/.installed
