#ifndef TFPLASMA_OPS_SHARED_OBJECT_H_
#define TFPLASMA_OPS_SHARED_OBJECT_H_

#include <memory>
#include <string_view>

#include "cc/client/buffer.h"
#include "tensorflow/core/framework/tensor.h"

namespace tfplasma {

// Makes tensors over an object's memory that no kernel will overwrite, and holds the object until
// the last of them, or of their slices, has died.
//
// A kernel writes into its input if that buffer owns its memory, and it and its root buffer each
// have one reference. Our buffers say that they own nothing, but TensorFlow's slices of them say
// that they do. So the root is a separate buffer on which we keep a reference of our own. The price
// is that a slice dies unnoticed: a root that slices still use is parked, and swept later.
class SharedObject {
 public:
  explicit SharedObject(std::shared_ptr<const Buffer> buffer);

  // `bytes` must lie in the object's data, at a 64-byte boundary.
  tensorflow::Tensor View(tensorflow::DataType dtype, const tensorflow::TensorShape& shape,
                          std::string_view bytes) const;

 private:
  std::shared_ptr<tensorflow::TensorBuffer> root_;  // All copies together are our one reference.
};

}  // namespace tfplasma

#endif  // TFPLASMA_OPS_SHARED_OBJECT_H_
