PYTHON ?= python3
BIN := .venv/bin
LOWEST := build/lowest
NEUROGYM := neurogym==2.3.1
WITH_MINIO := PATH="$$PATH:$(CURDIR)/build/minio/bin"
SOURCE := analyses cli engine registry specs storage

# The experiments that can be confirmed. STUDIES may name a few studies or experiments in their place.
STUDIES ?= $(patsubst specs/studies/%.yaml,%,$(shell grep -l '^confirm:' specs/studies/*/[a-z]*.yaml))

.PHONY: native demo test test-system test-laws test-lowest test-slurm cuda pins lint format docs bench reproduce confirm scoreboard

# pip builds the library too. This does so again if its sources have changed.
native:
	$(PYTHON) registry/native/compiling.py

demo: .venv/.installed
	$(BIN)/modelsys run no-free-lunch/readouts --scale quick

test: .venv/.installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -m 'not system' -n 2 --dist worksteal $(ARGS)

test-system: .venv/.installed-dev
	$(WITH_MINIO) $(BIN)/pytest -m system $(ARGS)

# The store's state machine from fresh seeds, with HUNT examples on each back end, and the intervals' full simulation.
HUNT ?= 100
test-laws: .venv/.installed-dev
	$(WITH_MINIO) MODELSYS_HUNT=$(HUNT) $(BIN)/pytest -rP tests/laws tests/spine/test_intervals.py tests/spine/test_confirm.py $(ARGS)

test-lowest: $(LOWEST)/.installed
	$(LOWEST)/bin/pytest $(ARGS)

# As root, with Debian's slurm-wlm installed.
test-slurm: .venv/.installed-dev
	tests/slurm/cluster.sh $(BIN)/pytest tests/slurm $(ARGS)

# With any Python that has torch, pytest, hypothesis and modelsys's other requirements. Ray is not needed.
cuda: export PYTHONPATH := $(CURDIR)/build/types:$(PYTHONPATH)
cuda:
	mkdir -p build/types && ln -sfn ../.. build/types/modelsys
	$(PYTHON) -c 'import torch; torch.cuda.init()'
	$(PYTHON) -m pytest -m cuda tests/registry/test_devices.py tests/registry/test_training.py tests/test_shrunk_studies.py
	$(PYTHON) benchmarks/devices.py

pins: .venv/.installed-dev
	$(BIN)/pytest tests/test_pins.py --write-pins $(ARGS)

# mypy wants the package's folder to bear its name, hence the link.
lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p build/types && ln -sfn ../.. build/types/modelsys
	cd build/types && ../../$(BIN)/mypy --config-file ../../pyproject.toml \
		-m modelsys -m modelsys.errors -m modelsys.parts $(SOURCE:%=-p modelsys.%)
	PYTHONPATH=build/types $(BIN)/lint-imports

format: .venv/.installed-dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

docs: .venv/.installed
	$(BIN)/modelsys describe --pages docs

bench: .venv/.installed-bench
	$(WITH_MINIO) $(BIN)/python benchmarks/run.py $(ARGS)

# Each takes hours on two cores, and goes on after an interruption. This one runs the specs on their own seeds.
reproduce: .venv/.installed-dev
	for study in $(STUDIES); do $(BIN)/modelsys run $$study || exit; done
	$(BIN)/python benchmarks/pictures.py
	$(BIN)/modelsys report --scale laptop

# This one opens or goes on with each attempt that the ledgers lack. A claim that fails is a result, and no error.
confirm: .venv/.installed-dev
	for study in $(STUDIES); do $(BIN)/modelsys confirm $$study || [ $$? = 1 ] || exit; done
	$(MAKE) scoreboard

scoreboard: .venv/.installed-dev
	$(BIN)/python benchmarks/scoreboard.py

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.installed: constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet -c constraints.txt -e .
	touch $@

.venv/.installed-dev: constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet -c constraints.txt -e ".[dev,cluster,hf]"
	$(BIN)/pip install --quiet --no-deps $(NEUROGYM)
	touch $@

.venv/.installed-bench: constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet -c constraints.txt -e ".[bench]"
	$(BIN)/pip install --quiet --no-deps $(NEUROGYM)
	touch $@

# Every `>=` of pyproject.toml as `==`. Only torch stays as in constraints.txt: another build is gigabytes.
$(LOWEST)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(LOWEST)
	grep -oE '"[A-Za-z0-9-]+>=[0-9.]+"' pyproject.toml | tr -d '"' | grep -vE '^(torch|setuptools)>' \
		| sed 's/>=/==/' > $(LOWEST)/constraints.txt
	grep -E '^(torch|ray)==' constraints.txt >> $(LOWEST)/constraints.txt
	$(LOWEST)/bin/pip install --quiet --no-compile -c $(LOWEST)/constraints.txt -e ".[dev,cluster,hf]"
	$(LOWEST)/bin/pip install --quiet --no-deps $(NEUROGYM)
	touch $@
