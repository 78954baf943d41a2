// The parts of Queue for a latest value.
//
// Its versions count from 1 again after it was deleted, or its store was restarted. A reader that
// asks for a version above an old one must not miss the new ones, so the process remembers which
// versions it was given. go/plasma/versions.go does the same for Go.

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

void NoteGiven(const Client& client, std::string_view spec, uint64_t incarnation, int64_t version) {
  const std::lock_guard lock(ProcessMutex());
  GivenVersions& given = GivenOf(client, spec);
  if (given.incarnation != incarnation) {
    given = {incarnation, 0, std::max(given.highest, given.earlier_highest)};
  }
  given.highest = std::max(given.highest, version);
}

}  // namespace

Result<int64_t> Queue::Publish(const std::vector<TensorView>& tensors, const Wait& wait) {
  std::vector<Slot> slots = SlotsFor(tensors);
  auto plan = MakePlan(slots, Grouping::kElement);
  if (!plan.ok()) return plan.status();
  Result<Draft> draft = Offer(wire::Encode(wire::ToLatest{}), *plan, wait);
  if (!draft.ok()) return draft.status();
  Fill(draft->mutable_data(), *plan, slots, tensors);
  wire::CommitReply committed;
  if (Status status = Commit(*draft, wait, &committed); !status.ok()) return status;
  NoteGiven(client_, spec_, committed.incarnation, committed.version);
  return committed.version;
}

Result<Taken> Queue::Latest(int64_t after, const Wait& wait) {
  wire::Newer request{after, 0};
  {
    const std::lock_guard lock(ProcessMutex());
    const GivenVersions& given = GivenOf(client_, spec_);
    if (after <= given.highest) {
      request.incarnation = given.incarnation;
    } else if (after <= given.earlier_highest) {
      request.version = 0;
    }
  }
  auto taken = Take(wire::Encode(request), wait);
  if (taken.ok()) NoteGiven(client_, spec_, taken->incarnation, taken->label);
  return taken;
}

}  // namespace tfplasma::internal
