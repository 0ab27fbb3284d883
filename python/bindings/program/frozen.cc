// Programs for inference. oarlock/inference wraps these.
#include <nanobind/stl/map.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings/support/casters.h"
#include "core/arena.h"
#include "core/interpreter.h"
#include "program/formats/load.h"
#include "program/formats/paddle/file.h"
#include "program/frozen.h"
#include "program/functions.h"

namespace oarlock::python {
namespace {

namespace paddle_format = program::paddle_format;
using program::FrozenProgram;
using program::Purpose;

std::string text_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

// Names come from a file, so they may not be UTF-8.
nb::object name_from(const std::string& name) {
  return nb::steal(PyUnicode_DecodeUTF8(name.data(), std::ssize(name), "replace"));
}

nb::tuple port(const std::string& name, std::optional<DType> dtype, const Shape& shape) {
  if (!dtype) return nb::make_tuple(name_from(name), nb::none(), nb::none());
  return nb::make_tuple(name_from(name), std::string(dtype_name(*dtype)),
                        std::vector(shape.begin(), shape.end()));
}

template <class Ports>
nb::list ports(const Ports& all) {
  nb::list list;
  for (const auto& one : all) list.append(port(one.name, one.dtype, one.shape));
  return list;
}

template <class Names>
nb::list names(const Names& all) {
  nb::list list;
  for (const std::string& name : all) list.append(name_from(name));
  return list;
}

// `source` is "path", "files" or "bytes"; the last two take a program and its weights.
FrozenProgram freeze(const std::string& source, const nb::bytes& first, const nb::bytes& second,
                     uint8_t place, bool optimizes) try {
  const std::string_view model(first.c_str(), first.size());
  const std::string_view weights(second.c_str(), second.size());
  const LongKernelScope unlocked;
  const auto read = [&] {
    if (source == "bytes") return paddle_format::read_bytes(model, weights, Purpose::kInference);
    if (source == "path") return program::load(std::string(model), Purpose::kInference);
    return paddle_format::read_files(std::string(model), std::string(weights), Purpose::kInference);
  };
  return {read(), {{place}, optimizes}};
} catch (Error& error) {
  error.called_from("create_predictor");
  throw;
}

std::vector<Tensor> run(const FrozenProgram& self, const std::vector<Tensor>& inputs, int threads) {
  const LongKernelScope unlocked;
  return self.run(inputs, threads);
}

std::vector<std::string> calls(const FrozenProgram& self) {
  std::vector<std::string> found;
  for (const program::Step& step : self.graph().body.steps) found.push_back(step.function->name);
  return found;
}

nb::tuple summarize(const nb::bytes& path) {
  const program::Summary summary = program::summarize(text_of(path));
  nb::dict counts;
  for (const auto& [name, count] : summary.op_counts) counts[name_from(name)] = count;
  return nb::make_tuple(ports(summary.inputs), ports(summary.outputs), counts,
                        names(summary.unsupported));
}

}  // namespace

void bind_frozen_programs(nb::module_& module) {
  nb::class_<FrozenProgram>(module, "FrozenProgram")
      .def_prop_ro("inputs", [](const FrozenProgram& self) { return ports(self.inputs()); })
      .def_prop_ro("output_names",
                   [](const FrozenProgram& self) { return names(self.output_names()); })
      .def_prop_ro("calls", calls)
      .def("run", run);
  module.def("freeze_program", freeze);
  module.def("call_in_arena", [](const nb::callable& function) {
    const ArenaScope arena;
    return function();
  });
  module.def("summarize_program", summarize);
  module.def("paddle_ops", paddle_format::supported_ops);
}

}  // namespace oarlock::python
