#include "ops/timeouts.h"

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "cc/client/connection.h"
#include "ops/host.h"
#include "ops/warnings.h"
#include "tensorflow/core/framework/rendezvous.h"

namespace tfplasma {
namespace {

using tensorflow::OpKernelContext;
using tfgo::Losses;
using tfgo::StepLedger;

bool ChangesTheStore(std::string_view type) {
  return tfgo::IsOneOf(
      type, {"PlasmaUnstage", "PlasmaBarrierTakeMany", "PlasmaMapUnstage", "PlasmaToTensor",
             "PlasmaToTensors", "PlasmaStage", "PlasmaMapStage", "PlasmaBarrierInsertMany",
             "PlasmaBarrierRemove", "PlasmaPublish", "TensorToPlasma"});
}

using StoreRolePass = tfgo::RolePass<ChangesTheStore>;
REGISTER_OPTIMIZATION(tensorflow::OptimizationPassRegistry::POST_REWRITE_FOR_EXEC, 100,
                      StoreRolePass);

void WarnOfLosses(Losses losses) {
  if (losses.takes > 0) {
    Warn(absl::StrCat("a run timed out after its step had used what ", losses.takes,
                      " of its ops took, so that is consumed. To lose nothing, give the op that "
                      "takes its own timeout_ms, and the run none."));
  }
  if (losses.writes > 0) {
    Warn(absl::StrCat("a run timed out after ", losses.writes, " of its puts had taken effect. ",
                      "To run it again would repeat them."));
  }
}

// A session cancels a step's kernels when it times out, and again after any run has ended. By then
// it has dropped its reference to the step's rendezvous, which tells the two apart.
void WatchDeadline(OpKernelContext* context, const std::shared_ptr<StepLedger>& ledger) {
  tensorflow::CancellationManager* const step = context->cancellation_manager();
  if (!context->deadline() || !step || !context->rendezvous() || !ledger->ClaimDeadlineWatch()) {
    return;
  }
  auto* const rendezvous = static_cast<tensorflow::Rendezvous*>(context->rendezvous());
  rendezvous->Ref();
  const auto check = [ledger, rendezvous, deadline = *context->deadline()] {
    if (!rendezvous->RefCountIsOne() && absl::Now() >= deadline) ledger->TimedOut(WarnOfLosses);
    rendezvous->Unref();
  };
  if (!step->RegisterCallback(step->get_cancellation_token(), check)) check();
}

std::shared_ptr<StepLedger> WatchedLedger(OpKernelContext* context) {
  auto ledger = StepLedger::Of(context);
  WatchDeadline(context, ledger);
  return ledger;
}

// A large element that the store has not lent may be what another of the step's waits needs gone.
bool MayKeep(const internal::Taken& taken, Role role) {
  if (role != Role::kUndoable || taken.lent) return role >= Role::kUndoable;
  uint64_t size = 0;
  for (const auto& chunk : taken.chunks) size += chunk->data().size();
  return size <= internal::Connection::Of(*taken.chunks.front())->capacity() / 8;
}

}  // namespace

Wait::Clock::time_point RunDeadline(OpKernelContext* context) {
  if (!context->deadline()) return Wait::Clock::time_point::max();
  const absl::Duration left = *context->deadline() - absl::Now() - absl::Microseconds(200);
  return Wait::Clock::now() +
         absl::ToChronoNanoseconds(std::min(left, absl::FromChrono(Wait::kCentury)));
}

void NoteTimeout(OpKernelContext* context) {
  // A step that ends by one op's own timeout_ms is expected to have done its other work.
  const bool is_the_runs = Wait::Clock::now() >= RunDeadline(context);
  StepLedger::Of(context)->TimedOut([is_the_runs](Losses losses) {
    WarnOfLosses({losses.takes, is_the_runs ? losses.writes : 0});
  });
}

void NoteTake(OpKernelContext* context, Role role, internal::Taken taken) {
  if (role == Role::kUnwatched || taken.chunks.empty()) return;
  if (!MayKeep(taken, role)) return WatchedLedger(context)->AddLasting({1, 0});
  WatchedLedger(context)->AddUndoable([taken = std::move(taken)](bool undo) {
    if (undo) taken.GiveBack();
  });
}

void NoteRead(OpKernelContext* context, Role role, std::function<void()> commit) {
  if (role >= Role::kUndoable) {
    return WatchedLedger(context)->AddUndoable([commit = std::move(commit)](bool undo) {
      if (!undo) commit();
    });
  }
  commit();
  if (role == Role::kLasting) WatchedLedger(context)->AddLasting({1, 0});
}

void NoteWrite(OpKernelContext* context, Role role) {
  if (role != Role::kUnwatched) WatchedLedger(context)->AddLasting({0, 1});
}

extern "C" TFPLASMA_EXPORT void tfplasma_step_timed_out(void* context, int* takes, int* writes) {
  StepLedger::Of(static_cast<OpKernelContext*>(context))->TimedOut([=](Losses losses) {
    *takes += losses.takes;
    *writes += losses.writes;
  });
}

extern "C" TFPLASMA_EXPORT void tfplasma_step_delivered(void* context) {
  StepLedger::Of(static_cast<OpKernelContext*>(context))->Delivered();
}

}  // namespace tfplasma
