// Saved programs. oarlock/jit wraps these.
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <utility>

#include "bindings/support/casters.h"
#include "oarlock/ops/elementwise/arithmetic.h"
#include "program/formats/load.h"
#include "program/formats/locate.h"
#include "program/formats/oarlock/file.h"
#include "program/formats/oarlock/parse.h"
#include "program/formats/oarlock/vocabulary.h"
#include "program/formats/paddle/file.h"
#include "program/interpreter.h"

namespace oarlock::python {
namespace {

namespace format = program::oarlock_format;
using Tensors = std::vector<Tensor>;

struct Program {
  std::shared_ptr<const program::Definition> definition;
};

void save(const Program& self, const Tensors& tensors, const nb::bytes& prefix) try {
  format::write_file({self.definition, tensors}, {prefix.c_str(), prefix.size()});
} catch (Error& error) {
  error.called_from("jit.save");
  throw;
}

void save_for_paddle(const nb::bytes& prefix, std::string_view text, const Tensors& weights) try {
  program::paddle_format::write_files({prefix.c_str(), prefix.size()}, text, weights);
} catch (Error& error) {
  error.called_from("jit.save");
  throw;
}

// The program, its tensors and Paddle's names for them.
std::tuple<Program, Tensors, std::vector<nb::bytes>> load(const nb::bytes& prefix) try {
  program::Contents contents = program::load({prefix.c_str(), prefix.size()});
  std::vector<nb::bytes> names;
  names.reserve(contents.tensor_names.size());
  for (const std::string& name : contents.tensor_names)
    names.emplace_back(name.data(), name.size());
  return {{contents.definition}, contents.tensors, names};
} catch (Error& error) {
  error.called_from("jit.load");
  throw;
}

}  // namespace

void bind_frozen_programs(nb::module_& module);

void bind_programs(nb::module_& module) {
  nb::class_<Program>(module, "SavedProgram")
      .def("__init__",
           [](Program* self, std::string_view text) { new (self) Program{format::parse(text)}; })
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
  module.def("program_signatures", format::signatures);
  module.def("stored_name", format::stored_name);
  module.def("save_for_paddle", save_for_paddle);
  module.def("has_paddle_program", [](const nb::bytes& prefix) {
    return program::has_paddle_program({prefix.c_str(), prefix.size()});
  });
  bind_frozen_programs(module);
}

}  // namespace oarlock::python
