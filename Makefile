PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test test-long test-lowest gpu-check wheels lint docs reference results

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[ge2e,mos,onnx,dev]"
	touch $@

demo: install
	$(BIN)/vpbench run demo

# The tests start hundreds of workers, which would each compile the source if nothing cached it.
test: install
	$(BIN)/python -m compileall -q vpbench anonymizers attackers
	$(BIN)/pytest --numprocesses 2 --dist loadfile

test-long: install
	$(BIN)/pytest -m long

# The tests again, with each dependency at the lowest version that pyproject.toml allows.
# The built-ins' stored outputs are left out, since old libraries round and encode differently.
test-lowest:
	$(PYTHON) -m venv .venv-lowest
	$(PYTHON) scripts/lowest_versions.py > .venv-lowest/lowest.txt
	.venv-lowest/bin/pip install --quiet --constraint .venv-lowest/lowest.txt --editable ".[ge2e,mos,onnx,dev]"
	.venv-lowest/bin/pytest --numprocesses 2 --dist loadfile --ignore tests/test_builtin_revisions.py

# Offline, so it installs nothing. With another environment, pass BIN=its/bin.
gpu-check:
	HF_HUB_OFFLINE=1 $(BIN)/python tests/gpu_check.py gpu-check.json

# What gpu-check needs beyond a usual PyTorch image, for a machine with no network.
# PYTHON must be of that machine's version.
wheels:
	rm -rf wheels
	$(PYTHON) -m pip wheel --quiet --wheel-dir wheels cachetools cffi jiwer pydantic
	$(PYTHON) -m pip wheel --quiet --wheel-dir wheels --no-deps . av hyperpyyaml more-itertools \
		openai-whisper opencc pesq platformdirs pystoi pyworld-prebuilt "ruamel.yaml<0.19" \
		soundfile soxr speechbrain submitit

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Builds the manual into site/, and fails on a broken link or anchor.
docs: install
	$(BIN)/mkdocs build

# Writes docs/reference/python from the docstrings.
reference: install
	$(BIN)/python scripts/make_reference.py

# Rebuilds results/ and the README's picture. It takes hours, and resumes after a stop.
results: install
	$(if $(DATA),,$(error give the folder of the corpora, as in `make results DATA=corpora`))
	$(BIN)/python benchmarks/reference_runs.py "$(DATA)"
	$(BIN)/python scripts/make_picture.py results/libri-mini docs/report.png
