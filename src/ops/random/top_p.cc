// Nucleus sampling.
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/extrema.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/ops/language.h"
#include "oarlock/ops/random.h"
#include "oarlock/ops/reduce/extrema.h"
#include "oarlock/ops/reduce/scan.h"
#include "oarlock/ops/reduce/sum.h"
#include "oarlock/ops/shape/slicing.h"
#include "oarlock/ops/sorting.h"
#include "ops/autocast/one_op.h"
#include "ops/floating.h"
#include "ops/random/generator.h"

namespace oarlock {
namespace {

constexpr std::string_view kOp = "top_p_sampling";
const OpDef kTopP = composite("top_p_sampling", {AmpClass::kNever});

Tensor column(const Tensor& values, int64_t rows, const char* role, DType dtype) {
  check(values.numel() == rows && !is_complex(values.dtype()), kOp,
        "{} needs a real value for each of {} rows, got {} of shape {}", role, rows, values.dtype(),
        values.shape());
  return reshape_exactly(cast(make_alias(values), dtype), {rows, 1});
}

Tensor seeded_column(int64_t rows, int64_t seed) {
  const std::vector<RandomStream> streams{{static_cast<uint64_t>(seed), 0}};
  const ReplayDraws replay(streams);
  return rand({rows, 1}, kFloat64);
}

// In [0, 1).
Tensor draws(int64_t rows, const TopPOptions& options) {
  if (options.seeds.defined() && rows > 0) {
    std::vector<Tensor> each;
    for (const int64_t seed :
         column(options.seeds, rows, "topp_seed", kInt64).to_vector<int64_t>()) {
      each.push_back(seeded_column(1, seed));
    }
    return concat(each);
  }
  return options.seed ? seeded_column(rows, *options.seed) : rand({rows, 1}, kFloat64);
}

Tensor sample(const Tensor& x, const Tensor& top_p, const TopPOptions& options) {
  check_floating(x, kOp);
  check(x.ndim() == 2 && x.shape(1) > 0, kOp, "x must be [rows, tokens], got the shape {}",
        x.shape());
  const int64_t rows = x.shape(0);
  const Tensor order = argsort(x, -1, /*descending=*/true);
  const Tensor sorted = cast(take_along_axis(x, order, 1), kFloat64);
  const Tensor mass = cumsum(sorted, -1);
  const Tensor p = column(top_p, rows, "ps", kFloat64);
  Tensor in_nucleus = (mass - sorted < p) & (sorted > 0);
  if (options.threshold.defined()) {
    in_nucleus = in_nucleus & (sorted >= column(options.threshold, rows, "threshold", kFloat64));
  }
  Tensor total = max(where(in_nucleus, mass, 0), {1}, true);
  if (options.truncated) total = minimum(total, p);
  // An empty nucleus gives the likeliest token.
  const Tensor passed = sum(in_nucleus & (mass < draws(rows, options) * total), {1}, true);
  return take_along_axis(order, passed, 1);
}

TensorOrTuple top_p_for_python(const Tensor& x, const Tensor& ps, const Tensor& threshold,
                               const Tensor& seeds, int64_t seed, int64_t k, std::string_view mode,
                               bool return_top) {
  check(mode == "truncated" || mode == "non-truncated", kOp,
        "mode must be 'truncated' or 'non-truncated', got '{}'", mode);
  TopPOptions options{.threshold = threshold, .seeds = seeds, .truncated = mode == "truncated"};
  if (seed != -1) options.seed = seed;
  const Tensor ids = top_p_sampling(x, ps, options);
  const Tensor scores = take_along_axis(make_alias(x), ids, 1);
  if (!return_top) return std::vector{scores, ids};
  const Ranked top = topk(make_alias(x), k);
  return std::vector{scores, ids, top.values, top.indices};
}

const Exports kExports{
    "tensor.search",
    {
        {"top_p_sampling", &top_p_for_python,
         "x, ps, threshold=None, topp_seed=None, seed=-1, k=0, mode='truncated', "
         "return_top=False, name=None",
         kMethod,
         "Draws a token from each row's likeliest, whose probabilities sum to `ps`.\n\n"
         "It gives columns of their probabilities and positions, and with `return_top` also those "
         "of the `k` likeliest. In the mode 'truncated', the token that crosses `ps` counts only "
         "up to there. Tokens below `threshold` are left out. `topp_seed` has a seed for each row, "
         "and `seed` one for all."},
    },
};

}  // namespace

Tensor top_p_sampling(const Tensor& probabilities, const Tensor& top_p,
                      const TopPOptions& options) {
  return as_one_op(kTopP, make_alias(probabilities),
                   [&](const Tensor& x) { return sample(x, top_p, options); });
}

}  // namespace oarlock
