// The extension module tfplasma._native, which exposes the C++ client to tfplasma's Python code.
// Ids are passed as bytes, and dtypes as TensorFlow's numbers.

#include <sys/mman.h>

#include <deque>
#include <vector>

#include "cc/client/arrow_header.h"
#include "cc/client/client.h"
#include "cc/client/tensors.h"
#include "cc/copy/copy.h"
#include "python/native/bindings.h"
#include "python/native/python_calls.h"
#include "python/native/view.h"

namespace tfplasma::python {
namespace {

std::string FrameOf(uint32_t kind, const nb::bytes& body) {
  std::string frame;
  internal::Append(frame, internal::Header{body.size(), 0, kind});
  return frame.append(View(body));
}

std::vector<ObjectId> ToIds(const nb::list& list) {
  std::vector<ObjectId> ids;
  ids.reserve(list.size());
  for (const nb::handle bytes : list) ids.push_back(ToId(bytes));
  return ids;
}

ObjectView Create(Client& client, nb::handle id_bytes, int64_t size, const nb::bytes& metadata) {
  const ObjectId id = ToId(id_bytes);
  const std::string_view text = View(metadata);
  return ObjectView(Call([&](const Wait& wait) { return client.Create(id, size, text, wait); }))
      .Guarded(false);
}

nb::tuple CreateOneTensor(Client& client, nb::handle id_bytes, int dtype, nb::handle dimensions) {
  const ObjectId id = ToId(id_bytes);
  const Shape shape = ToShape(dimensions);
  TensorDraft tensor = Call([&](const Wait& wait) {
    return CreateTensor(client, id, static_cast<DType>(dtype), shape, wait);
  });
  const int64_t offset = tensor.elements - tensor.draft.mutable_data();
  return nb::make_tuple(ObjectView(std::move(tensor.draft)).Guarded(false), offset);
}

// Stores an object whose data is the buffers in `parts`, end to end.
void Put(Client& client, nb::handle id_bytes, const nb::list& parts, const nb::bytes& metadata,
         bool pin) {
  const ObjectId id = ToId(id_bytes);
  std::deque<BorrowedBytes> borrowed;
  int64_t size = 0;
  for (const nb::handle part : parts) size += borrowed.emplace_back(part).bytes().size();
  const auto fill = [&](char* to) {
    for (const BorrowedBytes& part : borrowed) {
      Copy(to, part.bytes().data(), part.bytes().size());
      to += part.bytes().size();
    }
  };
  const std::string_view text = View(metadata);
  Call([&](const Wait& wait) { return client.Put(id, size, fill, text, pin, wait); });
}

void PutManyTensors(Client& client, nb::handle id_bytes, const nb::list& tensors, bool is_list,
                    bool pin) {
  const ObjectId id = ToId(id_bytes);
  const BorrowedTensors borrowed(tensors);
  const Grouping grouping = is_list ? Grouping::kList : Grouping::kLone;
  Call([&](const Wait& wait) {
    return PutTensors(client, id, borrowed.views, grouping, pin, wait);
  });
}

ObjectView Get(Client& client, nb::handle id_bytes, int64_t timeout_ms) {
  const ObjectId id = ToId(id_bytes);
  return ObjectView(Call([&](const Wait& wait) { return client.Get(id, wait); }, timeout_ms));
}

nb::list GetEach(Client& client, const nb::list& id_list, int64_t timeout_ms) {
  const std::vector<ObjectId> ids = ToIds(id_list);
  nb::list views;
  for (auto& buffer :
       Call([&](const Wait& wait) { return client.GetEach(ids, wait); }, timeout_ms)) {
    const Code code = buffer.status().code();
    if (code == Code::kResourceExhausted || code == Code::kInternal) Check(buffer.status());
    // Programs written for Plasma look into their cache with a timeout, and expect no error.
    if (code == Code::kNotFound && timeout_ms < 0) Check(buffer.status());
    if (code == Code::kNotFound && timeout_ms > 0 && !Warn(buffer.status().message())) {
      throw nb::python_error();
    }
    views.append(buffer.ok() ? nb::cast(ObjectView(std::move(*buffer))) : nb::none());
  }
  return views;
}

nb::list List(Client& client) {
  nb::list listing;
  for (const ObjectInfo& info : Call([&](const Wait& wait) { return client.List(wait); })) {
    listing.append(nb::make_tuple(nb::bytes(info.id.bytes.data(), ObjectId::kSize), info.data_size,
                                  info.metadata_size, info.created_at_ns, info.sealed_at_ns,
                                  info.sealed, info.pinned, info.pending_delete,
                                  ToList(info.holders)));
  }
  return listing;
}

void BindClient(nb::module_& module) {
  nb::class_<Client>(module, "Client")
      .def("__init__",
           [](Client* self, const nb::bytes& socket) {
             new (self) Client(std::string(View(socket)));
           })
      .def("socket", [](Client& client) { return ToBytes(client.socket()); })
      .def("request",
           [](Client& client, uint32_t kind, const nb::bytes& body, int64_t timeout_ms) {
             const std::string frame = FrameOf(kind, body);
             const auto call = [&](const Wait& wait) { return client.CallForBody(frame, wait); };
             return ToBytes(Call(call, timeout_ms));
           })
      .def("send",
           [](Client& client, uint32_t kind, const nb::bytes& body) {
             const std::string frame = FrameOf(kind, body);
             const ReleasedGil released(-1);
             client.Send(frame);
           })
      .def("connect",
           [](Client& client) { Call([&](const Wait& wait) { return client.Connect(wait); }); })
      .def("disconnect",
           [](Client& client) {
             const ReleasedGil released(-1);
             client.Disconnect();
           })
      .def("capacity",
           [](Client& client) {
             return Call([&](const Wait& wait) { return client.Capacity(wait); });
           })
      .def("create", Create)
      .def("create_tensor", CreateOneTensor)
      .def("put", Put)
      .def("put_tensors", PutManyTensors)
      .def("get", Get)
      .def("get_each", GetEach)
      .def("list", List)
      .def("reclaim",
           [](Client& client, nb::handle id_bytes) {
             const ObjectId id = ToId(id_bytes);
             return ObjectView(Call([&](const Wait& wait) { return client.Reclaim(id, wait); }));
           })
      .def("hash",
           [](Client& client, nb::handle id_bytes) {
             const ObjectId id = ToId(id_bytes);
             return ToBytes(Call([&](const Wait& wait) { return client.Hash(id, wait); }));
           })
      .def("evict",
           [](Client& client, int64_t bytes) {
             return Call([&](const Wait& wait) { return client.Evict(bytes, wait); });
           })
      .def("set_quota",
           [](Client& client, int64_t bytes) {
             Call([&](const Wait& wait) { return client.SetQuota(bytes, wait); });
           })
      .def("debug_string",
           [](Client& client) {
             return ToBytes(Call([&](const Wait& wait) { return client.DebugString(wait); }));
           })
      .def("capsule", [](Client& client) { return nb::capsule(&client, "tfplasma.Client"); })
      .def("contains",
           [](Client& client, nb::handle id_bytes) {
             const ObjectId id = ToId(id_bytes);
             return Call([&](const Wait& wait) { return client.Contains(id, wait); });
           })
      .def("delete",
           [](Client& client, const nb::list& id_list) {
             const std::vector<ObjectId> ids = ToIds(id_list);
             Call([&](const Wait& wait) { return client.Delete(ids, wait); });
           })
      .def("set_pinned", [](Client& client, nb::handle id_bytes, bool pinned) {
        const ObjectId id = ToId(id_bytes);
        Call([&](const Wait& wait) { return client.SetPinned(id, pinned, wait); });
      });
}

nb::bytes EncodeStringList(const nb::list& list) {
  std::vector<std::string_view> strings;
  for (const nb::handle item : list) strings.push_back(View(nb::cast<nb::bytes>(item)));
  return ToBytes(EncodeStrings(strings));
}

// Some builds of Python, such as conda's, lack os.memfd_create.
int NewMemoryFile(const char* name) {
  const int descriptor = memfd_create(name, MFD_CLOEXEC);
  if (descriptor < 0) {
    PyErr_SetFromErrno(PyExc_OSError);
    throw nb::python_error();
  }
  return descriptor;
}

}  // namespace

NB_MODULE(_native, module) {
  nb::set_leak_warnings(false);  // Daemon threads and module globals keep views until exit.
  BindObjectView(module);
  BindClient(module);
  BindBufferSupport(module);
  BindQueues(module);
  BindFork(module);
  BindGpuFeed(module);
  BindItems(module);
  BindNursery(module);
  BindRowStacker(module);
  BindTwister(module);
  BindWalk(module);
  BindOpHooks(module);
  module.attr("GUARD_HEADER") = ToBytes(internal::GuardHeader());
  module.attr("PYTHON_MAGIC") = ToBytes(internal::kPythonMagic);
  module.def("memory_file", NewMemoryFile);
  module.def("encode_strings", EncodeStringList);
  module.def("set_request_hook",
             [](uintptr_t address) { SetRequestHook(reinterpret_cast<void (*)()>(address)); });
  nb::dict names;
  for (const DTypeInfo& info : kDTypes) {
    names[nb::int_(static_cast<int>(info.dtype))] = nb::str(info.name.data(), info.name.size());
  }
  module.attr("DTYPE_NAMES") = names;
}

}  // namespace tfplasma::python
