#include "cc/client/queue.h"
#include "python/native/arrays.h"
#include "python/native/bindings.h"
#include "python/native/view.h"

namespace tfplasma::python {
namespace {

using internal::Queue;

void Write(Client& client, const nb::bytes& spec, const nb::bytes& to, const nb::list& tensors,
           int64_t timeout_ms) {
  Queue queue(client, View(spec));
  const std::string_view address = View(to);
  const BorrowedTensors borrowed(tensors);
  Call([&](const Wait& wait) { return queue.Write(address, borrowed.views, wait); }, timeout_ms);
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
bool WriteIfPlain(Client& client, const nb::bytes& spec, const nb::bytes& to,
                  const nb::bytes& codes, nb::handle values, int64_t timeout_ms) {
  const PlainArrays plain(codes, values);
  if (plain.tensors.empty()) return false;
  Queue queue(client, View(spec));
  const std::string_view target = View(to);
  Call([&](const Wait& wait) { return queue.Write(target, plain.tensors, wait); }, timeout_ms);
  return true;
}

nb::tuple Reserve(Client& client, const nb::bytes& spec, const nb::bytes& to,
                  const nb::list& tensors, int64_t timeout_ms, bool guarded) {
  Queue queue(client, View(spec));
  const BorrowedTensors borrowed(tensors);
  const std::string_view address = View(to);
  const auto reserve = [&](const Wait& wait) {
    return queue.Reserve(address, borrowed.views, wait);
  };
  auto element = Call(reserve, timeout_ms);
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

// Returns the take's label, and what `build` makes of the names, the arrays, the indices and the
// keys. If that raises, the take is undone. If `build` is None, the result is the list of arrays.
nb::tuple Deliver(const internal::Taken& taken, bool writable, nb::handle build) {
  try {
    nb::list arrays;
    for (const internal::Value& value : taken.values) arrays.append(ToArray(value, writable));
    if (build.is_none()) return nb::make_tuple(taken.label, arrays);
    nb::list names, keys;
    for (const internal::Value& value : taken.values) names.append(ToBytes(value.name));
    for (const std::string& key : taken.keys) keys.append(ToBytes(key));
    return nb::make_tuple(taken.label,
                          build(nb::tuple(names), arrays, ToList(taken.indices), keys));
  } catch (const std::exception&) {
    taken.GiveBack();
    throw;
  }
}

// Returns what Deliver does.
nb::tuple Take(Client& client, const nb::bytes& spec, const nb::bytes& what, int64_t timeout_ms,
               nb::handle build) {
  Queue queue(client, View(spec));
  const std::string_view take = View(what);
  const auto taken = Call([&](const Wait& wait) { return queue.Take(take, wait); }, timeout_ms);
  return Deliver(taken, queue.kind() == internal::wire::Kind::kSequence, build);
}

// Calls a service with PlainArrays, and returns what Deliver does. For anything else it does
// nothing, and returns None.
nb::object CallIfPlain(Client& client, const nb::bytes& spec, uint64_t ticket,
                       const nb::bytes& codes, nb::handle values, int64_t timeout_ms,
                       nb::handle build) {
  const PlainArrays plain(codes, values);
  if (plain.tensors.empty()) return nb::none();
  Queue queue(client, View(spec));
  const auto call = [&](const Wait& wait) { return queue.Call(ticket, plain.tensors, wait); };
  return Deliver(Call(call, timeout_ms), false, build);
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

}  // namespace

void BindQueues(nb::module_& module) {
  module.def("queue_write", Write);
  module.def("queue_write_if_plain", WriteIfPlain, nb::arg(), nb::arg(), nb::arg(), nb::arg(),
             nb::arg().none(), nb::arg());
  module.def("queue_reserve", Reserve);
  module.def("queue_commit", Commit);
  module.def("queue_take", Take, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  module.def("queue_publish", Publish);
  module.def("queue_latest", Latest);
  module.def("queue_call_if_plain", CallIfPlain);
}

}  // namespace tfplasma::python
