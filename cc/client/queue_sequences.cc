// The requests of Queue that only a sequence has.

#include "cc/client/queue.h"

namespace tfplasma::internal {

Result<uint64_t> Queue::SetPlan(uint64_t pass, const wire::Plan& plan, uint64_t crew,
                                const Wait& wait) {
  auto body = client_.CallForBody(wire::Frame(wire::PlanRequest{spec_, pass, plan, crew}), wait);
  if (!body.ok()) return body.status();
  return wire::Decode<wire::PlanReply>(*body).pass;
}

Status Queue::Supervise(uint64_t crew, const Wait& wait) {
  return client_.Call(wire::Frame(wire::SuperviseRequest{spec_, crew}), wait).status();
}

Result<wire::Lease> Queue::Lease(wire::LeaseRequest request, const Wait& wait) {
  request.spec = spec_;
  auto body = client_.CallForBody(wire::Frame(request), wait);
  if (!body.ok()) return body.status();
  return wire::Decode<wire::LeaseReply>(*body).lease;
}

Status Queue::Settle(uint64_t pass, int64_t position, std::string_view failure, const Wait& wait) {
  return client_.Call(wire::Frame(wire::SettleRequest{spec_, pass, position, failure}), wait)
      .status();
}

Status Queue::Remark(uint64_t pass, int64_t position, std::string_view text, const Wait& wait) {
  return client_.Call(wire::Frame(wire::RemarkRequest{spec_, pass, position, text}), wait).status();
}

Result<wire::Progress> Queue::Progress(uint64_t changes, const Wait& wait) {
  auto body = client_.CallForBody(wire::Frame(wire::ProgressRequest{spec_, changes}), wait);
  if (!body.ok()) return body.status();
  return wire::Decode<wire::ProgressReply>(*body).progress;
}

}  // namespace tfplasma::internal
