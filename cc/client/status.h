#ifndef TFPLASMA_CC_CLIENT_STATUS_H_
#define TFPLASMA_CC_CLIENT_STATUS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

namespace tfplasma {

// The numbers are TensorFlow's and gRPC's.
enum class Code : uint32_t {
  kOk = 0,
  kCancelled = 1,
  kInvalidArgument = 3,
  kDeadlineExceeded = 4,
  kNotFound = 5,
  kAlreadyExists = 6,
  kResourceExhausted = 8,
  kFailedPrecondition = 9,
  kAborted = 10,
  kOutOfRange = 11,
  kUnimplemented = 12,
  kInternal = 13,
  kUnavailable = 14,
};

class [[nodiscard]] Status {
 public:
  Status() = default;
  Status(Code code, std::string message) : code_(code), message_(std::move(message)) {}

  bool ok() const { return code_ == Code::kOk; }
  Code code() const { return code_; }
  const std::string& message() const { return message_; }

 private:
  Code code_ = Code::kOk;
  std::string message_;
};

// A value, or the reason why there is none.
template <typename T>
class [[nodiscard]] Result {
 public:
  Result(T value) : value_(std::move(value)) {}
  Result(Status error) : status_(std::move(error)) {}

  bool ok() const { return value_.has_value(); }
  const Status& status() const { return status_; }
  T& operator*() { return *value_; }
  T* operator->() { return &*value_; }

 private:
  Status status_;
  std::optional<T> value_;
};

}  // namespace tfplasma

#define TFPLASMA_RETURN_IF_ERROR(expression)                                      \
  do {                                                                            \
    if (::tfplasma::Status failure = (expression); !failure.ok()) return failure; \
  } while (false)

#endif  // TFPLASMA_CC_CLIENT_STATUS_H_
