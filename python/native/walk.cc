#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "python/native/arrays.h"
#include "python/native/bindings.h"

namespace tfplasma::python {
namespace {

class Walk {
 public:
  // The search reports the instances of `stops`, and does not go on through them.
  explicit Walk(nb::tuple stops) : stops_(std::move(stops)) { LoadNumPy(); }

  // Returns the shortest chain of references from `root` to each stop that no earlier search has
  // reported. It calls no Python until it has finished, so no other thread can free an object.
  nb::list Search(nb::handle root) {
    nodes_ = {{root.ptr(), kNoParent}};
    queue_ = {0};
    found_.clear();
    for (size_t next = 0; next < queue_.size(); ++next) {
      // A dict is no step of its own, because an object may or may not have one for its attributes.
      for (dicts_ = {queue_[next]}; !dicts_.empty(); dicts_.pop_front()) {
        const size_t node = dicts_.front();
        ForEachReferent(nodes_[node].object, [&](PyObject* child) {
          Meet(child, node);
          return true;
        });
      }
    }
    return Chains();
  }

 private:
  enum class Role { kAtom, kStop, kContainer, kArray };
  struct Kind {
    Role role;
    traverseproc traverse;
  };
  struct Node {
    PyObject* object;
    size_t parent;
  };
  static constexpr size_t kNoParent = -1;
  // Most of a large source is small records of plain data. Those that take no more than this many
  // steps to check are not remembered.
  static constexpr int kSmallRecord = 64;
  // Most of the time for a long list goes into waiting for its entries' memory.
  static constexpr Py_ssize_t kLongList = 4096, kLookAhead = 32;

  Kind KindOf(PyObject* object) {
    PyTypeObject* const type = Py_TYPE(object);
    auto& [recent_type, recent_kind] = recent_[reinterpret_cast<uintptr_t>(type) / 32 % 61];
    if (recent_type != type) {
      auto [known, is_new] = kinds_.try_emplace(type);
      if (is_new) known->second = Classify(object);
      recent_type = type;
      recent_kind = known->second;
    }
    return recent_kind;
  }

  Kind Classify(PyObject* object) const {
    PyTypeObject* const type = Py_TYPE(object);
    for (const nb::handle stop : stops_) {
      if (PyType_IsSubtype(type, reinterpret_cast<PyTypeObject*>(stop.ptr()))) {
        return {Role::kStop, nullptr};
      }
    }
    if (IsPlainArray(object)) return {Role::kArray, nullptr};
    const auto traverse = reinterpret_cast<traverseproc>(PyType_GetSlot(type, Py_tp_traverse));
    const bool refers = PyType_IS_GC(type) && traverse != nullptr;
    return {refers ? Role::kContainer : Role::kAtom, traverse};
  }

  // Stops when `visit` returns false, and returns whether it never did.
  template <typename Visit>
  bool ForEachReferent(PyObject* object, Visit visit) {
    const Kind kind = KindOf(object);
    if (kind.role == Role::kArray) {
      const auto [items, count] = ObjectsIn(object);
      return std::all_of(items, items + count,
                         [&](PyObject* item) { return item == nullptr || visit(item); });
    }
    if (PyList_CheckExact(object) && PyList_Size(object) > kLongList) {
      // The collector also starts at the end, and the order decides which chain is found first.
      for (Py_ssize_t i = PyList_Size(object) - 1; i >= 0; --i) {
        __builtin_prefetch(PyList_GetItem(object, std::max<Py_ssize_t>(i - kLookAhead, 0)));
        PyObject* const item = PyList_GetItem(object, i);
        if (item != nullptr && KindOf(item).role != Role::kAtom && !visit(item)) return false;
      }
      return true;
    }
    const visitproc call = [](PyObject* child, void* function) -> int {
      return !(*static_cast<Visit*>(function))(child);
    };
    return kind.role != Role::kContainer || kind.traverse(object, call, &visit) == 0;
  }

  // An object with one reference can be met only once.
  bool WasSeen(PyObject* object) const { return Py_REFCNT(object) > 1 && seen_.count(object) > 0; }

  bool LeadsNowhere(PyObject* object, int& steps_left) {
    const Role role = KindOf(object).role;
    if (--steps_left < 0) return false;
    if (role == Role::kAtom || WasSeen(object)) return true;
    return role != Role::kStop && ForEachReferent(object, [&](PyObject* child) {
             return LeadsNowhere(child, steps_left);
           });
  }

  void Meet(PyObject* object, size_t parent) {
    if (int steps_left = kSmallRecord; LeadsNowhere(object, steps_left)) return;
    if (Py_REFCNT(object) > 1) seen_.insert(object);
    if (KindOf(object).role == Role::kStop) {
      found_.push_back(nodes_.size());
    } else {
      (PyDict_CheckExact(object) ? dicts_ : queue_).push_back(nodes_.size());
    }
    nodes_.push_back({object, parent});
  }

  nb::list Chains() const {
    std::vector<std::vector<nb::object>> kept;  // To make a list may start a collection.
    for (const size_t last : found_) {
      auto& chain = kept.emplace_back();
      for (size_t node = last; node != kNoParent; node = nodes_[node].parent) {
        chain.push_back(nb::borrow(nodes_[node].object));
      }
    }
    nb::list chains;
    for (const auto& backwards : kept) {
      nb::list chain;
      std::for_each(backwards.rbegin(), backwards.rend(), [&](auto& link) { chain.append(link); });
      chains.append(chain);
    }
    return chains;
  }

  const nb::tuple stops_;
  std::unordered_map<PyTypeObject*, Kind> kinds_;
  std::pair<PyTypeObject*, Kind> recent_[61] = {};
  std::unordered_set<PyObject*> seen_;
  std::deque<Node> nodes_;
  std::deque<size_t> queue_, dicts_;
  std::vector<size_t> found_;
};

}  // namespace

void BindWalk(nb::module_& module) {
  nb::class_<Walk>(module, "Walk").def(nb::init<nb::tuple>()).def("search", &Walk::Search);
}

}  // namespace tfplasma::python
