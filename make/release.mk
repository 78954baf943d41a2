# Builds the wheel, and records a release for the tests of compatibility.

.PHONY: wheel record-release

WHEEL_WORK := $(CURDIR)/.tools/wheel/work

# Bazel builds the op library. The rest of the wheel is built from the source distribution, which
# shows that no file is missing from it.
wheel: setup $(STAMPS)/wheel
	rm -rf dist $(WHEEL_WORK)
	$(BAZEL) build //ops:library
	@install -D -t $(WHEEL_WORK)/ops bazel-bin/python/tfplasma/_ops/*
	TFPLASMA_WHEEL_PYTHONS=$(CURDIR)/.tools/pythons TFPLASMA_WHEEL_OPS=$(WHEEL_WORK)/ops \
		.tools/wheel/bin/python -m build --outdir $(WHEEL_WORK)
	PATH="$(CURDIR)/.tools/wheel/bin:$$PATH" auditwheel repair --wheel-dir dist \
		--exclude libtensorflow_framework.so.2 $(WHEEL_WORK)/*.whl
	@mv $(WHEEL_WORK)/*.tar.gz dist && ls dist/*

# NAME is the release's version. TREE is a built checkout of it, and by default this one.
record-release: $(if $(TREE),setup,build) $(STAMPS)/compat
	$(if $(NAME),,$(error give the release's version, as in: make record-release NAME=0.2.0))
	export PYTHONPATH="$(abspath $(or $(TREE),.))/python" && $(GO_ENV) && \
		.venv/bin/python tests/compat/record.py $(NAME)
