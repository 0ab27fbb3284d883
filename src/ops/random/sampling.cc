// Draws whose probabilities are given by a tensor. Checking those reads their values.
#include "dispatch/host_read.h"
#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/elementwise/math.h"
#include "oarlock/ops/random.h"
#include "oarlock/ops/reduce/extrema.h"
#include "oarlock/ops/reduce/logic.h"
#include "oarlock/ops/reduce/scan.h"
#include "oarlock/ops/reduce/sum.h"
#include "oarlock/ops/shape/broadcast.h"
#include "oarlock/ops/shape/slicing.h"
#include "oarlock/ops/sorting.h"
#include "ops/common.h"

namespace oarlock {
namespace {

bool holds_everywhere(const Tensor& condition) { return read_scalar(all(condition)).to_int() != 0; }

void check_floating(const Tensor& x, std::string_view op) {
  check_type(is_floating(x.dtype()), op, "probabilities are floats, not {}", x.dtype());
}

Tensor bernoulli_or_fixed(const Tensor& x, const std::optional<Operand>& p) {
  if (!p) return bernoulli(x);
  if (p->is_tensor()) return cast(bernoulli(expand(p->tensor(), x.shape())), x.dtype());
  return bernoulli(full_like(x, p->scalar()));
}

const Exports kExports{
    "tensor.random",
    {
        {"bernoulli", &bernoulli_or_fixed, "x|input, p=None, name=None", kFunction,
         "Ones and zeros like x. Each is 1 with the probability in x, or `p` if that is given."},
        {"multinomial", &multinomial,
         "x|input, num_samples=1, replacement=False, name=None, *, out=None", kFunction | kMethod,
         "Positions in each row of x, drawn in proportion to the weights there."},
    },
};

}  // namespace

Tensor bernoulli(const Tensor& probabilities) {
  check_floating(probabilities, "bernoulli");
  const Tensor p = make_alias(probabilities);
  if (!holds_everywhere((p >= 0) & (p <= 1))) {
    fail(ErrorKind::kOutOfRange, "bernoulli", "a probability is outside [0, 1]");
  }
  return cast(rand(p.shape(), is_half(p.dtype()) ? kFloat32 : p.dtype()) < p, p.dtype());
}

Tensor multinomial(const Tensor& weights, int64_t count, bool replacement) {
  constexpr std::string_view kOp = "multinomial";
  check_floating(weights, kOp);
  check((weights.ndim() == 1 || weights.ndim() == 2) && weights.shape(-1) > 0, kOp,
        "the weights have the shape {}, not [categories] or [rows, categories]", weights.shape());
  check(count > 0, kOp, "num_samples={} is not positive", count);
  const Tensor wide = cast(make_alias(weights), kFloat64);
  check(holds_everywhere((wide >= 0) & isfinite(wide)), kOp, "a weight is negative, NaN or Inf");
  const Tensor largest = max(wide, {-1}, true);
  check(holds_everywhere(largest > 0), kOp, "all weights of a row are zero");
  const Tensor scaled = wide / largest;
  if (replacement || count == 1) {
    Shape shape = weights.shape();
    shape[shape.size() - 1] = count;
    const Tensor bounds = cumsum(scaled, -1);
    return searchsorted(bounds, rand(shape, kFloat64) * narrow(bounds, -1, bounds.shape(-1) - 1, 1),
                        /*right=*/true);
  }
  const Tensor is_possible = wide > 0;
  check(holds_everywhere(sum(is_possible, {-1}) >= count), kOp,
        "a row has fewer than num_samples={} positive weights, and replacement is False", count);
  // Categories arrive after exponential waits with their weights as rates; the first ones win.
  constexpr double kShortestWait = 1e-300;
  const Tensor wait = kShortestWait - log1p(-rand(weights.shape(), kFloat64));
  return topk(where(is_possible, scaled / wait, -1), count).indices;
}

}  // namespace oarlock
