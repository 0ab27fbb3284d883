// Saved programs. oarlock/jit wraps these.
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <span>
#include <utility>

#include "bindings/support/casters.h"
#include "oarlock/ops/elementwise/arithmetic.h"
#include "program/formats/oarlock/file.h"
#include "program/functions.h"

namespace oarlock::python {
namespace {

using Tensors = std::vector<Tensor>;

struct Program {
  std::shared_ptr<const program::Definition> definition;
};

void save(const Program& self, const Tensors& tensors, const nb::bytes& prefix) try {
  program::write_file({self.definition, tensors}, {prefix.c_str(), prefix.size()});
} catch (Error& error) {
  error.called_from("jit.save");
  throw;
}

std::pair<Program, Tensors> load(const nb::bytes& prefix) try {
  program::Contents contents = program::read_file({prefix.c_str(), prefix.size()});
  return {{contents.definition}, contents.tensors};
} catch (Error& error) {
  error.called_from("jit.load");
  throw;
}

std::map<std::string, std::vector<std::string>> parameters_by_function() {
  std::map<std::string, std::vector<std::string>> table;
  for (const auto& [name, function] : program::functions()) {
    std::vector<std::string>& names = table[name];
    for (const auto& parameter : function.parameters) names.push_back(parameter.name);
  }
  return table;
}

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

  // None before any call. Otherwise (args, kwargs) as an outline, or None if those were just the
  // tensors; and the shape and dtype of each tensor.
  nb::object read() const {
    return nest_.is_valid() ? nb::object(nb::make_tuple(nest_, tensors_)) : nb::none();
  }

 private:
  static constexpr int kMostItems = 1000;

  void add(nb::handle tensor) {
    tensors_.emplace_back(unwrap(tensor.ptr()).shape(), unwrap(tensor.ptr()).dtype());
  }

  // A copy with the class Tensor for each tensor, and NotImplemented for what is no plain value.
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

void bind_programs(nb::module_& module) {
  nb::class_<LastCall>(module, "LastCall")
      .def(nb::init<>())
      .def("note", &LastCall::note)
      .def("read", &LastCall::read, nb::sig("def read(self) -> Any"));
  nb::class_<Program>(module, "SavedProgram")
      .def("__init__",
           [](Program* self, std::string_view text) { new (self) Program{program::parse(text)}; })
      .def_prop_ro("text", [](const Program& self) { return self.definition->text; })
      .def("__reduce__",
           [](nb::handle self) {
             return nb::make_tuple(self.type(), nb::make_tuple(self.attr("text")));
           })
      .def("run",
           [](const Program& self, std::string_view method, bool training, const Tensors& tensors,
              const Tensors& inputs) {
             return program::run(*self.definition, method, training, tensors, inputs);
           })
      .def("check", [](const Program& self, std::string_view method,
                       bool training) { self.definition->graph(method, training); })
      .def("save", save);
  module.def("load_program", load);
  module.def("program_functions", parameters_by_function);
}

}  // namespace oarlock::python
