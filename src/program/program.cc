#include "oarlock/program.h"

#include <map>

#include "core/check.h"
#include "program/formats/load.h"
#include "program/formats/oarlock/file.h"
#include "program/interpreter.h"

namespace oarlock {
namespace {

namespace format = program::oarlock_format;
using program::StoredTensor;

// Stands in for a sublayer of the saved model, so that the state dict keeps its keys.
struct Part : nn::Layer {
  using Layer::add;
  using Layer::add_buffer;
  using Layer::add_parameter;
};

}  // namespace

Program::Program(std::shared_ptr<const program::Definition> definition, std::vector<Tensor> tensors)
    : definition_(std::move(definition)), tensors_(std::move(tensors)) {
  std::map<std::string, Part*> parts;
  // The sublayer that holds the tensor at `path`, made on demand; null for the Program itself.
  const auto owner_of = [&](const std::string& path) {
    Part* owner = nullptr;
    for (size_t start = 0, dot = 0; (dot = path.find('.', start)) != std::string::npos;
         start = dot + 1) {
      const std::string name = path.substr(start, dot - start);
      if (name.empty()) continue;  // Python lets a sublayer have no name.
      Part*& part = parts[path.substr(0, dot)];
      if (part == nullptr) part = owner != nullptr ? &owner->add(name, Part()) : &add(name, Part());
      owner = part;
    }
    return owner;
  };
  for (size_t i = 0; i < tensors_.size(); ++i) {
    const StoredTensor& stored = definition_->tensors[i];
    if (stored.role == StoredTensor::Role::kConstant) continue;
    Tensor& x = tensors_[i];
    for (const std::string& path : stored.names) {
      Part* owner = owner_of(path);
      const std::string name = path.substr(path.rfind('.') + 1);
      if (stored.role == StoredTensor::Role::kParameter && is_inexact(x.dtype())) {
        x = owner != nullptr ? owner->add_parameter(name, x) : add_parameter(name, x);
      } else {
        x = owner != nullptr ? owner->add_buffer(name, x) : add_buffer(name, x);
      }
    }
    x.set_stop_gradient(stored.stop_gradient);
  }
  eval();
}

Program Program::load(const std::string& path) try {
  program::Contents contents = program::load(path);
  return {std::move(contents.definition), std::move(contents.tensors)};
} catch (Error& error) {
  error.called_from("Program::load");
  throw;
}

void Program::save(const std::string& prefix) const try {
  format::write_file({definition_, tensors_}, prefix);
} catch (Error& error) {
  error.called_from("Program::save");
  throw;
}

Tensor Program::forward(const Tensor& x) {
  const program::Graph& graph = definition_->graph(program::kForward, training());
  check_type(graph.body.outputs.size() == 1, "program", "there are {} outputs; call run()",
             graph.body.outputs.size());
  return run({x})[0];
}

std::vector<Tensor> Program::run(const std::vector<Tensor>& inputs) const {
  return run_method(program::kForward, inputs);
}

std::vector<Tensor> Program::run_method(std::string_view name,
                                        const std::vector<Tensor>& inputs) const {
  return program::run(*definition_, name, training(), tensors_, inputs);
}

}  // namespace oarlock
