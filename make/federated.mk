# Tests and benchmarks the federated executors and their worker. The go command builds them, and shares its cache
# with the linter. Bazel would compile gRPC a second time, so the targets that need it are tagged manual.
# The tests of go/internal/federated need no cgo, and run with those of every other Go package.

# TensorFlow Federated's own worker listens on every interface, so it runs in a network that has only loopback.
TFF_PYTHON := $(OFFLINE) .tools/federated/bin/python

.PHONY: test-worker test-worker-race test-federated bench-federated

test: test-worker
test-peers: test-federated
test-release: test-worker-race
bench: $(if $(filter command line environment,$(origin BENCHES)),,bench-federated)

test-worker: build
	$(GO_ENV) && go test -count 1 ./go/federated ./go/internal/testing/workertest

# Here Bazel runs the Go tests again, under the race detector.
test-worker-race: build
	$(BAZEL) test //go/federated:federated_test

test-federated: build $(STAMPS)/federated
	$(TFF_PYTHON) $(PYTEST) -o addopts=-ra -o 'pythonpath=examples/federated tests/support' tests/federated

bench-federated: build $(STAMPS)/federated
	PYTHONPATH=examples/federated:tests/federated:tests/support $(TFF_PYTHON) tests/bench/federated.py
