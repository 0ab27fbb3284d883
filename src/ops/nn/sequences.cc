// Masks of padded sequences, and the paths of a beam search.
#include "dispatch/host_read.h"
#include "oarlock/ops/creation/patterns.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/language.h"
#include "oarlock/ops/reduce/extrema.h"
#include "oarlock/ops/shape/slicing.h"
#include "ops/autocast/one_op.h"
#include "ops/floating.h"
#include "ops/index/gather.h"

namespace oarlock {
namespace {

const OpDef kSequenceMask = composite("sequence_mask", {AmpClass::kNever});

const Exports kExports{
    "nn.functional.extension",
    {
        {"sequence_mask", &sequence_mask, "x, maxlen=None, dtype='int64', name=None", kFunction,
         "A new last axis that is 1 before each length in x, and 0 from there on.\n\n"
         "Unless `maxlen` is given and not negative, it is as long as the greatest length."},
        {"gather_tree", &gather_tree, "ids, parents", kFunction,
         "The whole sequences of a beam search, traced back from its last step.\n\n"
         "`ids` has each step's tokens, and `parents` the beams that they extend. Both are "
         "[steps, batch, beams]."},
    },
};

}  // namespace

Tensor sequence_mask(const Tensor& lengths, std::optional<int64_t> size, DType dtype) {
  check_type(!is_complex(lengths.dtype()), "sequence_mask", "lengths must be real, got {}",
             lengths.dtype());
  return as_one_op(kSequenceMask, make_alias(lengths), [&](const Tensor& x) {
    const Tensor wide = cast(x, is_floating(x.dtype()) ? kFloat64 : kInt64);
    int64_t count = size.value_or(-1);
    if (count < 0) count = x.numel() == 0 ? 0 : read_scalar(cast(max(wide), kInt64)).to_int();
    const Tensor steps = arange(std::max<int64_t>(count, 0), {}, 1, wide.dtype());
    return cast(steps < wide.unsqueeze(-1), dtype);
  });
}

Tensor gather_tree(const Tensor& ids, const Tensor& parents) {
  constexpr std::string_view kOp = "gather_tree";
  check_type(ids.dtype() == kInt32 || ids.dtype() == kInt64, kOp,
             "ids must be int32 or int64, got {}", ids.dtype());
  check_alike(ids, parents, kOp);
  check(ids.ndim() == 3, kOp, "ids must be [steps, batch, beams], got the shape {}", ids.shape());
  if (ids.numel() == 0) return clone(ids);
  const Tensor samples = arange(ids.shape(1)).unsqueeze(1);
  Tensor beams = arange(ids.shape(2));
  std::vector<Tensor> steps(ids.shape(0));
  for (int64_t step = ids.shape(0) - 1; step >= 0; --step) {
    constexpr IndexAttrs kAttrs{.axis = 0, .wrap_negative = 0};
    steps[step] = gather_slices(ids[step], {samples, beams}, kAttrs);
    if (step > 0) beams = gather_slices(parents[step], {samples, beams}, kAttrs);
  }
  return stack(steps);
}

}  // namespace oarlock
