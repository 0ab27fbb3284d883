// Transforms of functions: derivatives in either direction, and vmap. They nest in any order, their
// results can be differentiated again, and they compile under to_static.
//
//   const auto energy = [](const Tensor& x) { return x.sin().square().sum(); };
//   const Tensor forces = func::vmap(func::grad(energy))(points);
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "oarlock/autograd/derivatives.h"

namespace oarlock::func {

// What vmap does if the function draws random numbers.
enum class Randomness : uint8_t { kError, kSame, kDifferent };

struct VmapOptions {
  Randomness randomness = Randomness::kError;
  int64_t chunk_size = 0;  // To save memory, the most samples that run at once. Zero means all.
};

// ---- Functions of one tensor

using Function = std::function<Tensor(const Tensor&)>;

// `f` gives a real number.
Function grad(Function f);
// `f` on each slice along axis 0, stacked, but with one call.
Function vmap(Function f, const VmapOptions& options = {});
// These two give the axes of the result, then those of the argument. jacrev costs as much as one
// call for each element of the result, and jacfwd for each of the argument.
Function jacrev(Function f);
Function jacfwd(Function f);
Function hessian(Function f);
// For each element of the result, the sum of its second derivatives by each element of the
// argument. It takes one forward pass, which carries the Jacobian and the Laplacian.
Function laplacian(Function f);

// ---- Functions of several tensors

struct Batches {
  std::vector<Tensor> outputs;
  std::vector<bool> is_batched;  // Otherwise that output is the same for all samples.
};
// Maps over axis 0 of each input.
Batches vmap(const TensorsFunction& f, const std::vector<Tensor>& inputs,
             const VmapOptions& options = {});
// For each op that vmap has run in a loop over the samples: how often it did.
std::map<std::string, int64_t> loop_fallbacks();

// The outputs, and their derivatives along `tangents`, by forward mode. If `strict`, an output
// that does not depend on the inputs is an error.
JacobianProduct jvp(const TensorsFunction& f, const std::vector<Tensor>& inputs,
                    const std::vector<Tensor>& tangents, bool strict = false);

// Calls `f` once, and gives any number of products with its Jacobian.
class Pullback {
 public:
  Pullback(const TensorsFunction& f, const std::vector<Tensor>& inputs);

  std::vector<Tensor> outputs() const;
  // The gradient of each input, given one for each output. An undefined one is zero.
  std::vector<Tensor> operator()(const std::vector<Tensor>& cotangents) const;
  // The gradients of the first output, which is a real number.
  std::vector<Tensor> gradients() const;

 private:
  std::vector<Tensor> variables_;
  std::vector<Tensor> outputs_;
  bool is_tracked_;  // The caller's graph leads into the outputs.
};

struct Jacobians {
  std::vector<Tensor> outputs;
  std::vector<std::vector<Tensor>> blocks;  // [i][j] is that of output i by input j.
};
// `wanted` says how many of the first outputs get a Jacobian. It is asked after the call.
using OutputCount = std::function<size_t()>;
Jacobians jacrev(const TensorsFunction& f, const std::vector<Tensor>& inputs,
                 int64_t chunk_size = 0, const OutputCount& wanted = {});
Jacobians jacfwd(const TensorsFunction& f, const std::vector<Tensor>& inputs,
                 Randomness randomness = Randomness::kError);

// The outputs, and the Laplacian of each.
JacobianProduct laplacian(const TensorsFunction& f, const Tensor& input);

}  // namespace oarlock::func
