# The tests. Each of the three targets runs some suites. `make test ONLY="docs compat"` runs just those.

.PHONY: test test-peers test-release test-gpu

suites = $(addprefix suite/,$(or $(ONLY),$(1)))

test: $(if $(ONLY),,lint) $(call suites,quick)
test-peers: $(call suites,bazel docs compat cuda federated go neighbours streams plasma sanitizers)
# CI has an hour, so it leaves out this target, which mostly runs the same tests in other set-ups.
test-release: $(call suites,race numpy1 oldest-keras install machines)

# This needs one of NVIDIA's GPUs.
test-gpu: has-gpu package $(STAMPS)/cuda $(STAMPS)/gpu
	scripts/test-cuda
	$(BAZEL) test --config=gpus //tests/gpu:transfers_test
	$(GPU_PYTHON) $(PYTEST) tests/uploads/torch_test.py tests/uploads/jax_test.py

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

MOCK_DRIVER := LD_LIBRARY_PATH=$(CURDIR)/bazel-bin/cc/cuda/mock

# All of this runs on the mock driver.
suite/cuda: package $(STAMPS)/cuda $(STAMPS)/gpu
	scripts/pack-kernel check
	$(BAZEL) test //cc/cuda:tests //cc/cuda:bench //tests/gpu:library_test
	$(BAZEL) test --config=mock_gpus $(addprefix //tests/gpu:,faults_test placement_test training_input_test transfers_test)
	$(BAZEL) test --config=mock_gpus --test_env=MOCK_CUDA_GPUS=1 //tests/gpu:placement_test
	$(GO_ENV) && $(MOCK_DRIVER) TF_FORCE_GPU_ALLOW_GROWTH=true go test -tags mockgpus -count 1 ./go/internal/testing/gpus
	$(MOCK_DRIVER) $(OFFLINE) $(GPU_PYTHON) $(PYTEST) tests/uploads

suite/federated: build $(STAMPS)/federated
	$(TFF_PYTHON) $(PYTEST) -o addopts=-ra -o 'pythonpath=examples/federated tests/support' tests/federated

suite/go: package
	$(GO_ENV) && .venv/bin/python $(PYTEST) tests/go

suite/neighbours: build $(STAMPS)/neighbours
	$(OFFLINE) .venv/bin/python $(PYTEST) tests/neighbours
	$(OFFLINE) .tools/neighbours/bin/python $(PYTEST) tests/libraries

suite/streams: package $(STAMPS)/notebook $(STAMPS)/keras
	$(OFFLINE) .venv/bin/python $(PYTEST) tests/streams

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

suite/oldest-keras: package $(STAMPS)/notebook $(STAMPS)/keras
	PYTHONPATH=$(CURDIR)/.tools/keras $(OFFLINE) .venv/bin/python $(PYTEST) \
		$(addprefix tests/streams/,keras_test.py loader_test.py resume_test.py)

suite/install: build wheel $(STAMPS)/newest-python
	.venv/bin/python $(PYTEST) $(SLOW) tests/install

# This is the quick part of the suite above.
suite/wheel: build wheel
	.venv/bin/python $(PYTEST) $(SLOW) tests/install -m 'not exhaustive'

suite/machines: build
	$(OFFLINE) .venv/bin/python $(PYTEST) tests/distributed
