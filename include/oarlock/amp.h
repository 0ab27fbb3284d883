// Mixed precision:
//
//   amp::GradScaler scaler;
//   Tensor loss;
//   {
//     const amp::AutoCast autocast({.dtype = kFloat16});
//     loss = cross_entropy(net(x), labels);
//   }
//   scaler.scale(loss).backward();
//   scaler.step(optimizer);
//   scaler.update();
//   optimizer.clear_grad();
//
// Both work on every place, the CPU too. docs/amp.md says which op runs in which dtype.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "oarlock/tensor.h"

namespace oarlock {
class CastPolicy;
}
namespace oarlock::optim {
class Optimizer;
}

namespace oarlock::amp {

enum class Level : uint8_t {
  kO0,  // Nothing is cast.
  kOD,  // Products and convolutions run in 16 bits, and all else in float32.
  kO1,  // Sums, exponentials and losses run in float32, and the rest follows its operands.
  kO2,  // Those too follow their operands.
};

struct AutoCastOptions {
  Level level = Level::kO1;
  DType dtype = kFloat16;
  // Further ops to run in `dtype`, and in float32, by their names here or in Paddle.
  std::vector<std::string> white_list = {};
  std::vector<std::string> black_list = {};
  // With false, at kO2, ops that would follow their operands run in `dtype`.
  bool use_promote = true;
};

// For as long as this lives, ops of this thread cast their float32 and 16-bit operands. It replaces
// an outer one.
class AutoCast {
 public:
  explicit AutoCast(const AutoCastOptions& options = {});
  AutoCast(const AutoCast&) = delete;
  AutoCast& operator=(const AutoCast&) = delete;
  ~AutoCast();

 private:
  const CastPolicy* outer_;
};

struct GradScalerOptions {
  double init_loss_scaling = 65536;
  double incr_ratio = 2;
  double decr_ratio = 0.5;
  int64_t incr_every_n_steps = 2000;
  int64_t decr_every_n_nan_or_inf = 1;
  bool use_dynamic_loss_scaling = true;
};

// Scales a loss up, so that small gradients survive in float16, and skips the steps whose gradients
// overflowed.
class GradScaler {
 public:
  struct State {
    double scale;
    int64_t incr_count = 0;  // Steps in a row without overflow, since the scale changed.
    int64_t decr_count = 0;  // The same, with overflow.
  };

  explicit GradScaler(const GradScalerOptions& options = {});
  GradScaler(const GradScaler&) = delete;
  GradScaler& operator=(const GradScaler&) = delete;

  // The loss times the scale, in at least float32.
  Tensor scale(const Tensor& loss) const;
  // Divides the gradients by the scale, in place. Needed only to use them before step().
  void unscale(const optim::Optimizer& optimizer);
  // Steps unless a gradient holds an Inf or NaN, and says whether it did. It reads one number.
  bool step(optim::Optimizer& optimizer);
  // Adjusts the scale, after all optimizers have had their turn.
  void update();

  // For optimizers of other kinds, which `key` tells apart. The caller steps if allow_step() says
  // so.
  void unscale(const void* key, const std::vector<Tensor>& parameters);
  bool allow_step(const void* key, const std::vector<Tensor>& parameters);
  bool has_unscaled(const void* key) { return turn_of(key) != nullptr; }
  // As update(), but the scale stays.
  void end_step() { turns_.clear(); }
  // The float32 tensor that holds the scale. A write to it sets the scale.
  const Tensor& live_scale() const { return scale_; }

  const GradScalerOptions& options() const { return options_; }
  // The scale stays as it is.
  void set_options(const GradScalerOptions& options);
  State state() const;
  void set_state(const State& state);

 private:
  // One optimizer's part in the current step.
  struct Turn {
    const void* key;
    Tensor squares;  // The sum over its unscaled gradients, until it is read.
    bool is_finite = true;
    bool has_stepped = false;

    bool read();
  };

  Turn* turn_of(const void* key);

  GradScalerOptions options_;
  int64_t incr_count_ = 0;
  int64_t decr_count_ = 0;
  Tensor scale_;  // A tensor, so that a static function that is skipped still sees it change.
  std::vector<Turn> turns_;
};

}  // namespace oarlock::amp
