// The parts of Queue for a latest value.
//
// Its versions count from 1 again after it was deleted, or its store was restarted. A reader that
// asks for a version above an old one must not miss the new ones, so the process remembers which
// versions it was given. go/plasma/versions.go does the same for Go.

#include <atomic>
#include <map>

#include "cc/client/connection.h"
#include "cc/client/queue.h"

namespace tfplasma::internal {
namespace {

constexpr size_t kMostRememberedNames = 1 << 14;

struct GivenVersions {
  uint64_t incarnation = 0;
  // These are the highest versions of that incarnation, and of all before it.
  int64_t highest = 0, earlier_highest = 0;
};

// The caller must hold ProcessMutex().
GivenVersions& GivenOf(const Client& client, std::string_view spec) {
  static auto& given = *new std::map<std::pair<std::string, std::string>, GivenVersions>;
  if (given.size() >= kMostRememberedNames) given.clear();
  return given[{client.socket(), wire::Decode<wire::Spec>(spec).name}];
}

void NoteGiven(const Client& client, std::string_view spec, const Taken& taken) {
  const std::lock_guard lock(ProcessMutex());
  GivenVersions& given = GivenOf(client, spec);
  if (given.incarnation != taken.incarnation) {
    given = {taken.incarnation, 0, std::max(given.highest, given.earlier_highest)};
  }
  given.highest = std::max(given.highest, taken.epoch);
}

}  // namespace

Result<int64_t> Queue::Publish(const std::vector<TensorView>& tensors, const Wait& wait) {
  static std::atomic<int64_t> last_ticket{0};
  const int64_t ticket = ++last_ticket;
  if (Status status = Write({ticket, 0, {}}, tensors, wait); !status.ok()) return status;
  TakeRequest receipt;
  receipt.count = 0;
  receipt.reader = ticket;
  // A running store answers this before it sees a cancel, so the call never fails behind the value.
  auto taken = Take(receipt, wait);
  if (!taken.ok()) return taken.status();
  NoteGiven(client_, spec_, *taken);
  return taken->epoch;
}

Result<Taken> Queue::Latest(int64_t after, const Wait& wait) {
  TakeRequest request;
  request.peek = true;
  request.count = after;
  {
    const std::lock_guard lock(ProcessMutex());
    const GivenVersions& given = GivenOf(client_, spec_);
    if (after <= given.highest) {
      request.incarnation = given.incarnation;
    } else if (after <= given.earlier_highest) {
      request.count = 0;
    }
  }
  auto taken = Take(request, wait);
  if (taken.ok()) NoteGiven(client_, spec_, *taken);
  return taken;
}

}  // namespace tfplasma::internal
