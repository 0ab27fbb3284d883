// What LBFGS and the functions that minimize share.
#pragma once

#include <optional>
#include <vector>

#include "oarlock/autograd.h"
#include "oarlock/optim.h"
#include "ops/autocast/state.h"

namespace oarlock::optim {

// The line search does not tell apart points that are closer in every element.
inline constexpr double kFinestStep = 1e-9;

// While this lives, an optimizer's own arithmetic is neither recorded nor cast.
class OwnArithmetic {
 public:
  // Runs the caller's function with gradients, under the caller's autocast.
  template <class Function>
  auto as_caller(const Function& function) {
    struct Pause {
      std::optional<AutoCastOff>& off;
      ~Pause() { off.emplace(); }
    };
    const GradMode records(true);
    const Pause pause{no_casts_};
    no_casts_.reset();
    return function();
  }

 private:
  NoGrad no_grad_;
  std::optional<AutoCastOff> no_casts_{std::in_place};
};

double largest_magnitude(const Tensor& vector);
double dot_product(const Tensor& x, const Tensor& y);

// Appends `item`, and drops the oldest items beyond `size`.
void push_latest(std::vector<Tensor>& history, const Tensor& item, int64_t size);

// As lbfgs_direction, but if `first_estimate` is defined, the inverse Hessian starts as that
// matrix.
LbfgsDirection two_loop_direction(const Tensor& gradient, const std::vector<Tensor>& steps,
                                  const std::vector<Tensor>& changes,
                                  const std::vector<Tensor>& rho, double scale,
                                  const Tensor& first_estimate);

}  // namespace oarlock::optim
