# Every target sets up what it needs, in .venv.
PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
INSTALLED := .venv/.installed
EMULATORS := .venv/emulators/.installed
VALIDATOR := .venv/validator/.installed
AS_ROOT = $(if $(filter 0,$(shell id -u)),,sudo)
# A test process for each core. BLAS's own threads would only spin against the other processes. Files with few
# tests are the slowest, so they must not be moved to the end.
PYTEST := OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --dist loadfile --no-loadscope-reorder
# Without bytecode, each of the tests' many child processes would compile tondo again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test test-system browser lint format

install: $(INSTALLED)

# pip would spend half of its time compiling modules that are never imported.
$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-compile --only-binary :all: --constraint constraints.txt --editable ".[dev]"
	touch $@

demo: $(INSTALLED)
	$(BIN)/tondo demo -o demo

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --num-workers auto
	$(BIN)/lint-imports

test: lint
	$(PYTEST)

test-system: $(INSTALLED) $(EMULATORS) $(VALIDATOR) browser
	$(PYTEST) -m system
	unshare --map-root-user --net --mount env $(PYTEST) -m isolated

# For the app's tests. Playwright's own download of a browser is not needed.
browser:
	command -v chromium || command -v chromium-browser || command -v google-chrome || \
		$(AS_ROOT) sh -c 'apt-get update -qq && apt-get install -y -qq --no-install-recommends chromium fonts-liberation'

# Aravis's fake GigE camera, and the GenTL simulator, which later releases of genicam lack.
$(EMULATORS): $(INSTALLED)
	command -v arv-fake-gv-camera-0.8 && command -v ip || \
		$(AS_ROOT) sh -c 'apt-get update -qq && apt-get install -y -qq --no-install-recommends aravis-tools iproute2'
	$(BIN)/python -m pip install --quiet --no-deps --only-binary :all: --python-version 3.11 --upgrade \
		--target $(@D) genicam==1.4.0
	touch $@

# Khronos's glTF validator.
$(VALIDATOR): $(INSTALLED)
	command -v npm || $(AS_ROOT) sh -c 'apt-get update -qq && apt-get install -y -qq --no-install-recommends npm'
	npm install --silent --ignore-scripts --prefix $(@D) gltf-validator@2.0.0-dev.3.10
	touch $@

format: $(INSTALLED)
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
