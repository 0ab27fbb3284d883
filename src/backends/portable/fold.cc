#include "backends/portable/fold.h"

#include <algorithm>

#include "backends/portable/prelude.h"

namespace oarlock::portable {
namespace {

// A group serves several results with `lanes` lanes each. Neighbouring lanes go `along` the terms
// or across the results, whichever lie closer. Few results are first cut into `parts`.
const Source kFold{"fold", R"(
SHARED S board[WIDTH][LANES];
const int per_group = LANES / (int)lanes;
const int lane = along ? LANE % (int)lanes : LANE / per_group;
const I64 part = GROUP % parts;
const I64 result = GROUP / parts * per_group + (along ? LANE / (int)lanes : LANE % per_group);
I64 base[OPERANDS] = {0};
S s[WIDTH] = START;
S t[WIDTH];
if (result < results) {
  kept(result, base);
  if (joins_parts) {
    for (I64 r = lane; r < joins_parts; r += lanes) {
      for (int w = 0; w < WIDTH; ++w) t[w] = partial((result * joins_parts + r) * WIDTH + w);
      JOIN
    }
  } else {
    const I64 first = part * lanes + lane, pace = parts * lanes;
    const I64 turns = over(terms - first + pace - 1, pace);
    UNROLLED for (I64 turn = 0; turn < turns; ++turn) {
      const I64 r = first + turn * pace;
      I64 at[OPERANDS];
      for (int k = 0; k < OPERANDS; ++k) at[k] = base[k];
      folded(r, at);
      { TERM }
      JOIN
    }
  }
}
for (int gap = (int)lanes / 2; gap > 0; gap /= 2) {
  for (int w = 0; w < WIDTH; ++w) board[w][LANE] = s[w];
  BARRIER;
  if (lane < gap) {
    for (int w = 0; w < WIDTH; ++w) t[w] = board[w][LANE + (along ? gap : gap * per_group)];
    JOIN
  }
  BARRIER;
}
if (result < results && lane == 0) {
  if (parts > 1) {
    for (int w = 0; w < WIDTH; ++w) set_partial((result * parts + part) * WIDTH + w, s[w]);
  } else {
    FINISH
  }
}
)",
                   kOrderingHelpers};

void run_stage(Launch launch, int64_t results, int64_t lanes, bool along, int64_t parts,
               int64_t joined_parts) {
  launch.integer("lanes", lanes)
      .integer("along", along ? 1 : 0)
      .integer("parts", parts)
      .integer("joins_parts", joined_parts)
      .run(ceil_div(results, kLanes / lanes) * parts);
}

}  // namespace

Launch fold_launch(Place place) { return {place, kFold}; }

void run_fold(Launch& launch, const Fold& fold, DType state, const Shape& shape,
              std::span<const Dims> strides, uint64_t folded_axes) {
  constexpr int64_t kEnoughGroups = 2048;
  constexpr int64_t kTermsPerLane = 4;
  constexpr int64_t kLongLoop = 64;
  const Axes kept(shape, strides, Axes::Order::kOfFirstOperand, ~folded_axes);
  const Axes folded(shape, strides, Axes::Order::kOfFirstOperand, folded_axes);
  const int64_t results = kept.count;
  if (results == 0) return;
  const bool along = kept.rank() == 0 || folded.rank() == 0 ||
                     std::abs(folded.stride(0, 0)) < std::abs(kept.stride(0, 0));
  // Eight floats fill the least that a GPU fetches.
  const int64_t side_by_side = along ? 1 : power_of_two(results, results <= 4096 ? 8 : 32);
  const int64_t lanes = power_of_two(folded.count / kTermsPerLane, kLanes / side_by_side);
  const int64_t groups = ceil_div(results, kLanes / lanes);
  const int64_t loop = folded.count / lanes;
  const int64_t parts =
      loop <= kLongLoop ? 1 : std::clamp<int64_t>(kEnoughGroups / groups, 1, loop / 16);
  const Tensor partial =
      scratch(launch.place(), {parts > 1 ? results * parts * fold.width : 0}, state);
  launch.tensor("partial", partial)
      .text("S", register_type(state))
      .constant("WIDTH", fold.width)
      .constant("OPERANDS", std::ssize(strides))
      .text("START", fold.start)
      .text("TERM", fold.term)
      .text("JOIN", fold.join)
      .text("FINISH", fold.finish)
      .axes("kept", kept)
      .axes("folded", folded, Launch::Walk::kInALoop)
      .integer("results", results)
      .integer("terms", folded.count);
  run_stage(launch, results, lanes, along, parts, 0);
  if (parts > 1) run_stage(launch, results, power_of_two(parts / 2), true, 1, parts);
}

Dims reduced_strides(const Shape& shape, uint64_t folded_axes) {
  Dims strides(shape.size(), 0);
  int64_t stride = 1;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    if (!has_axis(folded_axes, axis)) strides[axis] = std::exchange(stride, stride * shape[axis]);
  }
  return strides;
}

}  // namespace oarlock::portable
