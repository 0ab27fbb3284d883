#include "op/attrs/rotary.h"

#include "backends/portable/launch.h"

namespace oarlock::portable {
namespace {

// A work item turns one pair.
constexpr Source kRotary{"rotary", R"(
const I64 line = over(i, pairs), pair = i - line * pairs, token = over(line, heads);
const I64 outer = over(token, inners);
const I64 row = outer * outer_pitch + (token - outer * inners) * inner_pitch;
const I64 p = adjacent ? 2 * pair : pair, q = p + (adjacent ? 1 : pairs), at = line * 2 * pairs;
const x_t first = x(at + p), second = x(at + q), up = -sines(row + p), down = sines(row + q);
set_y(at + p, first * cosines(row + p) + second * (adjoint ? down : up));
set_y(at + q, second * cosines(row + q) + first * (adjoint ? up : down));
)"};

void rotary_kernel(const OpCall& call) {
  const Shape& shape = call.in(0).shape();
  const Shape& table = call.in(1).shape();
  const auto& attrs = call.attrs.as<RotaryAttrs>();
  Launch launch(call.place, kRotary);
  launch.tensor("x", call.in(0)).tensor("y", call.out());
  launch.tensor("sines", call.in(1)).tensor("cosines", call.in(2));
  launch.integer("inners", shape[1]).integer("heads", shape[2]).integer("pairs", shape[3] / 2);
  launch.integer("outer_pitch", table[0] == 1 ? 0 : table[1] * table[3]);
  launch.integer("inner_pitch", table[1] == 1 ? 0 : table[3]);
  launch.constant("adjacent", attrs.adjacent).constant("adjoint", attrs.adjoint);
  launch.for_each(call.out().numel() / 2);
}

const RegisterPortable kKernels{{"rotary", kAnyFloats, rotary_kernel}};

}  // namespace
}  // namespace oarlock::portable
