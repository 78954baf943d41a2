#ifndef TFPLASMA_CC_CLIENT_DTYPE_H_
#define TFPLASMA_CC_CLIENT_DTYPE_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "cc/client/enums.h"

namespace tfplasma {

// Says how an object's tensors belong together. Python's `get` returns a kLone tensor with its
// shape, and a kList of one dtype as one flat vector. kElement is for an element of a queue.
enum class Grouping : uint8_t { kLone, kList, kElement };

// Returns the name and item size of `dtype`, or null if the store cannot hold that type.
constexpr const DTypeInfo* FindDType(DType dtype) {
  for (const DTypeInfo& info : kDTypes) {
    if (info.dtype == dtype) return &info;
  }
  return nullptr;
}

// Returns TensorFlow's name for `dtype`, or "dtype N" if it is unknown.
inline std::string DTypeName(DType dtype) {
  const DTypeInfo* info = FindDType(dtype);
  return info != nullptr ? std::string(info->name)
                         : "dtype " + std::to_string(static_cast<uint32_t>(dtype));
}

}  // namespace tfplasma

#endif  // TFPLASMA_CC_CLIENT_DTYPE_H_
