// Floats are reduced in double, and integers in 64 bits.
#include "backends/portable/fold.h"
#include "op/attrs/reduction.h"

namespace oarlock::portable {
namespace {

constexpr const char* kElement = "t[0] = x(at[0]);";
constexpr const char* kStore = "set_y(base[1], s[0]);";

// Integers must not pass through a double, so each has its own.
struct Folds {
  Fold of_reals;
  Fold of_integers;
};
constexpr const char* kWrappingSum = "s[0] = (S)((U64)s[0] + (U64)t[0]);";
// A mean of floats shares the sum's kernel.
constexpr Fold kRealSum{1, kFromZero, kElement, kAddStates,
                        "set_y(base[1], averages ? s[0] / (S)terms : s[0]);"};
constexpr Folds kSum{kRealSum, {1, kFromZero, kElement, kWrappingSum, kStore}};
// The sum has 128 bits, low word first. Its magnitude is divided bit by bit.
constexpr Fold kIntegerMean{
    2, kFromZero, "t[0] = x(at[0]), t[1] = t[0] < 0 ? -1 : 0;",
    "s[0] = (S)((U64)s[0] + (U64)t[0]), s[1] += t[1] + ((U64)s[0] < (U64)t[0]);", R"(
    U64 low = s[1] < 0 ? -(U64)s[0] : (U64)s[0], high = s[1] < 0 ? ~(U64)s[1] + (low == 0) : (U64)s[1];
    for (int bit = 0; bit < 64; ++bit) {
      high = high << 1 | low >> 63, low <<= 1;
      if (high >= (U64)terms) high -= (U64)terms, low |= 1;
    }
    set_y(base[1], (S)(s[1] < 0 ? -low : low));)"};
constexpr Folds kMean{kRealSum, kIntegerMean};
constexpr Folds kProduct{{1, "{1}", kElement, "s[0] *= t[0];", kStore},
                         {1, "{1}", kElement, "s[0] = (S)((U64)s[0] * (U64)t[0]);", kStore}};
constexpr const char* kHigher = "if (t[0] > s[0] || t[0] != t[0]) s[0] = t[0];";
constexpr const char* kLower = "if (t[0] < s[0] || t[0] != t[0]) s[0] = t[0];";
constexpr Folds kMax{{1, "{-INF}", kElement, kHigher, kStore},
                     {1, "{-LARGEST_I64 - 1}", kElement, kHigher, kStore}};
constexpr Folds kMin{{1, "{INF}", kElement, kLower, kStore},
                     {1, "{LARGEST_I64}", kElement, kLower, kStore}};
// The squares are also summed scaled down and up, in case they overflow or vanish.
constexpr Fold kNormFold{3, kFromZero, R"(
    const double v = x(at[0]), down = ldexp(v, -600), up = ldexp(v, 700);
    t[0] = v * v, t[1] = down * down, t[2] = up * up;)",
                         kAddStates, R"(
    set_y(base[1], s[0] == INF            ? ldexp(sqrt(s[1]), 600)
                   : s[0] < ldexp(1.0, -900) ? ldexp(sqrt(s[2]), -700) : sqrt(s[0]));)"};
constexpr Folds kNorm{kNormFold, kNormFold};

// The first extreme element, or the first NaN.
constexpr Fold kPosition{
    2, "{-LARGEST_I64 - 1, LARGEST_I64}", R"(
    const I64 key = ordering_key(x, at[0]);
    t[0] = largest || (x_is_real && key == LARGEST_I64) ? key : ~key, t[1] = r;)",
    "if (t[0] > s[0] || (t[0] == s[0] && t[1] < s[1])) s[0] = t[0], s[1] = t[1];",
    "set_y(base[1], s[1]);"};

void fold_into(Launch& launch, const Fold& fold, DType state, const Tensor& y, const Tensor& x,
               uint64_t axes) {
  const std::array strides = {x.strides(), reduced_strides(x.shape(), axes)};
  run_fold(launch.tensor("x", x).tensor("y", y), fold, state, x.shape(), strides, axes);
}

void reduce_into(const Tensor& y, const Tensor& x, uint64_t axes, const Folds& folds,
                 bool averages) {
  const bool is_real = is_floating(y.dtype());
  Launch launch = fold_launch(y.place());
  fold_into(launch.integer("averages", averages ? 1 : 0),
            is_real ? folds.of_reals : folds.of_integers, is_real ? kFloat64 : kInt64, y, x, axes);
}

template <const Folds& kFolds, bool kAverages = false>
void reduce_kernel(const OpCall& call) {
  reduce_into(call.out(), call.in(0), call.attrs.as<ReduceAttrs>().axes, kFolds, kAverages);
}

template <bool kLargest>
void position_kernel(const OpCall& call) {
  Launch launch = fold_launch(call.place);
  fold_into(launch.integer("largest", kLargest ? 1 : 0), kPosition, kInt64, call.out(), call.in(0),
            uint64_t{1} << call.attrs.as<AxisAttrs>().axis);
}

constexpr DTypeSet kNumbers = kAnyFloats | kIntegers;
const RegisterPortable kKernels{
    {"sum", kNumbers, reduce_kernel<kSum>, kAllInputs},
    {"mean", kNumbers, reduce_kernel<kMean, true>, kAllInputs},
    {"prod", kNumbers, reduce_kernel<kProduct>, kAllInputs},
    {"max", kReals, reduce_kernel<kMax>, kAllInputs},
    {"min", kReals, reduce_kernel<kMin>, kAllInputs},
    {"norm", kFloats, reduce_kernel<kNorm>, kAllInputs},
    {"argmax", kReals, position_kernel<true>, kAllInputs},
    {"argmin", kReals, position_kernel<false>, kAllInputs},
};

}  // namespace

void sum_into(const Tensor& destination, const Tensor& x, uint64_t folded_axes) {
  reduce_into(destination, x, folded_axes, kSum, false);
}

}  // namespace oarlock::portable
