#include "backends/cpu/elementwise/strided_copy.h"

#include "backends/cpu/elementwise/tiling.h"
#include "core/work_stealing.h"
#include "op/kernel.h"

namespace oarlock::cpu {
namespace {

void copy_kernel(const OpCall& call) { copy_strided(call.out(), call.in(0)); }

void iota_kernel(const OpCall& call) {
  parallel_for(call.out().numel(), 1, [out = call.output<int64_t>()](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) out[i] = i;
  });
}

void ramp_kernel(const OpCall& call) {
  const double start = call.input<double>(0)[0];
  const double step = call.input<double>(0)[1];
  visit_float(call.dtype, [&]<class T>(T /*type*/) {
    parallel_for(call.out().numel(), 2, [=, out = call.output<T>()](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i)
        out[i] = static_cast<T>(static_cast<double>(i) * step + start);
    });
  });
}

const RegisterKernels kKernels{
    {.op = "copy", .dtypes = kAllDTypes, .run = copy_kernel, .strided = kAllInputs},
    {.op = "fill", .dtypes = kAllDTypes, .run = copy_kernel, .strided = kAllInputs},
    {.op = "iota", .dtypes = dtypes(kInt64), .run = iota_kernel},
    {.op = "ramp", .dtypes = kFloats, .run = ramp_kernel},
};

}  // namespace

void copy_strided(const Tensor& destination, const Tensor& source) {
  constexpr int64_t kTileElements = 2048;
  const int64_t count = destination.numel();
  if (count == 0) return;
  const ConvertPatch convert = patch_converter(destination.dtype(), source.dtype());
  const int64_t cost = is_half(destination.dtype()) && source.dtype() == kFloat64
                           ? 3
                           : ceil_div(item_size(destination.dtype()), 4);
  if (destination.is_contiguous() && source.is_contiguous() &&
      (source.numel() == count || source.numel() == 1)) {
    const int64_t step = source.numel() == count ? 1 : 0;
    return parallel_for(count, cost, [&](int64_t begin, int64_t end) {
      convert({host_data<char>(destination) + begin * item_size(destination.dtype()), 0, 1},
              {host_data<char>(source) + begin * step * item_size(source.dtype()), 0, step}, 1,
              end - begin);
    });
  }
  const std::array operands = {&destination, &source};
  const Tiling tiling(operands.data(), 2, kTileElements);
  parallel_stream(tiling.tile_count(), tiling.work_per_tile(cost), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const Tiling::Tile tile = tiling.tile(i);
      convert(tile.patches[0], tile.patches[1], tile.rows, tile.columns);
    }
  });
}

Tensor with_layout(const Tensor& x, const Dims& strides, DType dtype) {
  if (x.dtype() == dtype && same_strides(x.shape(), x.strides(), strides)) return x;
  Tensor copy = make_meta(Geometry{x.shape(), strides}, dtype);
  allocate(copy, Place{});
  copy_strided(copy, x);
  return copy;
}

Tensor with_channels_innermost(const Tensor& x, std::optional<DType> dtype) {
  return with_layout(x, channels_last_strides(x.shape()), dtype.value_or(x.dtype()));
}

}  // namespace oarlock::cpu
