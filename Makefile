PYTHON ?= python3
# Installed only where $(PYTHON) has no torch of its own.
TORCH ?= torch==2.13.0
EXTRAS ?= test
BIN := .venv/bin

.PHONY: demo test lint setup sanitize-cpu sanitize-gpu test-oldest test-newest test-install test-arm test-windows

demo: setup
	@mkdir -p demo
	$(BIN)/warpcli warp samples/frame_b.png samples/flow_ab.flo --target samples/frame_a.png -o demo/warped.png -y
	@echo "The picture is $(CURDIR)/demo/warped.png; it should look like samples/frame_a.png."

test: setup
	$(BIN)/python -m pytest -q -n auto --maxprocesses 8

lint: .venv/.linters
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

setup: .venv/.ready

# A .pth file lends an installed torch to .venv. Unlike --system-site-packages, it also works when
# $(PYTHON) is itself a virtual environment.
.venv/.ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(PYTHON) -c 'import importlib.util as u, pathlib as p; s = u.find_spec("torch"); print(p.Path(s.origin).parents[1] if s else "")' \
		> "$$($(BIN)/python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')/lent_torch.pth"
	$(BIN)/python -c 'import torch' 2>/dev/null || $(BIN)/python -m pip install -q '$(TORCH)'
	$(BIN)/python -m pip install -q -e '.[$(EXTRAS)]'
	@# An editable install has no bytecode, and without it every start takes a third longer.
	$(BIN)/python -m compileall -q warpcli
	@touch $@

.venv/.linters: .venv/.ready
	$(BIN)/python -m pip install -q -e '.[lint]'
	@touch $@

# The kernels' tests under AddressSanitizer and, where there is a GPU, compute-sanitizer.
SANITIZED := -m pytest -q -k 'agrees_with_the_reference' tests/nn tests/ops tests/enhance tests/flow

sanitize-cpu: setup
	CXX='g++ -fsanitize=address -g' LD_PRELOAD="$$(g++ -print-file-name=libasan.so) $$(g++ -print-file-name=libstdc++.so)" \
		ASAN_OPTIONS=detect_leaks=0:malloc_context_size=0 $(BIN)/python $(SANITIZED) -m 'not gpu' -n auto

sanitize-gpu: setup
	PYTORCH_NO_CUDA_MEMORY_CACHING=1 compute-sanitizer --error-exitcode 1 $(BIN)/python $(SANITIZED) -m gpu

# Other versions, ways of installing and systems, each in an environment of its own. ARGS goes to pytest.
test-oldest: $(BIN)/uv
	PYTHON=$(PYTHON) tests/systems/versions.sh lowest-direct cuda12 $(ARGS)

test-newest: $(BIN)/uv
	PYTHON=$(PYTHON) tests/systems/versions.sh highest cuda $(ARGS)

test-install: $(BIN)/uv
	PYTHON=$(PYTHON) tests/systems/install.sh

test-arm test-windows: test-%: $(BIN)/uv
	tests/systems/$*.sh $(ARGS)

$(BIN)/uv: | .venv/.ready
	$(BIN)/python -m pip install -q uv
