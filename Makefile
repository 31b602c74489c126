PYTHON ?= python3
BIN := .venv/bin
EXTRAS ?= test

.PHONY: setup demo test lint gpu-check gpu-install-check wheel-check endurance faults soak figures highway train train-open lock

setup: .venv/installed-$(EXTRAS)

# The name ends with the extras, or with `base` for none.
.venv/installed-%: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.$(filter-out [base],[$*])'
	touch $@

demo: .venv/installed-base
	$(BIN)/crackline demo $(DEMO_OPTIONS)

# Many tests wait on a vehicle that drives in real time, so they run side by side.
# The kernels are compiled first, or each process would compile them for itself.
# Hundreds of processes start, so they keep bytecode even where a container turns that off.
test: export PYTHONDONTWRITEBYTECODE :=
test: setup
	PYTHONPATH=tests $(BIN)/python -m support.forking_warm_up
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder $(PYTEST_OPTIONS)

lint:
	$(MAKE) setup EXTRAS=test,train,ci
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel-check:
	PYTHON=$(PYTHON) .ci/wheel_check.sh

gpu-install-check:
	$(MAKE) setup EXTRAS=test,train,ci
	UV=$(BIN)/uv .ci/gpu_install_check.sh

# Installs nothing, so that it runs offline with the libraries that $(PYTHON) already has.
# The self-check and the benchmark run even if a test fails.
GPU_TESTS := $(patsubst %,tests/gpu/test_%.py,kernels tile_kernels networks launch_replay detection)
gpu-check: export PYTHONPATH := daemon:cuda_kernels$(if $(PYTHONPATH),:$(PYTHONPATH))
gpu-check:
	$(PYTHON) -m pytest -m gpu --require-gpu $(GPU_TESTS); tests=$$?; \
	    $(PYTHON) -m crackline.benchmark && exit $$tests

endurance: setup
	$(BIN)/python benchmarks/endurance.py $(DRIVE)

faults: setup
	$(BIN)/python benchmarks/faults.py

soak: setup
	$(BIN)/python benchmarks/soak.py $(SOAK_OPTIONS)

# DATA holds the validation sets crackls315 and nha12d, and DRIVE is the standard drive.
figures: setup
	$(BIN)/python benchmarks/figures.py $(DATA) $(DRIVE) $(FIGURES_OPTIONS)

# EARLIER is another release's command. DATA holds val/crackls315, val/dsps22 and */vans.
highway: setup
	$(BIN)/python benchmarks/highway.py $(EARLIER) $(DATA) $(DRIVE) $(HIGHWAY_OPTIONS)

# The recipe of the shipped weights. DATA holds `train` and `look`, as docs/method.md describes.
MODELS ?= build/models
train:
	$(if $(DATA),,$(error give the training sets' folder, as in: make train DATA=data))
	$(MAKE) setup EXTRAS=train
	$(BIN)/python -m crackline_calibration.training.default_model $(DATA) $(MODELS)
	$(BIN)/python -m crackline_calibration.training.lane $(DATA) $(MODELS)

# The recipe of the open model, which is given no other images and no weights.
train-open:
	$(if $(CRACKSC),,$(error give that set's folder, as in: make train-open CRACKSC=data/cracksc))
	$(MAKE) setup EXTRAS=train
	$(BIN)/python -m crackline_calibration.training.open_model $(CRACKSC) $(MODELS)-open

lock:
	echo 'torch==2.13.0' | uv pip compile pyproject.toml --constraint - --universal --quiet \
	    --python-version 3.10 --all-extras \
	    --no-header --no-annotate --output-file constraints.txt
