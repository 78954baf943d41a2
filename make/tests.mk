# The tests. Each of the three targets runs some suites. `make test ONLY="docs compat"` runs just those.

.PHONY: test test-peers test-release

suites = $(addprefix suite/,$(or $(ONLY),$(1)))

test: $(if $(ONLY),,lint) $(call suites,quick)
test-peers: $(call suites,bazel docs compat cuda federated go neighbours streams plasma sanitizers)
# CI has an hour, so it leaves out this target, which mostly runs the same tests in other set-ups.
test-release: $(call suites,race numpy1 install machines)

PYTEST := -m pytest -q -p no:cacheprovider
SLOW := -o faulthandler_timeout=3600

suite/quick: build
	$(BAZEL) test //cc/client:client_test //python/... //tests/ops/...
	CGO_ENABLED=0 go test ./...
	CGO_ENABLED=0 go test -tags tfplasma_checked -run FaultsAfterRelease ./go/plasma
	$(GO_ENV) && go test -count 1 ./go/federated ./go/internal/testing/workertest
	$(OFFLINE) .venv/bin/python $(PYTEST) tests/streams/loader_test.py -k whatever_keras_does

# Bazel runs the Go tests that need TensorFlow under the race detector.
suite/bazel: build
	$(BAZEL) test //...

suite/docs: build $(STAMPS)/neighbours
	.venv/bin/python $(PYTEST) tests/docs

suite/compat: build $(STAMPS)/compat
	$(GO_ENV) && .venv/bin/python $(PYTEST) tests/compat

# The first line uses the machine's GPUs, if it has any. The others use the mock driver's.
suite/cuda: package $(STAMPS)/cuda
	$(BAZEL) test --config=cuda //cc/cuda:tests //cc/cuda:bench //tests/gpu:library_test //tests/gpu:transfers_test
	$(BAZEL) test --config=mock_gpus $(addprefix //tests/gpu:,faults_test placement_test training_input_test transfers_test)
	$(BAZEL) test --config=mock_gpus --test_env=MOCK_CUDA_GPUS=1 //tests/gpu:placement_test
	$(GO_ENV) && LD_LIBRARY_PATH=$(CURDIR)/bazel-bin/cc/cuda/mock TF_FORCE_GPU_ALLOW_GROWTH=true \
		TFPLASMA_OP_LIBRARY=$(CURDIR)/bazel-bin/python/tfplasma/_ops/libtfplasma_ops.so \
		go test -tags mockgpus -count 1 ./go/internal/testing/gpus

suite/federated: build $(STAMPS)/federated
	$(TFF_PYTHON) $(PYTEST) -o addopts=-ra -o 'pythonpath=examples/federated tests/support' tests/federated

suite/go: package
	$(GO_ENV) && .venv/bin/python $(PYTEST) tests/go

suite/neighbours: build $(STAMPS)/neighbours
	$(OFFLINE) .venv/bin/python $(PYTEST) tests/neighbours
	$(OFFLINE) .tools/neighbours/bin/python $(PYTEST) tests/libraries

suite/streams: package $(STAMPS)/notebook $(STAMPS)/keras
	$(OFFLINE) .venv/bin/python $(PYTEST) tests/streams
	PYTHONPATH=$(CURDIR)/.tools/keras $(OFFLINE) .venv/bin/python $(PYTEST) \
		$(addprefix tests/streams/,keras_test.py loader_test.py resume_test.py)

suite/plasma: build $(STAMPS)/plasma11
	.venv/bin/python $(PYTEST) tests/peers

suite/sanitizers: build
	$(FAULTS) -race
	$(BAZEL) test //cc/client:client_asan_test //cc/client:client_tsan_test //cc/client:parsers_fuzz_test

suite/race: build
	go test -race $$(CGO_ENABLED=0 go list ./...)
	$(BAZEL) test //go/federated:federated_test

suite/numpy1: build $(STAMPS)/numpy1
	.tools/numpy1/bin/python $(PYTEST) python/tests

suite/install: build wheel $(STAMPS)/newest-python
	.venv/bin/python $(PYTEST) $(SLOW) tests/install

# This is the quick part of the suite above.
suite/wheel: build wheel
	.venv/bin/python $(PYTEST) $(SLOW) tests/install -m 'not exhaustive'

suite/machines: build
	$(OFFLINE) .venv/bin/python $(PYTEST) tests/distributed
