# The worker is built by plain go, in the configuration that the linter also needs.
# Bazel would compile gRPC and go/tf once more for it, so its targets are tagged manual.

# TFF's own worker listens on every interface, so it gets a network that has loopback alone.
TFF_PYTHON := unshare --map-root-user --net .tools/federated/bin/python
FEDERATED := ./go/federated ./go/cmd/tfplasma-worker

.PHONY: worker test-worker test-federated bench-federated

build: worker
test: test-worker
test-peers: test-federated
bench: $(if $(filter command line environment,$(origin BENCHES)),,bench-federated)

worker: setup
	$(GO_ENV) && go build -o bin/ ./go/cmd/tfplasma-worker

test-worker: build
	$(GO_ENV) && go test $(FEDERATED)

test-federated: build $(STAMPS)/federated
	$(BAZEL) test //go/federated:federated_test
	$(GO_ENV) && $(TFF_PYTHON) $(PYTEST) -o addopts=-ra -o pythonpath=examples/federated tests/federated

bench-federated: build $(STAMPS)/federated
	PYTHONPATH=examples/federated:tests/federated $(TFF_PYTHON) tests/bench/federated.py
