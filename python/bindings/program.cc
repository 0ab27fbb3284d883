// Saved programs. oarlock/jit wraps these.
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "program/file.h"
#include "program/functions.h"
#include "tensor_caster.h"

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

}  // namespace

void bind_programs(nb::module_& module) {
  nb::class_<Program>(module, "SavedProgram")
      .def("__init__",
           [](Program* self, std::string_view text) { new (self) Program{program::parse(text)}; })
      .def_prop_ro("text", [](const Program& self) { return self.definition->text; })
      .def("__reduce__",
           [](nb::handle self) {
             return nb::make_tuple(self.type(), nb::make_tuple(self.attr("text")));
           })
      .def("run",
           [](const Program& self, bool training, const Tensors& tensors, const Tensors& inputs) {
             return program::run(*self.definition, training, tensors, inputs);
           })
      .def("save", save);
  module.def("load_program", load);
  module.def("program_functions", parameters_by_function);
}

}  // namespace oarlock::python
