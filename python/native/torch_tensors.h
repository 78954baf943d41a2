// Reads PyTorch's tensors through DLPack's C interface, which is stable and makes no Python object.

#ifndef TFPLASMA_PYTHON_NATIVE_TORCH_TENSORS_H_
#define TFPLASMA_PYTHON_NATIVE_TORCH_TENSORS_H_

#include <optional>

#include "python/native/python_calls.h"

namespace tfplasma::python {

using TensorType = uint32_t;  // It is equal for tensors of one dtype.

struct TorchView {
  nb::object owner;
  TensorType type;
  Shape shape;
  std::string_view bytes;
};

// Returns a tensor's values in C's order, which it copies if they lie in another. It returns
// nothing unless the value is a plain, dense tensor of real numbers on the CPU, and its PyTorch has
// that interface.
std::optional<TorchView> ViewIfTorchTensor(nb::handle value);

}  // namespace tfplasma::python

#endif  // TFPLASMA_PYTHON_NATIVE_TORCH_TENSORS_H_
