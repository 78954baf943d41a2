#include "python/native/queues.h"

#include "cc/client/queue.h"
#include "python/native/view.h"

namespace tfplasma::python {
namespace {

using internal::Queue;

// Each component is a name, a dtype, and a shape or None.
nb::bytes EncodeSpec(bool barrier, const nb::bytes& name, uint64_t incarnation, int64_t capacity,
                     int64_t memory_limit, int64_t producers, const nb::list& components) {
  internal::QueueSpec spec{
      barrier, std::string(View(name)), false, incarnation, capacity, memory_limit, producers, {}};
  for (const nb::handle component : components) {
    spec.components.push_back(
        {std::string(View(nb::cast<nb::bytes>(component[0]))),
         static_cast<DType>(nb::cast<int>(component[1])),
         component[2].is_none() ? std::nullopt : std::optional(ToShape(component[2]))});
  }
  return ToBytes(spec.Encode());
}

nb::tuple Open(Client& client, const nb::bytes& spec, bool complete, int64_t timeout_ms) {
  Queue queue(client, View(spec));
  const auto known = Call([&](const Wait& wait) { return queue.Open(complete, wait); }, timeout_ms);
  nb::list components;
  for (const internal::Component& component : known.components) {
    components.append(
        nb::make_tuple(ToBytes(component.name), static_cast<int>(component.dtype),
                       component.shape ? nb::object(ToList(*component.shape)) : nb::none()));
  }
  return nb::make_tuple(known.incarnation, components);
}

nb::tuple Control(Client& client, const nb::bytes& spec, int action, int64_t producer,
                  const nb::bytes& failure, int64_t timeout_ms) {
  Queue queue(client, View(spec));
  const std::string_view text = View(failure);
  const auto [first, second] = Call(
      [&](const Wait& wait) {
        return queue.Control(static_cast<internal::Action>(action), producer, text, wait);
      },
      timeout_ms);
  return nb::make_tuple(first, second);
}

void Write(Client& client, const nb::bytes& spec, int64_t producer, int64_t component,
           const nb::tuple& keys, const nb::list& tensors, int64_t timeout_ms) {
  Queue queue(client, View(spec));
  internal::Target target{producer, component, {}};
  for (const nb::handle key : keys) target.keys.push_back(View(nb::cast<nb::bytes>(key)));
  const BorrowedTensors borrowed(tensors);
  Call([&](const Wait& wait) { return queue.Write(target, borrowed.views, wait); }, timeout_ms);
}

nb::tuple Reserve(Client& client, const nb::bytes& spec, int64_t producer, const nb::list& tensors,
                  int64_t timeout_ms) {
  Queue queue(client, View(spec));
  const BorrowedTensors borrowed(tensors);
  auto element = Call(
      [&](const Wait& wait) { return queue.Reserve(producer, borrowed.views, wait); }, timeout_ms);
  return nb::make_tuple(ObjectView(std::move(element.draft)), ToList(element.offsets));
}

void Commit(ObjectView& view) {
  Draft& draft = view.draft();
  view.writable = false;
  Call([&](const Wait& wait) { return Queue::Commit(draft, wait); });
}

// Returns the memory that holds a value and its offset there, or None and its strings.
nb::tuple Place(const internal::Value& value) {
  if (value.dtype == DType::kString) {
    nb::list strings;
    for (const std::string_view text : value.pieces) strings.append(ToBytes(text));
    return nb::make_tuple(nb::none(), strings);
  }
  if (value.lender != nullptr) {
    return nb::make_tuple(ObjectView(value.lender),
                          value.pieces[0].data() - value.lender->data().data());
  }
  size_t size = 0;
  for (const std::string_view piece : value.pieces) size += piece.size();
  // Unlike bytes, NumPy's large arrays get huge pages.
  const nb::object copy = nb::module_::import_("numpy").attr("empty")(size, "uint8");
  const BorrowedBytes memory(copy);
  {
    const ReleasedGil released(-1);
    value.CopyTo(const_cast<char*>(memory.bytes().data()));
  }
  copy.attr("flags").attr("writeable") = false;
  return nb::make_tuple(copy, 0);
}

nb::tuple Take(Client& client, const nb::bytes& spec, int64_t count, bool peek, bool allow_small,
               int64_t epoch, int64_t timeout_ms) {
  Queue queue(client, View(spec));
  const auto taken =
      Call([&](const Wait& wait) { return queue.Take({count, peek, allow_small, epoch}, wait); },
           timeout_ms);
  nb::list keys, values;
  for (const std::string& key : taken.keys) keys.append(ToBytes(key));
  for (const internal::Value& value : taken.values) {
    const nb::tuple place = Place(value);
    values.append(nb::make_tuple(ToBytes(value.name), place[0], static_cast<int>(value.dtype),
                                 ToList(value.shape), place[1]));
  }
  return nb::make_tuple(taken.epoch, ToList(taken.indices), keys, values);
}

}  // namespace

void BindQueues(nb::module_& module) {
  module.def("queue_spec", EncodeSpec);
  module.def("queue_open", Open);
  module.def("queue_control", Control);
  module.def("queue_write", Write);
  module.def("queue_reserve", Reserve);
  module.def("queue_commit", Commit);
  module.def("queue_take", Take);
}

}  // namespace tfplasma::python
