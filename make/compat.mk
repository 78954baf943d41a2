# The tests that today's code still works with what each release sent, stored and offered.

.PHONY: test-compat record-release

test-peers: test-compat

test-compat: build $(STAMPS)/compat
	$(GO_ENV) && .venv/bin/python $(PYTEST) tests/compat

# NAME is the release's version. TREE is a built checkout of it, and by default this one.
record-release: $(if $(TREE),setup,build) $(STAMPS)/compat
	$(if $(NAME),,$(error give the release's version, as in: make record-release NAME=0.2.0))
	export PYTHONPATH="$(abspath $(or $(TREE),.))/python" && $(GO_ENV) && \
		.venv/bin/python tests/compat/record.py $(NAME)
