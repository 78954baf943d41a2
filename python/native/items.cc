#include <cstring>
#include <unordered_set>

#include "python/native/arrays.h"
#include "python/native/bindings.h"
#include "python/native/item_cursor.h"

namespace tfplasma::python {
namespace {

nb::object Checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

// Raises RecursionError for an item that holds itself.
struct Descent {
  Descent() {
    if (Py_EnterRecursiveCall(" in an item") != 0) throw nb::python_error();
  }
  ~Descent() { Py_LeaveRecursiveCall(); }
};

// Makes copies of items that a source's later writes cannot reach.
class Copier {
 public:
  // `copy_other` is called with each large array and each part whose type this class does not know,
  // and with whether no one else refers to it. If it is None, those and all arrays stay as they
  // are.
  //
  // To add a reference to an object writes to its page, and a forked process then gets a copy of
  // that page. With `spares_pages`, short strings and numbers are made anew instead.
  Copier(nb::handle copy_other, bool spares_pages)
      : copy_other_(copy_other), spares_pages_(spares_pages) {}

  // `parent_is_ours` says that no one else can reach whatever holds the caller's reference.
  nb::object Copy(PyObject* value, bool parent_is_ours) const {
    const bool is_ours = parent_is_ours && Py_REFCNT(value) == 1;
    if (IsAtom(value)) return spares_pages_ ? MakeAnew(value) : nb::borrow(value);
    if (IsPlainArray(value)) {
      if (copy_other_.is_none() || (is_ours && HasItsOwnMemory(value))) return nb::borrow(value);
      if (ByteSizeOf(value) < kLargeArray) return CopyOfArray(value);
    }
    const Descent descent;
    // Another thread may drop the value while `copy_other_` runs. A worker has no such thread.
    const nb::object kept = spares_pages_ ? nb::object() : nb::borrow(value);
    if (PyTuple_CheckExact(value)) return CopyTuple(value, is_ours);
    if (PyList_CheckExact(value)) return CopyList(value, is_ours);
    if (PyDict_CheckExact(value)) return CopyDict(value, is_ours);
    return copy_other_.is_none() ? nb::borrow(value) : copy_other_(nb::handle(value), is_ours);
  }

 private:
  static constexpr Py_ssize_t kPage = 4096, kLargeArray = 1 << 20;

  static bool IsAtom(PyObject* value) {
    return PyLong_CheckExact(value) || PyUnicode_CheckExact(value) || PyFloat_CheckExact(value) ||
           PyBytes_CheckExact(value) || PyBool_Check(value) || value == Py_None;
  }

  static nb::object MakeAnew(PyObject* atom) {
    if (PyFloat_CheckExact(atom)) return Checked(PyFloat_FromDouble(PyFloat_AsDouble(atom)));
    if (PyLong_CheckExact(atom)) {
      int overflow;
      const long number = PyLong_AsLongAndOverflow(atom, &overflow);
      if (overflow == 0) return Checked(PyLong_FromLong(number));
    } else if (PyBytes_CheckExact(atom) && PyBytes_Size(atom) < kPage) {
      return Checked(PyBytes_FromStringAndSize(PyBytes_AsString(atom), PyBytes_Size(atom)));
    } else if (PyUnicode_CheckExact(atom) && PyUnicode_GetLength(atom) < kPage) {
      wchar_t text[kPage];
      return Checked(PyUnicode_FromWideChar(text, PyUnicode_AsWideChar(atom, text, kPage)));
    }
    return nb::borrow(atom);
  }

  nb::object CopyTuple(PyObject* tuple, bool is_ours) const {
    const Py_ssize_t size = PyTuple_Size(tuple);
    nb::object copy = Checked(PyTuple_New(size));
    for (Py_ssize_t i = 0; i < size; ++i) {
      PyTuple_SetItem(copy.ptr(), i, Copy(PyTuple_GetItem(tuple, i), is_ours).release().ptr());
    }
    return copy;
  }

  nb::object CopyList(PyObject* list, bool is_ours) const {
    nb::list copy;
    for (Py_ssize_t i = 0; i < PyList_Size(list); ++i) {
      copy.append(Copy(PyList_GetItem(list, i), is_ours));
    }
    return copy;
  }

  nb::object CopyDict(PyObject* dict, bool is_ours) const {
    nb::dict copy;
    PyObject *key, *value;
    for (Py_ssize_t place = 0; PyDict_Next(dict, &place, &key, &value);) {
      const nb::object kept_key = nb::borrow(key);
      copy[kept_key] = Copy(value, is_ours);
    }
    return copy;
  }

  const nb::handle copy_other_;
  const bool spares_pages_;
};

// Returns a copy of source[index] for each index.
nb::list FetchItems(nb::handle source, const nb::list& indices, nb::handle cursor_buffer,
                    nb::handle copy_other) {
  const Copier copier(copy_other, false);
  const ItemCursor cursor(cursor_buffer);
  nb::list items;
  for (const nb::handle index : indices) {
    cursor.item() = nb::cast<int64_t>(index);
    items.append(copier.Copy(Checked(PyObject_GetItem(source.ptr(), index.ptr())).ptr(), true));
  }
  return items;
}

// Returns copies of an iterator's next `count` items, or of all that are left.
nb::list NextItems(nb::handle iterator, size_t count, nb::handle cursor_buffer,
                   nb::handle copy_other) {
  if (!PyIter_Check(iterator.ptr())) throw nb::type_error("it is not an iterator");
  const Copier copier(copy_other, false);
  const ItemCursor cursor(cursor_buffer);
  nb::list items;
  for (; items.size() < count; cursor.item() = cursor.item() + 1) {
    const nb::object item = nb::steal(PyIter_Next(iterator.ptr()));
    if (PyErr_Occurred()) throw nb::python_error();
    if (!item.is_valid()) break;
    items.append(copier.Copy(item.ptr(), true));
  }
  return items;
}

// Returns an entry of a list or of a vector of objects, with no new reference.
PyObject* EntryOf(nb::handle entries, Py_ssize_t index) {
  PyObject* const entry = IsPlainArray(entries.ptr()) ? ObjectAt(entries.ptr(), index)
                                                      : PyList_GetItem(entries.ptr(), index);
  if (entry == nullptr) throw nb::python_error();
  return entry;
}

// Is FetchItems for a list or a vector of objects. See Copier for `spares_pages`.
nb::list CopyEntries(nb::handle entries, const nb::list& indices, bool spares_pages,
                     nb::handle copy_other) {
  const Copier copier(copy_other, spares_pages);
  nb::list items;
  for (const nb::handle index : indices) {
    items.append(copier.Copy(EntryOf(entries, nb::cast<Py_ssize_t>(index)), false));
  }
  return items;
}

// Returns a hash of how a value nests, and of the types of its leaves. Of a long list it looks at
// only some entries.
uint64_t FormOf(PyObject* value, int depth) {
  constexpr uint64_t kOdd = 0x9E3779B97F4A7C15;
  constexpr Py_ssize_t kSampledEntries = 16;
  uint64_t form = reinterpret_cast<uintptr_t>(Py_TYPE(value)) * kOdd;
  const auto mixed = [&](PyObject* part, uint64_t salt) {
    const uint64_t hash = (FormOf(part, depth - 1) + salt) * kOdd;
    return hash ^ hash >> 29;
  };
  if (depth == 0) return form;
  if (PyLong_CheckExact(value)) {
    int overflow;
    PyLong_AsLongAndOverflow(value, &overflow);
    form += overflow;
  } else if (PyTuple_Check(value)) {
    for (Py_ssize_t i = 0; i < PyTuple_Size(value); ++i) {
      form += mixed(PyTuple_GetItem(value, i), i);
    }
  } else if (PyDict_Check(value)) {
    PyObject *key, *part;
    for (Py_ssize_t place = 0; PyDict_Next(value, &place, &key, &part);) {
      form += mixed(part, PyUnicode_CheckExact(key) ? PyObject_Hash(key) : 0);
    }
  } else if (PyList_Check(value)) {
    const Py_ssize_t size = PyList_Size(value);
    uint64_t forms = 0;
    for (Py_ssize_t i = 0; i < size; i += size / kSampledEntries + 1) {
      forms |= mixed(PyList_GetItem(value, i), 0);
    }
    form += forms;
  }
  return form;
}

// Returns the index of the first entry of each form, up to `most` of them.
nb::list FirstOfEachForm(nb::handle entries, size_t most) {
  constexpr int kDepth = 6;
  std::unordered_set<uint64_t> forms;
  std::vector<int64_t> firsts;
  uint64_t previous = 0;
  for (size_t i = 0, size = nb::len(entries); i < size && firsts.size() < most; ++i) {
    const uint64_t form = FormOf(EntryOf(entries, i), kDepth);
    if (std::exchange(previous, form) != form && forms.insert(form).second) firsts.push_back(i);
  }
  return ToList(firsts);
}

// Returns whether the values are plain arrays whose bytes, one after another, make their stack.
bool RowsAreAlike(const nb::tuple& rows) {
  for (const nb::handle row : rows) {
    if (!IsPlainArray(row) || !AreAlike(rows[0], row)) return false;
  }
  return rows.size() > 0 && !nb::cast<bool>(rows[0].attr("dtype").attr("hasobject"));
}

// Stacks rows for which RowsAreAlike holds into a C-contiguous array of their dtype.
void CopyRows(const nb::tuple& rows, nb::handle out) {
  if (!RowsAreAlike(rows) || !IsPlainArray(out) || !AreAlike(out, out)) {
    throw nb::value_error("the arrays are not plain and alike");
  }
  const size_t size = ByteSizeOf(rows[0]);
  if (static_cast<size_t>(ByteSizeOf(out)) != size * rows.size()) {
    throw nb::value_error("the rows do not fill the array");
  }
  for (size_t i = 0; i < rows.size(); ++i) {
    std::memcpy(DataOf(out) + i * size, DataOf(rows[i]), size);
  }
}

}  // namespace

void BindItems(nb::module_& module) {
  module.def("fetch_items", FetchItems);
  module.def("next_items", NextItems, nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  module.def("copy_entries", CopyEntries, nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  module.def("first_of_each_form", FirstOfEachForm);
  module.def("rows_are_alike", RowsAreAlike);
  module.def("copy_rows", CopyRows);
}

}  // namespace tfplasma::python
