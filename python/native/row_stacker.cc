#include <cstring>

#include "python/native/arrays.h"
#include "python/native/bindings.h"
#include "python/native/item_cursor.h"
#include "python/native/torch_tensors.h"

namespace tfplasma::python {
namespace {

constexpr int kDeepestItem = 8;

// What every item must have at one place: the same container, or a leaf of one type and layout.
struct Form {
  enum Kind { kTuple, kDict, kInt, kFloat, kBool, kScalar, kArray, kTensor };

  Kind kind;
  nb::object type;
  std::vector<nb::object> keys = {};
  std::vector<Form> parts = {};
  TensorType tensor_type = 0;
};

// One leaf of each item.
struct Column {
  DType dtype;
  Shape row_shape;
  size_t row_size;
};

// Returns nothing if a part of the item is of a type that this file does not know.
std::optional<Form> FormOfItem(nb::handle item, nb::handle numpy_scalar, int depth) {
  Form form{Form::kTuple, nb::borrow(item.type())};
  const auto add_part = [&](nb::handle value) {
    auto part = depth < kDeepestItem ? FormOfItem(value, numpy_scalar, depth + 1) : std::nullopt;
    if (part) form.parts.push_back(std::move(*part));
    return part.has_value();
  };
  if (PyTuple_CheckExact(item.ptr())) {
    for (const nb::handle part : nb::borrow<nb::tuple>(item)) {
      if (!add_part(part)) return std::nullopt;
    }
  } else if (PyDict_CheckExact(item.ptr())) {
    form.kind = Form::kDict;
    for (const auto [key, part] : nb::borrow<nb::dict>(item)) {
      if (!PyUnicode_CheckExact(key.ptr()) || !add_part(part)) return std::nullopt;
      form.keys.push_back(nb::borrow(key));
    }
  } else if (PyLong_CheckExact(item.ptr())) {
    form.kind = Form::kInt;
  } else if (PyFloat_CheckExact(item.ptr())) {
    form.kind = Form::kFloat;
  } else if (PyBool_Check(item.ptr())) {
    form.kind = Form::kBool;
  } else if (IsPlainArray(item)) {
    form.kind = Form::kArray;
  } else if (nb::isinstance(item, numpy_scalar)) {
    form.kind = Form::kScalar;
  } else if (const std::optional<TorchView> tensor = ViewIfTorchTensor(item)) {
    form.kind = Form::kTensor;
    form.tensor_type = tensor->type;
  } else {
    return std::nullopt;
  }
  return form;
}

// Copies one item into a row of the arrays that start at `starts`. With no starts it only checks
// the item. Its functions return false if a value is unlike the form.
class RowCopy {
 public:
  RowCopy(const std::vector<Column>& columns, const std::vector<char*>& starts, size_t row)
      : columns_(columns), starts_(starts), row_(row) {}

  bool CopyItem(const Form& form, nb::handle item) {
    return Copy(form, item) && next_column_ == columns_.size();
  }

 private:
  bool Copy(const Form& form, nb::handle value) {
    if (!value.type().is(form.type)) return false;
    if (form.kind == Form::kTuple) return CopyTuple(form, value);
    if (form.kind == Form::kDict) return CopyDict(form, value);
    return next_column_ < columns_.size() && CopyLeaf(form, value, next_column_++);
  }

  bool CopyTuple(const Form& form, nb::handle tuple) {
    if (static_cast<size_t>(PyTuple_Size(tuple.ptr())) != form.parts.size()) return false;
    for (size_t i = 0; i < form.parts.size(); ++i) {
      if (!Copy(form.parts[i], PyTuple_GetItem(tuple.ptr(), i))) return false;
    }
    return true;
  }

  bool CopyDict(const Form& form, nb::handle dict) {
    if (static_cast<size_t>(PyDict_Size(dict.ptr())) != form.parts.size()) return false;
    PyObject *key, *part;
    Py_ssize_t place = 0;
    for (size_t i = 0; i < form.parts.size(); ++i) {
      if (!PyDict_Next(dict.ptr(), &place, &key, &part) || !PyUnicode_CheckExact(key) ||
          !form.keys[i].equal(nb::handle(key)) || !Copy(form.parts[i], nb::borrow(part))) {
        return false;
      }
    }
    return true;
  }

  bool CopyLeaf(const Form& form, nb::handle value, size_t leaf) const {
    const Column& column = columns_[leaf];
    const auto put = [&](const void* bytes, size_t size) {
      if (size != column.row_size) return false;
      if (size > 0 && !starts_.empty()) std::memcpy(starts_[leaf] + row_ * size, bytes, size);
      return true;
    };
    const auto put_number = [&](auto number) { return put(&number, sizeof(number)); };
    switch (form.kind) {
      case Form::kInt: {
        int overflow;
        const int64_t number = PyLong_AsLongLongAndOverflow(value.ptr(), &overflow);
        return overflow == 0 && column.dtype == DType::kInt64 && put_number(number);
      }
      case Form::kFloat:
        return put_number(PyFloat_AsDouble(value.ptr()));
      case Form::kBool:
        return put_number(value.ptr() == Py_True);
      case Form::kScalar: {
        const BorrowedBytes scalar(value);
        return put(scalar.bytes().data(), scalar.bytes().size());
      }
      case Form::kArray: {
        const nb::object dense = AreAlike(value, value) ? nb::borrow(value) : value.attr("copy")();
        const auto array = ViewIfPlain(dense, column.dtype);
        return array && array->shape == column.row_shape &&
               put(array->bytes.data(), array->bytes.size());
      }
      default: {
        const auto tensor = ViewIfTorchTensor(value);
        return tensor && tensor->type == form.tensor_type && tensor->shape == column.row_shape &&
               put(tensor->bytes.data(), tensor->bytes.size());
      }
    }
  }

  const std::vector<Column>& columns_;
  const std::vector<char*>& starts_;
  const size_t row_;
  size_t next_column_ = 0;
};

struct RowStacker {
  bool Fits(nb::handle item) const { return RowCopy(columns, {}, 0).CopyItem(form, item); }

  // Fills a row of `arrays` from `first`, and one from source[index] for each later index. It
  // returns nothing if all rows are filled, and else the first row that is not, with its item.
  nb::object Fill(nb::handle source, nb::handle first, const nb::list& indices,
                  nb::handle cursor_buffer, const nb::list& arrays) const {
    std::vector<char*> starts;
    for (size_t i = 0; i < columns.size(); ++i) {
      const nb::object array = arrays[i];
      const auto view = ViewIfPlain(array, columns[i].dtype);
      if (!view || view->bytes.size() != indices.size() * columns[i].row_size) {
        throw nb::value_error("an array does not have a row for each item");
      }
      starts.push_back(DataOf(array));
    }
    const ItemCursor cursor(cursor_buffer);
    for (size_t row = 0; row < indices.size(); ++row) {
      nb::object item = nb::borrow(first);
      if (row > 0) {
        const nb::object index = indices[row];
        cursor.item() = nb::cast<int64_t>(index);
        item = source[index];
      }
      if (!RowCopy(columns, starts, row).CopyItem(form, item)) return nb::make_tuple(row, item);
    }
    return nb::none();
  }

  Form form;
  std::vector<Column> columns;
};

// Returns a stacker for items like this one, or None. Each of `leaves` has the number of a dtype, a
// shape and a size in bytes.
nb::object RowStackerFor(nb::handle item, const nb::list& leaves, nb::handle numpy_scalar) {
  auto form = FormOfItem(item, numpy_scalar, 0);
  if (!form) return nb::none();
  RowStacker stacker{std::move(*form), {}};
  for (const nb::handle leaf : leaves) {
    stacker.columns.push_back(
        {static_cast<DType>(nb::cast<int>(leaf[0])), ToShape(leaf[1]), nb::cast<size_t>(leaf[2])});
  }
  return stacker.Fits(item) ? nb::cast(std::move(stacker)) : nb::none();
}

}  // namespace

void BindRowStacker(nb::module_& module) {
  nb::class_<RowStacker>(module, "RowStacker")
      .def("fits", &RowStacker::Fits, nb::arg().none())
      .def("fill", &RowStacker::Fill);
  module.def("row_stacker_for", RowStackerFor);
}

}  // namespace tfplasma::python
