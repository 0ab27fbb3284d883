// Sums, products and extrema over any axes. A reduction is a series of passes, each of which folds
// short runs of one axis. The runs form a tree, so long sums stay accurate, and the result depends
// on neither the thread count nor the instruction set.
#include "backends/cpu/reduce/reduce.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <complex>

#include "backends/cpu/elementwise/strided_copy.h"
#include "backends/cpu/elementwise/tiling.h"
#include "core/allocator.h"
#include "core/element.h"
#include "core/parallel.h"
#include "op/attrs/reduction.h"
#include "op/kernel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/reduce/reduce.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/reduce/fold-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::cpu::HWY_NAMESPACE {
namespace {

template <Fold kFold, class T, int kLength>
void run_short_rows(const FoldPass& pass) {
  parallel_for(pass.outer, kLength, [&](int64_t begin, int64_t end) HWY_ATTR {
    const Folder<kFold, T> folder(pass.scale);
    const auto* in = static_cast<const T*>(pass.in);
    T* out = static_cast<T*>(pass.out);
    for (int64_t i = begin; i < end; ++i)
      out[i] = folder.template fold_short_row<kLength>(in + i * kLength);
  });
}

template <Fold kFold, class T>
void run_pass(const FoldPass& pass) {
  if constexpr (std::is_floating_point_v<T>) {
    if (pass.inner == 1 && !pass.continues) {
      if (pass.length == 2) return run_short_rows<kFold, T, 2>(pass);
      if (pass.length == 3) return run_short_rows<kFold, T, 3>(pass);
      if (pass.length == 4) return run_short_rows<kFold, T, 4>(pass);
    }
  }
  constexpr int64_t kColumnsAtOnce = 1024;
  const int64_t runs = ceil_div(pass.length, pass.run);
  const int64_t strips = ceil_div(pass.inner, kColumnsAtOnce);
  const int64_t work = std::min(pass.run, pass.length) * std::min(pass.inner, kColumnsAtOnce);
  // As dear as an element-wise op, so that both use threads from one size on, and on the same data.
  parallel_for(pass.outer * runs * strips, std::max<int64_t>(work, 16),
               [&](int64_t begin, int64_t end) HWY_ATTR {
                 const FoldPass p = pass;  // A copy that the stores cannot alias.
                 const Folder<kFold, T> folder(p.scale);
                 for (int64_t task = begin; task < end; ++task) {
                   const int64_t line = strips == 1 ? task : task / strips;
                   const int64_t column = (task - line * strips) * kColumnsAtOnce;
                   const int64_t outer = runs == 1 ? line : line / runs;
                   const int64_t first = (line - outer * runs) * p.run;
                   const int64_t count = std::min(p.run, p.length - first);
                   const T* in =
                       static_cast<const T*>(p.in) + (outer * p.length + first) * p.inner + column;
                   T* out = static_cast<T*>(p.out) + line * p.inner + column;
                   if (p.inner == 1 && !p.continues) {
                     *out = folder.fold_row(in, count);
                   } else {
                     folder.fold_rows(in, count, p.inner,
                                      std::min(kColumnsAtOnce, p.inner - column), out, p.continues);
                   }
                 }
               });
}

template <Fold kFold>
RunPass pass_for(DType dtype) {
  if (dtype == kFloat32) return run_pass<kFold, float>;
  if (dtype == kFloat64) return run_pass<kFold, double>;
  if constexpr (kFold == Fold::kSquares) {
    return nullptr;
  } else if constexpr (kFold == Fold::kMax || kFold == Fold::kMin) {
    if (dtype == kInt64) return run_pass<kFold, int64_t>;
    if (dtype == kInt32) return run_pass<kFold, int32_t>;
    if (dtype == kInt16) return run_pass<kFold, int16_t>;
    return dtype == kInt8 ? run_pass<kFold, int8_t> : run_pass<kFold, uint8_t>;
  } else {
    if (dtype == kComplex64) return run_pass<kFold, std::complex<float>>;
    if (dtype == kComplex128) return run_pass<kFold, std::complex<double>>;
    return run_pass<kFold, uint64_t>;  // Unsigned, to wrap around.
  }
}

RunPass find_pass(Fold fold, DType dtype) {
  if (fold == Fold::kSum) return pass_for<Fold::kSum>(dtype);
  if (fold == Fold::kSquares) return pass_for<Fold::kSquares>(dtype);
  if (fold == Fold::kProduct) return pass_for<Fold::kProduct>(dtype);
  return fold == Fold::kMax ? pass_for<Fold::kMax>(dtype) : pass_for<Fold::kMin>(dtype);
}

// Whether every value lies in [-bound, bound), where `bound` is a power of two.
bool all_within(const uint64_t* values, int64_t count, uint64_t bound) {
  uint64_t bits = 0;
  for (int64_t i = 0; i < count; ++i) bits |= values[i] + bound;
  return bits < 2 * bound;
}

}  // namespace
}  // namespace oarlock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock::cpu {
namespace {

HWY_EXPORT(find_pass);
HWY_EXPORT(all_within);

DType compute_dtype(DType result, Fold fold) {
  if (is_half(result)) return kFloat32;
  return is_integer(result) && fold != Fold::kMax && fold != Fold::kMin ? kInt64 : result;
}

// Runs a pass whose input has another dtype. The input is converted block by block, so it is never
// copied whole. A block is some columns of one run, or several whole lines.
void run_converting(RunPass fold, const FoldPass& pass, DType from, DType to) {
  constexpr int64_t kBlock = 1 << 14;
  const int64_t rows = std::min(pass.run, pass.length);
  const int64_t runs = ceil_div(pass.length, pass.run);
  const int64_t strips = ceil_div(pass.inner, kBlock / rows);
  const int64_t lines = runs * strips == 1 ? kBlock / (rows * pass.inner) : 1;
  const int64_t block = std::min(lines, pass.outer) * rows * ceil_div(pass.inner, strips);
  const ConvertPatch convert = patch_converter(to, from);
  parallel_for(ceil_div(pass.outer, lines) * runs * strips, block, [&](int64_t begin, int64_t end) {
    const Scratch<char> buffer(block * item_size(to));
    for (int64_t task = begin; task < end; ++task) {
      const int64_t outer = task / strips / runs * lines;
      const int64_t run = task / strips % runs;
      // Strips are equally wide, since a lone column would be folded in another order.
      const int64_t strip = task % strips;
      const int64_t column = strip * (pass.inner / strips) + std::min(strip, pass.inner % strips);
      FoldPass part = pass;
      part.outer = std::min(lines, pass.outer - outer);
      part.length = std::min(pass.run, pass.length - run * pass.run);
      part.inner = pass.inner / strips + (strip < pass.inner % strips ? 1 : 0);
      part.in = buffer.data();
      part.out = static_cast<char*>(pass.out) +
                 ((outer * runs + run) * pass.inner + column) * item_size(to);
      const int64_t first = (outer * pass.length + run * pass.run) * pass.inner + column;
      char* source = static_cast<char*>(const_cast<void*>(pass.in)) + first * item_size(from);
      const int64_t width = strips == 1 ? part.outer * part.length * part.inner : part.inner;
      convert({buffer.data(), width, 1}, {source, pass.inner, 1}, strips == 1 ? 1 : part.length,
              width);
      fold(part);
    }
  });
}

// The axes of a dense tensor, outermost first, with like neighbours merged.
struct Group {
  int64_t size;
  bool reduced;
};
using Groups = SmallVector<Group, 6>;

Tensor fold_groups(Tensor values, Groups groups, Fold fold, DType dtype, double scale) {
  while (true) {
    // The longest axis first, which leaves the least for later passes.
    Group* longest = std::max_element(groups.begin(), groups.end(), [](Group a, Group b) {
      return (a.reduced ? a.size : 1) < (b.reduced ? b.size : 1);
    });
    if (longest == groups.end() || !longest->reduced || longest->size == 1) return values;
    FoldPass pass{host_data(values), nullptr, 1, longest->size, 1, 0};
    for (const Group& group : groups) {
      if (&group != longest) (&group < longest ? pass.outer : pass.inner) *= group.size;
    }
    pass.run = run_length(pass.inner);
    longest->size = ceil_div(pass.length, pass.run);
    Tensor folded = make_host_tensor({pass.outer * longest->size * pass.inner}, dtype);
    pass.out = host_data(folded);
    pass.scale = scale;
    const RunPass run = HWY_DYNAMIC_DISPATCH(find_pass)(fold, dtype);
    if (values.dtype() == dtype) {
      run(pass);
    } else {
      run_converting(run, pass, values.dtype(), dtype);
    }
    if (fold == Fold::kSquares) fold = Fold::kSum;
    values = std::move(folded);
  }
}

// The result, computed in `dtype`, with the shape of the output and any strides.
Tensor reduce(const OpCall& call, Fold fold, DType dtype, double scale = 1) {
  const auto& attrs = call.attrs.as<ReduceAttrs>();
  const Tensor& x = call.in(0);
  if (x.numel() == 0) return make_scalar(fold == Fold::kProduct ? 1 : 0, dtype);

  Dims order;
  for (int axis = 0; axis < x.ndim(); ++axis) order.push_back(axis);
  if (!x.is_contiguous()) {
    // A broadcast axis counts as outermost.
    const auto rank_of = [&](int64_t axis) {
      return static_cast<uint64_t>(std::abs(x.strides()[axis]) - 1);
    };
    std::stable_sort(order.begin(), order.end(),
                     [&](int64_t a, int64_t b) { return rank_of(a) > rank_of(b); });
  }
  Dims dense_strides = x.shape();
  Dims result_strides = x.shape();
  Groups groups;
  int64_t stride = 1;
  int64_t result_stride = 1;
  for (int i = x.ndim() - 1; i >= 0; --i) {
    const Group group{x.shape()[order[i]], has_axis(attrs.axes, order[i])};
    dense_strides[order[i]] = std::exchange(stride, stride * group.size);
    result_strides[order[i]] = result_stride;
    if (!group.reduced) result_stride *= group.size;
    if (group.size == 1) continue;
    if (groups.empty() || groups[0].reduced != group.reduced)
      groups.insert_at(0, {1, group.reduced});
    groups[0].size *= group.size;
  }
  for (int axis = x.ndim() - 1; axis >= 0 && attrs.keepdim == 0; --axis) {
    if (has_axis(attrs.axes, axis)) result_strides.erase_at(axis);
  }
  const Tensor folded =
      fold_groups(with_layout(x, dense_strides, x.dtype()), groups, fold, dtype, scale);
  return make_alias(folded, {call.out().shape(), result_strides, folded.impl().offset});
}

template <Fold kFold>
void reduce_kernel(const OpCall& call) {
  copy_strided(call.out(), reduce(call, kFold, compute_dtype(call.out().dtype(), kFold)));
}

// False if the elements are so small that no `terms` of them can leave the range of int64.
bool sums_may_wrap(const Tensor& x, int64_t terms) {
  if (x.dtype() != kInt64) return terms > UINT32_MAX;
  if (!x.is_contiguous()) return true;
  const uint64_t bound = std::bit_floor<uint64_t>(INT64_MAX / terms);
  const auto* values = host_data<uint64_t>(x);
  std::atomic<bool> may_wrap = false;
  parallel_for(x.numel(), 1, [&](int64_t begin, int64_t end) {
    if (!HWY_DYNAMIC_DISPATCH(all_within)(values + begin, end - begin, bound)) may_wrap = true;
  });
  return may_wrap;
}

// Turns sums that wrapped around into exact means. The same sums in double tell how often they did.
void divide_wrapped_sums(const OpCall& call, int64_t* sums, int64_t terms) {
  __extension__ using Int128 = __int128;
  const Tensor estimates = make_host_tensor(call.out().shape(), kFloat64);
  copy_strided(estimates, reduce(call, Fold::kSum, kFloat64));
  for (int64_t i = 0; i < estimates.numel(); ++i) {
    const double lost = host_data<double>(estimates)[i] - static_cast<double>(sums[i]);
    const Int128 sum = std::llround(lost * 0x1p-64) * (Int128{1} << 64) + sums[i];
    sums[i] = static_cast<int64_t>(sum / terms);
  }
}

// Divides before narrowing, so that the sum of 16-bit floats cannot overflow.
void mean_kernel(const OpCall& call) {
  const Tensor& out = call.out();
  if (out.numel() == 0) return;
  const int64_t count = call.in(0).numel() / out.numel();
  const DType dtype = compute_dtype(out.dtype(), Fold::kSum);
  const Tensor totals = dtype == out.dtype() ? out : make_host_tensor(out.shape(), dtype);
  copy_strided(totals, reduce(call, Fold::kSum, dtype));
  if (dtype == kInt64 && sums_may_wrap(call.in(0), count)) {
    divide_wrapped_sums(call, host_data<int64_t>(totals), count);
  } else {
    divide_sums(host_data(totals), out.numel(), dtype, count);
  }
  if (!totals.is_same(out)) copy_strided(out, totals);
}

// Where the squares overflow or vanish, they are summed again, scaled by a power of two. At least
// two elements go into each result.
template <class T>
void norm_kernel(const OpCall& call) {
  constexpr bool kIsFloat = sizeof(T) == 4;
  constexpr T kSmallestSum = kIsFloat ? 0x1p-80 : 0x1p-900;
  constexpr std::array kScales = {1.0, kIsFloat ? 0x1p-76 : 0x1p-600, kIsFloat ? 0x1p100 : 0x1p700};
  std::array<Tensor, kScales.size()> sums;
  const auto sums_at = [&](int level) {
    if (!sums[level].defined()) {
      sums[level] = make_host_tensor(call.out().shape(), call.dtype);
      copy_strided(sums[level], reduce(call, Fold::kSquares, call.dtype, kScales[level]));
    }
    return host_data<T>(sums[level]);
  };
  const T* plain = sums_at(0);
  T* out = call.output<T>();
  for (int64_t i = 0, count = call.out().numel(); i < count; ++i) {
    const int level = std::isinf(plain[i]) ? 1 : plain[i] < kSmallestSum ? 2 : 0;
    out[i] = level == 0 ? std::sqrt(plain[i])
                        : static_cast<T>(std::sqrt(sums_at(level)[i]) / kScales[level]);
  }
}

constexpr DTypeSet kNumbers = kAllDTypes & ~dtypes(kBool);
constexpr DTypeSet kOrdered = kAllDTypes & ~kComplexes;

const RegisterKernels kKernels{
    {.op = "sum", .dtypes = kNumbers, .run = reduce_kernel<Fold::kSum>, .strided = kAllInputs},
    {.op = "mean", .dtypes = kNumbers, .run = mean_kernel, .strided = kAllInputs},
    {.op = "norm", .dtypes = dtypes(kFloat32), .run = norm_kernel<float>, .strided = kAllInputs},
    {.op = "norm", .dtypes = dtypes(kFloat64), .run = norm_kernel<double>, .strided = kAllInputs},
    {.op = "prod", .dtypes = kNumbers, .run = reduce_kernel<Fold::kProduct>, .strided = kAllInputs},
    {.op = "max", .dtypes = kOrdered, .run = reduce_kernel<Fold::kMax>, .strided = kAllInputs},
    {.op = "min", .dtypes = kOrdered, .run = reduce_kernel<Fold::kMin>, .strided = kAllInputs},
};

}  // namespace

RunPass sum_pass(DType dtype) { return HWY_DYNAMIC_DISPATCH(find_pass)(Fold::kSum, dtype); }

void divide_sums(void* sums, int64_t count, DType dtype, int64_t terms) {
  visit_dtype(dtype, [&]<class T>(T /*type*/) {
    if constexpr (sizeof(T) >= 4) {
      using Divisor = decltype(std::abs(T{}));
      T* values = static_cast<T*>(sums);
      for (int64_t i = 0; i < count; ++i) values[i] /= static_cast<Divisor>(terms);
    }
  });
}

}  // namespace oarlock::cpu
#endif
