#include "cc/client/buffer.h"

#include "cc/client/connection.h"

namespace tfplasma {

using internal::Frame;
using internal::Kind;

Buffer::Buffer(std::shared_ptr<internal::Connection> connection, const ObjectId& id,
               const internal::Ref& ref, bool draft)
    : connection_(std::move(connection)), id_(id), ref_(ref) {
  connection_->AddView(ref_.handle, draft);
}

Buffer& Buffer::operator=(Buffer other) noexcept {
  std::swap(connection_, other.connection_);
  std::swap(id_, other.id_);
  std::swap(ref_, other.ref_);
  return *this;
}

Buffer::~Buffer() {
  if (connection_ != nullptr) connection_->DropView(ref_.handle);
}

std::string_view Buffer::data() const {
  return {connection_->memory().readable() + ref_.offset, ref_.data_size};
}

std::string_view Buffer::metadata() const {
  return {data().data() + ref_.data_size, ref_.metadata_size};
}

char* Draft::mutable_data() {
  return buffer_.connection_->memory().writable() + buffer_.ref_.offset;
}

Status Draft::Seal(bool pin, const Wait& wait) {
  return Call(Frame(Kind::kSeal, buffer_.ref_.handle, uint8_t{pin}), wait);
}

Status Draft::Abort(const Wait& wait) {
  return Call(Frame(Kind::kAbort, buffer_.ref_.handle), wait);
}

void Draft::MakeReclaimable() { buffer_.connection_->MarkReclaimable(buffer_.ref_.handle); }

Status Draft::Call(std::string request, const Wait& wait) {
  const auto reply = buffer_.connection_->channel().Call(request, wait, nullptr);
  if (reply) return reply->status();
  return Status(Code::kUnavailable,
                "the store in which object " + buffer_.id().Hex() + " was created has gone");
}

}  // namespace tfplasma
