#include "python/native/queues.h"

#include "cc/client/queue.h"
#include "python/native/arrays.h"
#include "python/native/view.h"

namespace tfplasma::python {
namespace {

using internal::Queue;

// Each component is a name, a dtype, and a shape or None.
nb::bytes EncodeSpec(uint8_t kind, const nb::bytes& name, bool is_private, uint64_t incarnation,
                     int64_t capacity, int64_t memory_limit, int64_t producers,
                     const nb::list& components) {
  internal::QueueSpec spec{{static_cast<internal::wire::Kind>(kind),
                            std::string(View(name)),
                            is_private,
                            incarnation,
                            capacity,
                            memory_limit,
                            producers,
                            {}}};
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

// Views a list or tuple of plain arrays that have the dtypes whose numbers are `codes`. For
// anything else it has no tensors.
struct PlainArrays {
  PlainArrays(const nb::bytes& codes, nb::handle values) {
    if (!PyList_CheckExact(values.ptr()) && !PyTuple_CheckExact(values.ptr())) return;
    arrays = nb::steal<nb::tuple>(PySequence_Tuple(values.ptr()));
    if (!arrays.is_valid()) throw nb::python_error();
    if (arrays.size() != codes.size()) return;
    for (const char code : View(codes)) {
      auto tensor = ViewIfPlain(arrays[tensors.size()], static_cast<DType>(code));
      if (!tensor) {
        tensors.clear();
        return;
      }
      tensors.push_back(std::move(*tensor));
    }
  }

  nb::tuple arrays;  // Another thread may change a list while the GIL is released.
  std::vector<TensorView> tensors;
};

// Like Write, for PlainArrays. For anything else it does nothing, and returns false.
bool WriteIfPlain(Client& client, const nb::bytes& spec, int64_t producer, int64_t component,
                  const nb::bytes& codes, nb::handle values, int64_t timeout_ms) {
  const PlainArrays plain(codes, values);
  if (plain.tensors.empty()) return false;
  Queue queue(client, View(spec));
  const internal::Target target{producer, component, {}};
  Call([&](const Wait& wait) { return queue.Write(target, plain.tensors, wait); }, timeout_ms);
  return true;
}

nb::tuple Reserve(Client& client, const nb::bytes& spec, int64_t producer, int64_t component,
                  const nb::list& tensors, int64_t timeout_ms, bool guarded) {
  Queue queue(client, View(spec));
  const BorrowedTensors borrowed(tensors);
  auto element = Call(
      [&](const Wait& wait) {
        return queue.Reserve({producer, component, {}}, borrowed.views, wait);
      },
      timeout_ms);
  ObjectView view(std::move(element.draft));
  return nb::make_tuple(guarded ? std::move(view).Guarded(true) : std::move(view),
                        ToList(element.offsets));
}

void Commit(ObjectView& view) {
  Draft& draft = view.draft();
  view.writable = false;
  Call([&](const Wait& wait) {
    if (view.guard != nullptr) view.guard->Revoke();
    return Queue::Commit(draft, wait);
  });
}

nb::object ToArray(const internal::Value& value, bool writable) {
  if (value.dtype == DType::kString) {
    nb::list strings;
    for (const std::string_view text : value.pieces) strings.append(ToBytes(text));
    return nb::module_::import_("tfplasma._tensors")
        .attr("array_of_strings")(strings, ToList(value.shape));
  }
  if (value.lender != nullptr) {
    ObjectView view(value.lender);
    view.writable = writable;
    const char* const data =
        view.data().data() + (value.pieces[0].data() - value.lender->data().data());
    return NewArray(value.dtype, value.shape, data, nb::cast(std::move(view)), writable);
  }
  nb::object copy = NewArray(value.dtype, value.shape, nullptr, {}, writable);
  char* const data = DataOf(copy);
  const ReleasedGil released(-1);
  value.CopyTo(data);
  return copy;
}

// Returns the epoch, and what `build` makes of the names, the arrays, the indices and the keys. If
// that raises, the take is undone. If `build` is None, the result is the list of arrays.
nb::tuple Deliver(const internal::Taken& taken, bool writable, nb::handle build) {
  try {
    nb::list arrays;
    for (const internal::Value& value : taken.values) arrays.append(ToArray(value, writable));
    if (build.is_none()) return nb::make_tuple(taken.epoch, arrays);
    nb::list names, keys;
    for (const internal::Value& value : taken.values) names.append(ToBytes(value.name));
    for (const std::string& key : taken.keys) keys.append(ToBytes(key));
    return nb::make_tuple(taken.epoch,
                          build(nb::tuple(names), arrays, ToList(taken.indices), keys));
  } catch (const std::exception&) {
    taken.GiveBack();
    throw;
  }
}

// `request` has the fields of a TakeRequest up to its origin, then perhaps its max_wait, and then
// perhaps a map's three. Returns what Deliver does.
nb::tuple Take(Client& client, const nb::bytes& spec, const nb::tuple& request, int64_t timeout_ms,
               nb::handle build) {
  Queue queue(client, View(spec));
  internal::TakeRequest take{nb::cast<int64_t>(request[0]),  nb::cast<bool>(request[1]),
                             nb::cast<bool>(request[2]),     nb::cast<int64_t>(request[3]),
                             nb::cast<uint64_t>(request[4]), nb::cast<uint64_t>(request[5]),
                             nb::cast<uint64_t>(request[6])};
  if (request.size() > 7) take.max_wait = nb::cast<int64_t>(request[7]);
  if (request.size() == 9) take.whole_calls = nb::cast<bool>(request[8]);
  if (request.size() > 9) {
    take.by_key = nb::cast<bool>(request[8]);
    take.key = nb::cast<int64_t>(request[9]);
    take.indices = ToShape(request[10]);
  }
  const auto taken = Call([&](const Wait& wait) { return queue.Take(take, wait); }, timeout_ms);
  return Deliver(taken, queue.kind() == internal::wire::Kind::kSequence, build);
}

// Calls a service with PlainArrays, and returns what Deliver does. For anything else it does
// nothing, and returns None.
nb::object CallIfPlain(Client& client, const nb::bytes& spec, int64_t ticket,
                       const nb::bytes& codes, nb::handle values, int64_t timeout_ms,
                       nb::handle build) {
  const PlainArrays plain(codes, values);
  if (plain.tensors.empty()) return nb::none();
  Queue queue(client, View(spec));
  const auto call = [&](const Wait& wait) { return queue.Call(ticket, plain.tensors, wait); };
  return Deliver(Call(call, timeout_ms), false, build);
}

void Leave(Client& client, const nb::bytes& spec, uint64_t reader, uint64_t iterator) {
  Queue queue(client, View(spec));
  const ReleasedGil released(-1);
  queue.Leave(reader, iterator);
}

void AddGroups(Client& client, const nb::bytes& spec, const nb::list& groups) {
  Queue queue(client, View(spec));
  std::vector<std::string> names;
  for (const nb::handle name : groups) names.emplace_back(View(nb::cast<nb::bytes>(name)));
  Call([&](const Wait& wait) { return queue.AddGroups(names, wait); });
}

int64_t Publish(Client& client, const nb::bytes& spec, const nb::list& tensors) {
  Queue queue(client, View(spec));
  const BorrowedTensors borrowed(tensors);
  return Call([&](const Wait& wait) { return queue.Publish(borrowed.views, wait); });
}

nb::tuple Latest(Client& client, const nb::bytes& spec, int64_t after, int64_t timeout_ms,
                 nb::handle build) {
  Queue queue(client, View(spec));
  return Deliver(Call([&](const Wait& wait) { return queue.Latest(after, wait); }, timeout_ms),
                 false, build);
}

void WriteByKey(Client& client, const nb::bytes& spec, int64_t key, const nb::list& index_list,
                const nb::list& tensors, int64_t timeout_ms) {
  Queue queue(client, View(spec));
  const std::vector<int64_t> indices = ToShape(index_list);
  const BorrowedTensors borrowed(tensors);
  Call([&](const Wait& wait) { return queue.WriteByKey(key, indices, borrowed.views, wait); },
       timeout_ms);
}

void Refuse(Client& client, const nb::bytes& spec, int64_t batch, const nb::bytes& cause) {
  Queue queue(client, View(spec));
  const std::string_view text = View(cause);
  Call([&](const Wait& wait) { return queue.Refuse(batch, text, wait); });
}

}  // namespace

void BindQueues(nb::module_& module) {
  module.def("queue_spec", EncodeSpec);
  module.def("queue_open", Open);
  module.def("queue_control", Control);
  module.def("queue_write", Write);
  module.def("queue_write_if_plain", WriteIfPlain, nb::arg(), nb::arg(), nb::arg(), nb::arg(),
             nb::arg(), nb::arg().none(), nb::arg());
  module.def("queue_reserve", Reserve);
  module.def("queue_commit", Commit);
  module.def("queue_take", Take, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  module.def("queue_leave", Leave);
  module.def("queue_add_groups", AddGroups);
  module.def("queue_publish", Publish);
  module.def("queue_latest", Latest);
  module.def("queue_write_by_key", WriteByKey);
  module.def("queue_call_if_plain", CallIfPlain);
  module.def("queue_refuse", Refuse);
}

}  // namespace tfplasma::python
