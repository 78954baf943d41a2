# Builds the wheel. Tests the ways to install, use on several machines, and use beside PyTorch and JAX.

.PHONY: wheel test-wheel test-install test-machines test-neighbours

SLOW := -o faulthandler_timeout=3600
WHEEL_WORK := $(CURDIR)/.tools/wheel/work

# Bazel builds the op library, with its GPU kernels. The rest of the wheel is built from the source
# distribution, which shows that no file is missing from it.
wheel: setup $(STAMPS)/cuda $(STAMPS)/wheel
	rm -rf dist $(WHEEL_WORK)
	$(BAZEL) build --config=cuda //ops:library
	@install -D -t $(WHEEL_WORK)/ops bazel-bin/python/tfplasma/_ops/*
	TFPLASMA_WHEEL_PYTHONS=$(CURDIR)/.tools/pythons TFPLASMA_WHEEL_OPS=$(WHEEL_WORK)/ops \
		.tools/wheel/bin/python -m build --outdir $(WHEEL_WORK)
	PATH="$(CURDIR)/.tools/wheel/bin:$$PATH" auditwheel repair --wheel-dir dist \
		--exclude libtensorflow_framework.so.2 $(WHEEL_WORK)/*.whl
	@mv $(WHEEL_WORK)/*.tar.gz dist && ls dist/*

test-peers: test-neighbours
test-release: test-install test-machines

test-wheel: build wheel
	.venv/bin/python $(PYTEST) $(SLOW) tests/install -m 'not exhaustive'

test-install: build wheel $(STAMPS)/newest-python
	.venv/bin/python $(PYTEST) $(SLOW) tests/install

test-machines: build
	$(OFFLINE) .venv/bin/python $(PYTEST) tests/distributed

test-neighbours: build $(STAMPS)/neighbours
	$(OFFLINE) .venv/bin/python $(PYTEST) tests/neighbours
	$(OFFLINE) .tools/neighbours/bin/python $(PYTEST) tests/libraries
