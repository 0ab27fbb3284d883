// Optimizers:
//
//   optim::Adam adam(net.parameters(), {.learning_rate = 1e-3});
//   loss.backward();
//   adam.step();
//   adam.clear_grad();
//
// Three options are common to all. `weight_decay` adds that multiple of a parameter to its
// gradient, except in AdamW and Lamb. `clip_norm` first scales the gradients down, in place, until
// their joint 2-norm is at most that. `multi_precision` keeps a float32 master copy of each 16-bit
// parameter, so that small updates add up.
//
// A row-sparse gradient (oarlock/row_sparse.h) gives the result of its dense form, unless Adam's
// `lazy_mode` is set. That, and SGD and Adagrad without decay, touch only the rows that it lists.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "oarlock/tensor.h"

namespace oarlock::optim {

// How one parameter is treated differently from the rest.
struct ParameterOptions {
  double learning_rate_scale = 1;
  bool decay = true;  // False exempts it from the optimizer's weight_decay.
  // Adds this multiple of it to its gradient, in place of what the optimizer would add.
  std::optional<double> l2_decay = {};
  bool need_clip = true;  // False leaves its gradient out of clipping, and out of the norm.
  // As l2_decay, but a multiple of its sign.
  std::optional<double> l1_decay = {};
};

class Optimizer {
 public:
  Optimizer(const Optimizer&) = delete;
  Optimizer& operator=(const Optimizer&) = delete;
  virtual ~Optimizer();

  // Updates each parameter that has a gradient. A step that runs out of memory changes neither
  // parameters nor state.
  void step();
  // One such step for all of them.
  static void step_together(std::span<Optimizer* const> optimizers);
  void clear_grad(bool set_to_zero = true);
  std::vector<Tensor> parameters() const;

  double get_lr() const { return common_.learning_rate; }
  void set_lr(double learning_rate);
  ParameterOptions& options_of(const Tensor& parameter);
  // Makes each step use clip(gradient) for every gradient, before `clip_norm` applies. See
  // clip_by_norm and clip_by_value.
  void set_clip_each(std::function<Tensor(const Tensor&)> clip) { clip_each_ = std::move(clip); }

  // The live state, under keys such as "0.moment1": a parameter's position, then a name. A
  // parameter has none before its first update.
  std::map<std::string, Tensor> state_dict() const;
  // Replaces the state by a copy of `state`. If anything in it does not fit, nothing changes.
  void set_state_dict(const std::map<std::string, Tensor>& state);

 protected:
  struct Common {
    double learning_rate = 0;
    double weight_decay = 0;
    std::optional<double> clip_norm = {};
    bool multi_precision = false;
  };
  // A tensor that is kept for each parameter: of its shape, or a single number.
  struct Slot {
    const char* name;
    double initial = 0;
    bool is_single = false;
    int64_t history = 0;  // If not 0, that many tensors of the parameter's shape, stacked.

    Shape shape_for(const Tensor& parameter) const;
  };
  struct Entry {
    Tensor parameter;
    size_t owner;  // The first entry with this parameter, which holds its options and state.
    ParameterOptions options = {};
    std::vector<Tensor> state = {};  // One per slot, or none yet.
    Tensor master = {};
    Tensor gradient = {};  // If defined, it stands in for the parameter's own.
  };

  Optimizer(const char* name, const std::vector<Tensor>& parameters);
  void add_parameter(const Tensor& parameter);
  void set_common(const Common& common);
  virtual std::vector<Slot> slots() const = 0;
  // The op and the numbers of this step.
  struct Rule;
  virtual Rule rule() const = 0;

  const char* name_;
  Common common_;
  std::vector<Entry> entries_;

 private:
  class Step;

  void invalidate_traces();
  Tensor step_numbers() const;

  std::function<Tensor(const Tensor&)> clip_each_;
  bool is_recorded_ = false;                   // A static function may call step_numbers().
  mutable std::shared_ptr<char> graph_token_;  // A graph may, for as long as this lives.
};

struct SGDOptions {
  double learning_rate = 1e-3;
  double weight_decay = 0;
  std::optional<double> clip_norm = {};
  bool multi_precision = false;
};

// parameter -= learning_rate * gradient
class SGD : public Optimizer {
 public:
  explicit SGD(const std::vector<Tensor>& parameters, const SGDOptions& options = {});
  void set_options(const SGDOptions& options);

 protected:
  std::vector<Slot> slots() const override;
  Rule rule() const override;
};

struct MomentumOptions {
  double learning_rate = 1e-3;
  double momentum = 0.9;
  bool use_nesterov = false;
  double rescale_grad = 1;  // Multiplies each gradient.
  double weight_decay = 0;
  std::optional<double> clip_norm = {};
  bool multi_precision = false;
};

// velocity = momentum * velocity + gradient; parameter -= learning_rate * velocity
class Momentum : public Optimizer {
 public:
  explicit Momentum(const std::vector<Tensor>& parameters, const MomentumOptions& options = {});
  void set_options(const MomentumOptions& options);

 protected:
  std::vector<Slot> slots() const override;
  Rule rule() const override;

 private:
  MomentumOptions options_;
};

struct AdamOptions {
  double learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  bool amsgrad = false;                     // Divides by the largest second moment so far.
  std::optional<double> weight_decay = {};  // If absent, 0 in Adam and 0.01 in AdamW.
  std::optional<double> clip_norm = {};
  bool multi_precision = false;
  // Rows that a row-sparse gradient does not list keep their values and moments, and do not decay.
  bool lazy_mode = false;
};

// Steps along the running mean of the gradient, divided by the root of that of its square.
class Adam : public Optimizer {
 public:
  explicit Adam(const std::vector<Tensor>& parameters, const AdamOptions& options = {})
      : Adam(parameters, options, false) {}
  void set_options(const AdamOptions& options);

 protected:
  Adam(const std::vector<Tensor>& parameters, const AdamOptions& options, bool decoupled);
  std::vector<Slot> slots() const override;
  Rule rule() const override;

 private:
  AdamOptions options_;
  bool decoupled_;
};

// Adam whose decay bypasses the gradient: parameter *= 1 - learning_rate * weight_decay.
class AdamW : public Adam {
 public:
  explicit AdamW(const std::vector<Tensor>& parameters, const AdamOptions& options = {})
      : Adam(parameters, options, true) {}
};

struct AdagradOptions {
  double learning_rate = 1e-3;
  double epsilon = 1e-6;
  double initial_accumulator_value = 0;
  double weight_decay = 0;
  std::optional<double> clip_norm = {};
  bool multi_precision = false;
};

// Divides the gradient by the root of the sum of its squares so far.
class Adagrad : public Optimizer {
 public:
  explicit Adagrad(const std::vector<Tensor>& parameters, const AdagradOptions& options = {});
  void set_options(const AdagradOptions& options);

 protected:
  std::vector<Slot> slots() const override;
  Rule rule() const override;

 private:
  AdagradOptions options_;
};

struct AdadeltaOptions {
  double learning_rate = 1e-3;
  double epsilon = 1e-6;
  double rho = 0.95;
  double weight_decay = 0;
  std::optional<double> clip_norm = {};
  bool multi_precision = false;
};

// Scales the gradient by the running RMS of the updates, over that of the gradients.
class Adadelta : public Optimizer {
 public:
  explicit Adadelta(const std::vector<Tensor>& parameters, const AdadeltaOptions& options = {});
  void set_options(const AdadeltaOptions& options);

 protected:
  std::vector<Slot> slots() const override;
  Rule rule() const override;

 private:
  AdadeltaOptions options_;
};

struct AdamaxOptions {
  double learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 0;
  std::optional<double> clip_norm = {};
  bool multi_precision = false;
};

// Adam that divides by a decaying maximum of the gradient's magnitude.
class Adamax : public Optimizer {
 public:
  explicit Adamax(const std::vector<Tensor>& parameters, const AdamaxOptions& options = {});
  void set_options(const AdamaxOptions& options);

 protected:
  std::vector<Slot> slots() const override;
  Rule rule() const override;

 private:
  AdamaxOptions options_;
};

struct RMSPropOptions {
  double learning_rate = 1e-3;
  double rho = 0.95;
  double epsilon = 1e-6;
  double momentum = 0;
  bool centered = false;  // Divides by the standard deviation instead.
  double weight_decay = 0;
  std::optional<double> clip_norm = {};
  bool multi_precision = false;
};

// Divides the gradient by its running RMS. As in Paddle, epsilon is under the root.
class RMSProp : public Optimizer {
 public:
  explicit RMSProp(const std::vector<Tensor>& parameters, const RMSPropOptions& options = {});
  void set_options(const RMSPropOptions& options);

 protected:
  std::vector<Slot> slots() const override;
  Rule rule() const override;

 private:
  RMSPropOptions options_;
};

struct LambOptions {
  double learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-6;
  bool always_adapt = false;  // Scales the steps of parameters that do not decay, too.
  double weight_decay = 0.01;
  std::optional<double> clip_norm = {};
  bool multi_precision = false;
};

// AdamW whose step, if the parameter decays, is as long as learning_rate times the parameter.
class Lamb : public Optimizer {
 public:
  explicit Lamb(const std::vector<Tensor>& parameters, const LambOptions& options = {});
  void set_options(const LambOptions& options);

 protected:
  std::vector<Slot> slots() const override;
  Rule rule() const override;

 private:
  LambOptions options_;
};

struct NAdamOptions {
  double learning_rate = 2e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double momentum_decay = 4e-3;  // How fast the momentum rises from half of beta1 to all of it.
  double weight_decay = 0;
  std::optional<double> clip_norm = {};
  bool multi_precision = false;
};

// Adam with Nesterov's momentum (Dozat, 2016).
class NAdam : public Optimizer {
 public:
  explicit NAdam(const std::vector<Tensor>& parameters, const NAdamOptions& options = {});
  void set_options(const NAdamOptions& options);

 protected:
  std::vector<Slot> slots() const override;
  Rule rule() const override;

 private:
  NAdamOptions options_;
};

struct RAdamOptions {
  double learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 0;
  std::optional<double> clip_norm = {};
  bool multi_precision = false;
};

// Adam that shortens its steps while the second moment is still uncertain (Liu et al., 2020).
class RAdam : public Optimizer {
 public:
  explicit RAdam(const std::vector<Tensor>& parameters, const RAdamOptions& options = {});
  void set_options(const RAdamOptions& options);

 protected:
  std::vector<Slot> slots() const override;
  Rule rule() const override;

 private:
  RAdamOptions options_;
};

struct ASGDOptions {
  double learning_rate = 1e-3;
  int64_t batch_num = 1;
  double weight_decay = 0;
  std::optional<double> clip_norm = {};
  bool multi_precision = false;
};

// Steps along the mean of the last `batch_num` gradients, all of which it keeps.
class ASGD : public Optimizer {
 public:
  explicit ASGD(const std::vector<Tensor>& parameters, const ASGDOptions& options = {});
  void set_options(const ASGDOptions& options);

 protected:
  std::vector<Slot> slots() const override;
  Rule rule() const override;

 private:
  ASGDOptions options_;
};

struct RpropOptions {
  double learning_rate = 1e-3;  // The first step of each element. It plays no part after that.
  double smallest_step = 1e-5;
  double largest_step = 50;
  double shrink = 0.5;
  double grow = 1.2;
  double weight_decay = 0;
  std::optional<double> clip_norm = {};
  bool multi_precision = false;
};

// Moves each element against its gradient's sign, by a step that grows until that sign changes.
class Rprop : public Optimizer {
 public:
  explicit Rprop(const std::vector<Tensor>& parameters, const RpropOptions& options = {});
  void set_options(const RpropOptions& options);

 protected:
  std::vector<Slot> slots() const override;
  Rule rule() const override;

 private:
  RpropOptions options_;
};

struct LbfgsDirection {
  Tensor direction;
  double slope;                 // Its dot product with the gradient.
  std::vector<double> weights;  // Of each change of the gradient, in the first loop.
};
// The direction in which L-BFGS goes from a flat `gradient`. The history is oldest first: the
// `steps`, the `changes` of the gradient along them, and in `rho` one over the dot product of each
// pair. The inverse Hessian starts as `scale` times the identity.
LbfgsDirection lbfgs_direction(const Tensor& gradient, const std::vector<Tensor>& steps,
                               const std::vector<Tensor>& changes, const std::vector<Tensor>& rho,
                               double scale);

// Scales the gradients down together, in place, until their joint 2-norm is at most `clip_norm`.
void clip_by_global_norm(const std::vector<Tensor>& gradients, double clip_norm);
// The same, given each gradient's parameter. The norm then counts other ranks' parts of those that
// are split (oarlock/distributed/model_parallel.h).
void clip_by_global_norm(const std::vector<Tensor>& gradients, double clip_norm,
                         const std::vector<Tensor>& parameters);
// A copy of `gradient`, scaled down until its 2-norm is at most `clip_norm`. The norm counts other
// ranks' parts if `parameter` is split, or if a step hands over the gradient of such a one.
Tensor clip_by_norm(const Tensor& gradient, double clip_norm, const Tensor& parameter = {});
// A copy with every element in [min, max]. A row-sparse one becomes dense if that excludes zero.
Tensor clip_by_value(const Tensor& gradient, double min, double max);

}  // namespace oarlock::optim
