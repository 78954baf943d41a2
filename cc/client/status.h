#ifndef TFPLASMA_CC_CLIENT_STATUS_H_
#define TFPLASMA_CC_CLIENT_STATUS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "cc/client/enums.h"

namespace tfplasma {

// The outcome of a call: either success, or a code to match on and a message for people.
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

// Holds either a value or the error that explains why there is none. Check ok() before using `*` or
// `->`.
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

// Returns the Status that `expression` gives from the enclosing function, unless it is ok.
#define TFPLASMA_RETURN_IF_ERROR(expression)                                      \
  do {                                                                            \
    if (::tfplasma::Status failure = (expression); !failure.ok()) return failure; \
  } while (false)

#endif  // TFPLASMA_CC_CLIENT_STATUS_H_
