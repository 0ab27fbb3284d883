#include "op/attrs/rotary.h"

#include "oarlock/ops/creation/patterns.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/math.h"
#include "oarlock/ops/language.h"
#include "oarlock/ops/shape/slicing.h"
#include "oarlock/ops/shape/transpose.h"
#include "ops/autocast/one_op.h"
#include "ops/floating.h"
#include "ops/index/gather.h"

namespace oarlock {
namespace {

constexpr std::string_view kOp = "rotary_embedding";

const OpDef kRotary{
    .name = "rotary",
    .infer = infer_like_input,
    .linear_in = {input(0)},
    .amp = {.aliases = "fused_rotary_position_embedding"},
    .saves = {input(1) | input(2)},
    .vjp =
        [](Vjp& c) {
          RotaryAttrs attrs = c.attrs.as<RotaryAttrs>();
          attrs.adjoint = 1 - attrs.adjoint;
          c.set(0, apply(kRotary, {c.g(), c.in(1), c.in(2)}, attrs));
        },
};

struct Sizes {
  int64_t batch;
  int64_t steps;
  int64_t dim;
};

// This and given_table() are [batch or 1, steps, dim].
Tensor default_angles(const Sizes& sizes, const RotaryOptions& options) {
  check(options.base > 0, kOp, "the base must be positive, but is {}", options.base);
  const Tensor feature = arange(sizes.dim, {}, 1, kFloat64);
  const int64_t half = std::max<int64_t>(sizes.dim / 2, 1);
  const Tensor pair = options.adjacent ? floor(feature / 2) : feature % half;
  const Tensor rates = exp(pair * (-std::log(options.base) / static_cast<double>(half)));
  const Tensor positions =
      options.positions.defined() ? options.positions : arange(sizes.steps).unsqueeze(0);
  return cast(positions, kFloat64).unsqueeze(-1) * rates;
}

Tensor given_table(const Tensor& given, const Sizes& sizes, const RotaryOptions& options) {
  check_floating(given, kOp);
  Tensor table = make_alias(given);
  if (table.ndim() == 2) table = table.unsqueeze(0).unsqueeze(2);
  if (options.time_major && table.ndim() == 4 && table.shape(1) == 1 && sizes.steps != 1) {
    table = swapaxes(table, 0, 1);
  }
  const bool is_looked_up = options.positions.defined();
  check(table.ndim() == 4 && table.shape(2) == 1 && table.shape(3) == sizes.dim &&
            (table.shape(0) == 1 || (table.shape(0) == sizes.batch && !is_looked_up)) &&
            (table.shape(1) >= sizes.steps || is_looked_up),
        kOp, "sin and cos of shape {} do not serve a batch of {} with {} steps and a dim of {}",
        given.shape(), sizes.batch, sizes.steps, sizes.dim);
  table = table[{Slice(), Slice(), 0}];
  if (!is_looked_up) return narrow(table, 1, 0, sizes.steps);
  return gather_slices(table[0], {options.positions}, {.axis = 0, .wrap_negative = 0});
}

Tensor rotate(const Tensor& x, const RotaryOptions& options) {
  check_floating(x, kOp);
  check(x.ndim() == 4 && x.shape(3) % 2 == 0, kOp,
        "needs [batch, steps, heads, dim] with an even dim, got the shape {}", x.shape());
  const Sizes sizes{x.shape(options.time_major ? 1 : 0), x.shape(options.time_major ? 0 : 1),
                    x.shape(3)};
  if (const Tensor& at = options.positions; at.defined()) {
    check_type(at.dtype() == kInt32 || at.dtype() == kInt64, kOp,
               "positions must be int32 or int64, got {}", at.dtype());
    check(at.ndim() == 2 && (at.shape(0) == 1 || at.shape(0) == sizes.batch) &&
              at.shape(1) == sizes.steps,
          kOp, "positions of shape {} do not serve a batch of {} with {} steps", at.shape(),
          sizes.batch, sizes.steps);
  }
  check(options.sin.defined() == options.cos.defined(), kOp, "needs both sin and cos, or neither");
  Tensor sines;
  Tensor cosines;
  if (options.sin.defined()) {
    check(options.sin.shape() == options.cos.shape(), kOp, "sin has shape {}, but cos has {}",
          options.sin.shape(), options.cos.shape());
    sines = given_table(options.sin, sizes, options);
    cosines = given_table(options.cos, sizes, options);
  } else {
    const Tensor angles = default_angles(sizes, options);
    sines = sin(angles);
    cosines = cos(angles);
  }
  // Rounding a table to 16 bits would cost more precision than rounding the result does.
  const auto beside_x = [&](const Tensor& table) {
    const Tensor wide = cast(table, is_half(x.dtype()) ? kFloat32 : x.dtype()).unsqueeze(2);
    return options.time_major ? swapaxes(wide, 0, 1) : wide;
  };
  return apply(kRotary, {x, beside_x(sines), beside_x(cosines)}, RotaryAttrs{options.adjacent});
}

const Exports kExports{
    {"rotary_embedding",
     +[](const Tensor& x, const Tensor& sin, const Tensor& cos, const Tensor& positions,
         bool adjacent, bool time_major, double base) {
       return rotary_embedding(x, {sin, cos, positions, adjacent, time_major, base});
     },
     "x, sin=None, cos=None, position_ids=None, adjacent=True, time_major=False, base=10000.0",
     kInternal, "Turns pairs of features by angles that grow with the step."},
};

}  // namespace

Tensor rotary_embedding(const Tensor& x, const RotaryOptions& options) {
  return as_one_op(kRotary, x, [&](const Tensor& x) { return rotate(x, options); });
}

}  // namespace oarlock
