#ifndef TFPLASMA_OPS_SHARED_OBJECT_H_
#define TFPLASMA_OPS_SHARED_OBJECT_H_

#include <memory>
#include <string_view>

#include "cc/client/buffer.h"
#include "tensorflow/core/framework/tensor.h"

namespace tfplasma {

// Makes tensors that lie in one of the store's objects, and that no kernel will overwrite. The
// store does not reuse that memory until the last of them, or of their slices, has died.
//
// TensorFlow lets a kernel overwrite its input if the input's buffer owns its memory, and both that
// buffer and its root (the buffer that it was cut from) have exactly one reference. Our buffers say
// that they own nothing, but TensorFlow's slices of them say that they do. So the root is a
// separate buffer, on which we keep a reference of our own. The price is that nothing tells us when
// the last slice dies. A root that slices still use is therefore "parked" in a list. A "sweep"
// frees it once they are gone, and runs every few milliseconds and before each call to the store.
//
// A few kernels write to their input regardless. GuardForReading keeps that from the object.
class SharedObject {
 public:
  explicit SharedObject(std::shared_ptr<const Buffer> buffer);

  // Returns a tensor over `bytes`, which must lie in the object's data. TensorFlow requires
  // them to start at a multiple of 64.
  tensorflow::Tensor View(tensorflow::DataType dtype, const tensorflow::TensorShape& shape,
                          std::string_view bytes) const;

 private:
  const char* object_data_;  // The root may show the same bytes at another address.
  // Our one reference on the root. The views share it, and the last of them frees or parks the
  // root.
  std::shared_ptr<tensorflow::TensorBuffer> root_;
};

}  // namespace tfplasma

#endif  // TFPLASMA_OPS_SHARED_OBJECT_H_
