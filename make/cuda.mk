# The GPU kernels. `make build CUDA=1` puts them in the op library.

ifdef CUDA
BUILD_FLAGS += --config=cuda
package: $(STAMPS)/cuda
endif

# These tests of the CPU's kernels assume nothing about copies, so they hold for the GPU's too.
OF_ANY_KERNEL := //tests/staging:classes_test //tests/staging:differential_test

.PHONY: test-cuda

test-peers: test-cuda

test-cuda: setup $(STAMPS)/cuda
	$(BAZEL) test --config=cuda //cc/cuda:tests //cc/cuda:bench //tests/gpu:library_test //tests/gpu:transfers_test
	$(BAZEL) test --config=late_device //tests/gpu:faults_test //tests/gpu:transfers_test $(OF_ANY_KERNEL)
