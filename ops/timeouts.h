// What kernels do so that a run's timeout loses nothing. go/tf/step_ledger.h explains how.

#ifndef TFPLASMA_OPS_TIMEOUTS_H_
#define TFPLASMA_OPS_TIMEOUTS_H_

#include "cc/client/queue.h"
#include "go/tf/step_ledger.h"

namespace tfplasma {

using tfgo::Role;

// Returns when the context's kernel must stop waiting. That is just before its run times out, so
// that few calls succeed too late.
Wait::Clock::time_point RunDeadline(tensorflow::OpKernelContext* context);

// Follows a kernel's failure with DeadlineExceeded, which fails its step too.
void NoteTimeout(tensorflow::OpKernelContext* context);

// These follow a kernel's success. NoteRead has `commit` called once what was read is sure to be
// used, which may be at once.
void NoteTake(tensorflow::OpKernelContext* context, Role role, internal::Taken taken);
void NoteRead(tensorflow::OpKernelContext* context, Role role, std::function<void()> commit);
void NoteWrite(tensorflow::OpKernelContext* context, Role role);

}  // namespace tfplasma

#endif  // TFPLASMA_OPS_TIMEOUTS_H_
