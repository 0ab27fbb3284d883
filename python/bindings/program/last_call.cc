#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <span>
#include <utility>

#include "bindings/support/casters.h"

namespace oarlock::python {
namespace {

// The arguments of a static function's latest call, for jit.save without an input_spec. It keeps
// no tensor alive, and allocates nothing when the arguments are all tensors.
class LastCall {
 public:
  void note(const nb::tuple& args, const nb::dict& kwargs) {
    tensors_.clear();
    const std::span items(PySequence_Fast_ITEMS(args.ptr()), args.size());
    if (kwargs.empty() && std::ranges::all_of(items, is_tensor)) {
      for (PyObject* item : items) add(item);
      nest_ = nb::none();
    } else {
      int budget = kMostItems;
      nest_ = outline(nb::make_tuple(args, kwargs), budget);
    }
  }

  // None before any call. Otherwise a pair: the outline of (args, kwargs), which is None if they
  // were only positional tensors; and the shape and dtype of each tensor.
  nb::object read() const {
    return nest_.is_valid() ? nb::object(nb::make_tuple(nest_, tensors_)) : nb::none();
  }

 private:
  static constexpr int kMostItems = 1000;

  void add(nb::handle tensor) {
    tensors_.emplace_back(unwrap(tensor.ptr()).shape(), unwrap(tensor.ptr()).dtype());
  }

  // A copy of a nest, with the class Tensor in place of each tensor, and NotImplemented in place of
  // any leaf other than None, a number or a string.
  nb::object outline(nb::handle value, int& budget) {
    PyObject* object = value.ptr();
    const bool is_dict = PyDict_CheckExact(object);
    if (is_tensor(object)) {
      add(value);
      return nb::borrow(nb::handle(tensor_type));
    }
    if (!is_dict && !PyList_CheckExact(object) && !PyTuple_CheckExact(object)) {
      const bool is_plain = value.is_none() || PyBool_Check(object) || PyLong_CheckExact(object) ||
                            PyFloat_CheckExact(object) || PyUnicode_CheckExact(object);
      return is_plain ? nb::borrow(value) : nb::not_implemented();
    }
    if (std::cmp_greater(nb::len(value), budget)) return nb::not_implemented();
    budget -= static_cast<int>(nb::len(value));
    if (is_dict) {
      nb::dict entries;
      for (const auto [key, item] : nb::borrow<nb::dict>(value)) {
        if (!PyUnicode_CheckExact(key.ptr()) && !PyLong_CheckExact(key.ptr()))
          return nb::not_implemented();
        entries[key] = outline(item, budget);
      }
      return entries;
    }
    nb::list items;
    for (const nb::handle item : value) items.append(outline(item, budget));
    return PyList_CheckExact(object) ? nb::object(items) : nb::object(nb::tuple(items));
  }

  nb::object nest_;
  std::vector<std::pair<Dims, DType>> tensors_;
};

}  // namespace

void bind_last_call(nb::module_& module) {
  nb::class_<LastCall>(module, "LastCall")
      .def(nb::init<>())
      .def("note", &LastCall::note)
      .def("read", &LastCall::read, nb::sig("def read(self) -> Any"));
}

}  // namespace oarlock::python
