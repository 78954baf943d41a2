# The federated executors and their worker. Plain go builds and tests them, in the configuration that
# the linter also needs. Bazel would compile gRPC once more, so their targets are tagged manual.

# TFF's own worker listens on every interface, so it gets a network that has loopback alone.
TFF_PYTHON := $(OFFLINE) .tools/federated/bin/python

.PHONY: test-worker test-federated bench-federated

test: test-worker
test-peers: test-federated
bench: $(if $(filter command line environment,$(origin BENCHES)),,bench-federated)

test-worker: build
	$(GO_ENV) && go test -count 1 ./go/federated ./go/internal/testing/workertest

# Bazel adds the race detector.
test-federated: build $(STAMPS)/federated
	$(BAZEL) test //go/federated:federated_test
	$(TFF_PYTHON) $(PYTEST) -o addopts=-ra -o 'pythonpath=examples/federated tests/support' tests/federated

bench-federated: build $(STAMPS)/federated
	PYTHONPATH=examples/federated:tests/federated:tests/support $(TFF_PYTHON) tests/bench/federated.py
