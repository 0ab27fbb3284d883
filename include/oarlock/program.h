// Running and training a model that jit.save wrote, here or in Paddle, without its source.
// For inference alone, c_api.h is faster.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "oarlock/nn/layer.h"

namespace oarlock {
namespace program {
struct Definition;
}

// A layer with the saved model's parameters and buffers, under the same keys. It starts in eval
// mode. Gradients of any order flow through it. Running it in a mode that could not be saved is an
// Error that gives the cause.
//
//   Program net = Program::load("out/net");
//   net.train();
//   mse_loss(net(x), y).backward();
class Program : public nn::Layer {
 public:
  // `path` is a .oarlock file or Paddle's .json or .pdmodel, its name without the extension, or a
  // folder with one model. A damaged file, or one of a newer version, is an Error.
  static Program load(const std::string& path);
  // Writes `prefix` + ".oarlock", with the present weights. A failure leaves an existing file as it
  // was.
  void save(const std::string& prefix) const;

  // For a program of one input and one output.
  Tensor forward(const Tensor& x) override;
  // Nested inputs and outputs are flat here, in order; those of a dict, by sorted key for inputs.
  std::vector<Tensor> run(const std::vector<Tensor>& inputs) const;
  // As `run`, for another static method of the saved layer.
  std::vector<Tensor> run_method(std::string_view name, const std::vector<Tensor>& inputs) const;

 private:
  Program(std::shared_ptr<const program::Definition> definition, std::vector<Tensor> tensors);

  std::shared_ptr<const program::Definition> definition_;
  std::vector<Tensor> tensors_;
};

}  // namespace oarlock
