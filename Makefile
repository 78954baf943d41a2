# Each target first installs what it needs, into .venv and .tools.

PYTHON ?= python3
export PYTHON

BAZEL := .tools/bin/bazel
STAMPS := .tools/stamps
OFFLINE := .venv/bin/python tests/support/loopback_only.py
# TensorFlow Federated's own worker listens on every interface, so it too needs a network that has only loopback.
TFF_PYTHON := $(OFFLINE) .tools/federated/bin/python
GPU_PYTHON := .tools/gpu/bin/python
GO_ENV := eval "$$(.venv/bin/python -m tfplasma go-env)"
FAULTS := go test ./go/internal/testing/faults -tags faults -count 1
BENCHES ?= handoffs objects copies ops staging sessions scale loaders workloads serving sharing spilling
KILLS ?= 10000
FUZZ_TIME ?= 30s
CC_SOURCES = $(shell find cc go ops python tests examples -name '*.c' -o -name '*.cc' -o -name '*.cu' -o -name '*.h')
BAZEL_FILES := WORKSPACE BUILD.bazel build_defs cc examples go ops python tests third_party
# These rules are built into Bazel 7.
BUILDIFIER_WARNINGS := -native-py,-native-cc-binary,-native-cc-library,-native-cc-test,-native-cc-common,-native-cc-info
BUILT := _native.so _ops/libtfplasma_ops.so _ops/tensorflow_version

.PHONY: build package setup check demo soak lint format bench bench-federated bench-gpu has-gpu fuzz clean distclean
.NOTPARALLEL:

build: package
	$(GO_ENV) && go build -o bin/ ./go/cmd/tfplasma-worker ./go/cmd/tfplasma-serve

# All of `build` but the commands that link TensorFlow. Plain go builds the store, because Bazel would first spend
# two minutes on a standard library of its own. It does so during the set-up, which leaves a core idle.
package: check
	CGO_ENABLED=0 go build -o python/tfplasma/_bin/ ./go/cmd/tfplasma & \
	$(MAKE) --no-print-directory setup && \
	$(BAZEL) build $(addprefix //python/tfplasma:,$(BUILT)); built=$$?; wait $$! && exit $$built
	@for file in $(BUILT); do install -D bazel-bin/python/tfplasma/$$file python/tfplasma/$$file || exit; done
	@install -D python/tfplasma/_bin/tfplasma bin/tfplasma
	@for name in plasma_store plasma-store-server; do ln -sf tfplasma bin/$$name; done

setup: check $(STAMPS)/venv $(STAMPS)/bazel $(STAMPS)/googletest

check:
	@scripts/setup check

# PHOTOS names a folder of your own photographs.
demo: package
	CGO_ENABLED=0 go run ./examples/photos $(if $(PHOTOS),-photos "$(PHOTOS)")
	CGO_ENABLED=0 go run ./examples/digits
	TF_CPP_MIN_LOG_LEVEL=3 .venv/bin/python examples/loader/train.py "$(PHOTOS)"

soak: build
	$(FAULTS) -timeout 3h -run AtRandom -v -args -kills $(KILLS)
	CGO_ENABLED=0 go test ./go/store -timeout 1h -run HeapStaysFlat -args -repeats 1000000
	.venv/bin/python tests/soak/loader.py $$(($(KILLS) / 10))

lint: build $(STAMPS)/linters
	$(GO_ENV) && .tools/bin/golangci-lint run
	.tools/bin/buildifier -mode=check -lint=warn -warnings=$(BUILDIFIER_WARNINGS) -r $(BAZEL_FILES)
	@.venv/bin/clang-format --dry-run --Werror $(CC_SOURCES)
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy

format: setup $(STAMPS)/linters
	.tools/bin/golangci-lint fmt
	.tools/bin/buildifier -r $(BAZEL_FILES)
	@.venv/bin/clang-format -i $(CC_SOURCES)
	.venv/bin/ruff check --select I --fix --quiet
	.venv/bin/ruff format

# BENCHES picks some of them.
bench: build $(STAMPS)/plasma11 $(STAMPS)/bench $(STAMPS)/neighbours
	$(BAZEL) build //tests/bench:cc_worker //tests/bench/goworker
	$(GO_ENV) && go build -o .tools/bin/ ./go/internal/testing/grpcserver
	export PYTHONPATH=tests/support && $(GO_ENV) && for name in $(BENCHES); do \
		$(OFFLINE) $$([ $$name = handoffs ] && echo .tools/bench || echo .venv)/bin/python tests/bench/$$name.py || exit; \
	done
	.tools/bench/bin/python tests/bench/summary.py

bench: $(if $(filter command line environment,$(origin BENCHES)),,bench-federated)
bench-federated: build $(STAMPS)/federated
	PYTHONPATH=examples/federated:tests/federated:tests/support $(TFF_PYTHON) tests/bench/federated.py

bench-gpu: has-gpu package $(STAMPS)/cuda $(STAMPS)/gpu
	scripts/test-cuda bench
	$(GPU_PYTHON) tests/bench/gpu_input.py

has-gpu:
	@test -e /dev/nvidiactl || { echo "tfplasma: this needs one of NVIDIA's GPUs, and its driver" >&2; exit 1; }

fuzz: setup
	scripts/fuzz $(FUZZ_TIME)

clean:
	-$(BAZEL) clean --expunge
	rm -rf bin $(addprefix python/tfplasma/,_bin _native.so _ops)

distclean: clean
	rm -rf .tools .venv

include $(wildcard make/*.mk)

.SECONDEXPANSION:
$(STAMPS)/%: scripts/setup $$(wildcard scripts/peers/$$*.sh requirements/$$*.txt)
	@scripts/setup $*
	@mkdir -p $(STAMPS) && touch $@

$(STAMPS)/venv: requirements/build.txt
$(STAMPS)/bazel: .bazelversion
$(STAMPS)/linters: requirements/lint.txt $(STAMPS)/venv
$(STAMPS)/notebook $(STAMPS)/keras: $(STAMPS)/venv
