#include "cc/client/buffer.h"

#include "cc/client/connection.h"

namespace tfplasma {

namespace wire = internal::wire;

Buffer::Buffer(std::shared_ptr<internal::Connection> connection, const ObjectId& id,
               const wire::Ref& ref, bool draft)
    : connection_(std::move(connection)), id_(id), ref_(ref) {
  connection_->AddView(ref_.handle, draft);
}

Buffer::Buffer(std::shared_ptr<internal::Connection> connection, internal::SlotHold slot)
    : connection_(std::move(connection)),
      ref_(slot.slot.ref),
      slot_(std::make_shared<internal::SlotHold>(std::move(slot))) {
  connection_->AddViewOfSlot(ref_.handle);
}

Buffer& Buffer::operator=(Buffer other) noexcept {
  std::swap(connection_, other.connection_);
  std::swap(id_, other.id_);
  std::swap(ref_, other.ref_);
  std::swap(slot_, other.slot_);
  std::swap(exclusive_, other.exclusive_);
  return *this;
}

Buffer::~Buffer() {
  if (connection_ != nullptr) connection_->DropView(ref_.handle, slot_.get());
}

std::string_view Buffer::data() const {
  const internal::Memory& memory = connection_->memory();
  return {(exclusive_ ? memory.writable() : memory.readable()) + ref_.offset,
          static_cast<size_t>(ref_.data_size)};
}

std::string_view Buffer::metadata() const {
  return {data().data() + ref_.data_size, static_cast<size_t>(ref_.metadata_size)};
}

char* Draft::mutable_data() {
  return buffer_.connection_->memory().writable() + buffer_.ref_.offset;
}

Status Draft::Seal(bool pin, const Wait& wait) {
  return Call(wire::Frame(wire::SealRequest{buffer_.ref_.handle, pin}), wait).status();
}

Status Draft::Abort(const Wait& wait) {
  if (const auto& slot = buffer_.slot_; slot != nullptr && !slot->seat->inherited()) {
    slot->seat->lane().Close();  // Only then does the store know the draft.
    buffer_.connection_->channel().Send(wire::Frame(wire::NudgeRequest{slot->seat->grant().lane}));
  }
  return Call(wire::Frame(wire::AbortRequest{buffer_.ref_.handle}), wait).status();
}

void Draft::MakeReclaimable() { buffer_.connection_->MarkReclaimable(buffer_.ref_.handle); }

Result<std::string> Draft::Call(std::string request, const Wait& wait) {
  const auto reply = buffer_.connection_->channel().Call(request, wait, nullptr);
  if (reply) return *reply;
  return Status(Code::kUnavailable,
                "the store in which object " + buffer_.id().Hex() + " was created has gone");
}

}  // namespace tfplasma
