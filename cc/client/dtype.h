#ifndef TFPLASMA_CC_CLIENT_DTYPE_H_
#define TFPLASMA_CC_CLIENT_DTYPE_H_

#include <cstdint>
#include <string>
#include <string_view>

namespace tfplasma {

// A type of element. The numbers are TensorFlow's. Its floats and integers of eight bits or fewer
// have no name here, but are in kDTypes.
enum class DType : uint32_t {
  kFloat32 = 1,
  kFloat64 = 2,
  kInt32 = 3,
  kUint8 = 4,
  kInt16 = 5,
  kInt8 = 6,
  kString = 7,
  kComplex64 = 8,
  kInt64 = 9,
  kBool = 10,
  kBFloat16 = 14,
  kUint16 = 17,
  kComplex128 = 18,
  kFloat16 = 19,
  kUint32 = 22,
  kUint64 = 23,
};

// How an object's tensors belong together. Python's `get` returns a lone one with its shape, and a
// list as one flat vector, for which tensors of one dtype lie end to end. An element is a queue's.
enum class Grouping : uint8_t { kLone, kList, kElement };

struct DTypeInfo {
  DType dtype;
  std::string_view name;  // TensorFlow's, and but for strings NumPy's too.
  int64_t item_size;      // For strings, of an entry in the table of ends.
};

inline constexpr DTypeInfo kDTypes[] = {
    {DType::kFloat32, "float32", 4},
    {DType::kFloat64, "float64", 8},
    {DType::kInt32, "int32", 4},
    {DType::kUint8, "uint8", 1},
    {DType::kInt16, "int16", 2},
    {DType::kInt8, "int8", 1},
    {DType::kString, "string", 8},
    {DType::kComplex64, "complex64", 8},
    {DType::kInt64, "int64", 8},
    {DType::kBool, "bool", 1},
    {DType::kBFloat16, "bfloat16", 2},
    {DType::kUint16, "uint16", 2},
    {DType::kComplex128, "complex128", 16},
    {DType::kFloat16, "float16", 2},
    {DType::kUint32, "uint32", 4},
    {DType::kUint64, "uint64", 8},
    {DType{24}, "float8_e5m2", 1},
    {DType{25}, "float8_e4m3fn", 1},
    {DType{26}, "float8_e4m3fnuz", 1},
    {DType{27}, "float8_e4m3b11fnuz", 1},
    {DType{28}, "float8_e5m2fnuz", 1},
    {DType{29}, "int4", 1},
    {DType{30}, "uint4", 1},
    {DType{31}, "int2", 1},
    {DType{32}, "uint2", 1},
    {DType{33}, "float4_e2m1fn", 1},
};

// Returns null for a type that cannot be stored.
constexpr const DTypeInfo* FindDType(DType dtype) {
  for (const DTypeInfo& info : kDTypes) {
    if (info.dtype == dtype) return &info;
  }
  return nullptr;
}

inline std::string DTypeName(DType dtype) {
  const DTypeInfo* info = FindDType(dtype);
  return info != nullptr ? std::string(info->name)
                         : "dtype " + std::to_string(static_cast<uint32_t>(dtype));
}

}  // namespace tfplasma

#endif  // TFPLASMA_CC_CLIENT_DTYPE_H_
