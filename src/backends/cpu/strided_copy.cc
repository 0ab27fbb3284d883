#include "backends/cpu/strided_copy.h"

#include <algorithm>
#include <cstring>

#include "backends/cpu/tiling.h"
#include "core/element.h"
#include "core/parallel.h"
#include "dispatch/kernel.h"

namespace oarlock::cpu {
namespace {

template <class To, class From>
void convert_patch(Patch to, Patch from, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row) {
    To* out = reinterpret_cast<To*>(to.data) + row * to.row_stride;
    const From* in = reinterpret_cast<const From*>(from.data) + row * from.row_stride;
    if (to.column_stride == 1 && from.column_stride == 0) {
      std::fill_n(out, columns, convert<To>(*in));
    } else if (to.column_stride != 1 || from.column_stride != 1) {
      for (int64_t i = 0; i < columns; ++i) {
        out[i * to.column_stride] = convert<To>(in[i * from.column_stride]);
      }
    } else if (std::is_same_v<To, From> && columns >= 16) {
      std::memmove(static_cast<void*>(out), in, columns * sizeof(To));
    } else {
      for (int64_t i = 0; i < columns; ++i) out[i] = convert<To>(in[i]);
    }
  }
}

void copy_kernel(const OpCall& call) { copy_strided(call.out(), call.in(0)); }

const RegisterKernels kKernels{
    {.op = "copy", .dtypes = kAllDTypes, .run = copy_kernel, .strided = kAllInputs},
    {.op = "fill", .dtypes = kAllDTypes, .run = copy_kernel, .strided = kAllInputs},
    {.op = "iota",
     .dtypes = dtypes(kInt64),
     .run =
         [](const OpCall& call) {
           auto* out = call.output<int64_t>();
           for (int64_t i = 0, count = call.out().numel(); i < count; ++i) out[i] = i;
         }},
};

}  // namespace

ConvertPatch patch_converter(DType to, DType from) {
  return visit_dtype(to, [&]<class To>(To /*type*/) {
    return visit_dtype(from, []<class From>(From /*type*/) { return &convert_patch<To, From>; });
  });
}

void copy_strided(const Tensor& destination, const Tensor& source) {
  if (destination.numel() == 0) return;
  constexpr int64_t kTileElements = 4096;
  const std::array operands = {&destination, &source};
  const Tiling tiling(operands.data(), 2, kTileElements);
  const ConvertPatch convert = patch_converter(destination.dtype(), source.dtype());
  parallel_for(tiling.tile_count(), tiling.elements_per_tile(), [&](int64_t begin, int64_t end) {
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

}  // namespace oarlock::cpu
