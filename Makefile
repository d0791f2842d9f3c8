PYTHON ?= python3
BIN = .venv/bin
# The public corpora that the benchmarks read; docs/benchmarks.md lists them.
CORPORA ?= corpora

.PHONY: demo test lint bench quality peers

demo: .venv/has-rnncli
	$(BIN)/rnncli train samples/corpus.txt -o .venv/demo.npz --force
	$(BIN)/rnncli sample -m .venv/demo.npz --seed "韓" --length 120

test: .venv/has-test
	$(BIN)/python -m pytest -n auto --maxprocesses 4

lint: .venv/has-lint .venv/has-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: peers
	$(BIN)/python benchmarks/speed.py $(CORPORA)
	$(BIN)/python benchmarks/scale.py $(CORPORA)

quality: peers
	$(BIN)/python benchmarks/quality.py $(CORPORA)

peers: .venv/has-test .venv/has-peers

.venv/has-rnncli: setup.cfg
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -e .
	touch $@

.venv/has-%: .venv/has-rnncli
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -e ".[$*]"
	touch $@
