#include "python/native/sequences.h"

#include "cc/client/queue.h"

namespace tfplasma::python {
namespace {

uint64_t SetPlan(Client& client, const nb::bytes& spec, uint64_t pass, uint64_t reader,
                 int64_t length, int64_t strands, int64_t skip, uint64_t crew) {
  internal::Queue queue(client, View(spec));
  return Call([&](const Wait& wait) {
    return queue.SetPlan(pass, {reader, length, strands, skip}, crew, wait);
  });
}

void Supervise(Client& client, const nb::bytes& spec, uint64_t crew) {
  internal::Queue queue(client, View(spec));
  Call([&](const Wait& wait) { return queue.Supervise(crew, wait); });
}

nb::tuple Lease(Client& client, const nb::bytes& spec, uint64_t crew, int64_t most, int64_t worker,
                int64_t workers, bool give_back) {
  internal::Queue queue(client, View(spec));
  const auto lease = Call([&](const Wait& wait) {
    return queue.Lease({{}, crew, most, worker, workers, give_back}, wait);
  });
  return nb::make_tuple(lease.pass, lease.first, lease.count);
}

void Settle(Client& client, const nb::bytes& spec, uint64_t pass, int64_t position,
            const nb::bytes& failure) {
  internal::Queue queue(client, View(spec));
  const std::string_view text = View(failure);
  Call([&](const Wait& wait) { return queue.Settle(pass, position, text, wait); });
}

void Remark(Client& client, const nb::bytes& spec, uint64_t pass, int64_t position,
            const nb::bytes& remark) {
  internal::Queue queue(client, View(spec));
  const std::string_view text = View(remark);
  Call([&](const Wait& wait) { return queue.Remark(pass, position, text, wait); });
}

nb::tuple Progress(Client& client, const nb::bytes& spec, uint64_t changes) {
  internal::Queue queue(client, View(spec));
  const auto progress = Call([&](const Wait& wait) { return queue.Progress(changes, wait); });
  nb::list passes;
  for (const auto& state : progress.passes) {
    passes.append(nb::make_tuple(state.pass, state.reader, state.head, state.counted, state.started,
                                 state.stalled, state.over, state.dropped));
  }
  return nb::make_tuple(progress.changes, passes,
                        nb::make_tuple(progress.taken, progress.lost_workers, progress.reading_time,
                                       progress.reader_wait));
}

}  // namespace

void BindSequences(nb::module_& module) {
  module.def("sequence_plan", SetPlan);
  module.def("sequence_supervise", Supervise);
  module.def("sequence_lease", Lease);
  module.def("sequence_settle", Settle);
  module.def("sequence_remark", Remark);
  module.def("sequence_progress", Progress);
}

}  // namespace tfplasma::python
