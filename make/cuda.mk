# Builds and tests the GPU kernels. `make build CUDA=1` puts them in the op library.

ifdef CUDA
BUILD_FLAGS += --config=cuda
package: $(STAMPS)/cuda
endif

ON_THE_MOCK := $(addprefix //tests/gpu:,faults_test placement_test training_input_test transfers_test)

.PHONY: test-cuda

test-peers: test-cuda

# The first line uses the machine's GPUs, if it has any. The others use the mock driver's.
test-cuda: package $(STAMPS)/cuda
	$(BAZEL) test --config=cuda //cc/cuda:tests //cc/cuda:bench //tests/gpu:library_test //tests/gpu:transfers_test
	$(BAZEL) test --config=mock_gpus $(ON_THE_MOCK)
	$(BAZEL) test --config=mock_gpus --test_env=MOCK_CUDA_GPUS=1 //tests/gpu:placement_test
	$(GO_ENV) && LD_LIBRARY_PATH=$(CURDIR)/bazel-bin/cc/cuda/mock TF_FORCE_GPU_ALLOW_GROWTH=true \
		TFPLASMA_OP_LIBRARY=$(CURDIR)/bazel-bin/python/tfplasma/_ops/libtfplasma_ops.so \
		go test -tags mockgpus -count 1 ./go/internal/testing/gpus
