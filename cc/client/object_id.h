#ifndef TFPLASMA_CC_CLIENT_OBJECT_ID_H_
#define TFPLASMA_CC_CLIENT_OBJECT_ID_H_

#include <array>
#include <cstring>
#include <string>
#include <string_view>

#include "cc/client/status.h"

namespace tfplasma {

// Names an object. Any twenty bytes will do.
struct ObjectId {
  static constexpr size_t kSize = 20;

  // Returns the id whose bytes are `text`. Fails with kInvalidArgument unless there are twenty.
  static Result<ObjectId> FromBytes(std::string_view text) {
    if (text.size() != kSize) {
      return Status(Code::kInvalidArgument,
                    "an object id must have 20 bytes, not " + std::to_string(text.size()));
    }
    ObjectId id;
    std::memcpy(id.bytes.data(), text.data(), kSize);
    return id;
  }

  // Returns the id as forty lower-case hexadecimal digits.
  std::string Hex() const {
    constexpr std::string_view kDigits = "0123456789abcdef";
    std::string hex;
    for (const unsigned char byte : bytes) hex += {kDigits[byte >> 4], kDigits[byte & 15]};
    return hex;
  }

  bool operator==(const ObjectId& other) const { return bytes == other.bytes; }

  std::array<char, kSize> bytes{};
};

}  // namespace tfplasma

#endif  // TFPLASMA_CC_CLIENT_OBJECT_ID_H_
