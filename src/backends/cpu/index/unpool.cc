// Spreads each row of values over a longer row of zeros. Of values with one position, the last
// stays.
#include <algorithm>

#include "backends/cpu/index/labels.h"
#include "core/parallel.h"
#include "op/kernel.h"

namespace oarlock::cpu {
namespace {

template <class Body>
void visit_positions(const OpCall& call, const Body& body) {
  if (call.in(1).dtype() == kInt32) {
    body(call.input<int32_t>(1));
  } else {
    body(call.input<int64_t>(1));
  }
}

void check_positions(const OpCall& call) {
  visit_positions(call, [&](const auto* positions) {
    for (int64_t i = 0, count = call.in(1).numel(); i < count; ++i) {
      checked_index(positions[i], call.attrs[0], /*wraps_negative=*/false);
    }
  });
}

// T is any type of the elements' size.
template <class T>
void spread(const OpCall& call) {
  const int64_t count = call.in(0).shape(1);
  const int64_t length = call.attrs[0];
  const T* values = call.input<T>(0);
  T* rows = call.output<T>();
  visit_positions(call, [&](const auto* positions) {
    parallel_for(call.in(0).shape(0), length + 4 * count, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        T* out = rows + row * length;
        std::fill_n(out, length, 0);
        for (int64_t i = row * count; i < (row + 1) * count; ++i) {
          out[checked_index(positions[i], length, /*wraps_negative=*/false)] = values[i];
        }
      }
    });
  });
}

template <class T>
Kernel kernel_for(DTypeSet dtypes) {
  return {.op = "max_unpool",
          .dtypes = dtypes,
          .run = spread<T>,
          .check_values = check_positions,
          .checked = input(1)};
}

const RegisterKernels kKernels{
    kernel_for<uint16_t>(kHalves),
    kernel_for<float>(dtypes(kFloat32)),
    kernel_for<double>(dtypes(kFloat64)),
    kernel_for<int64_t>(dtypes(kInt64)),
};

}  // namespace
}  // namespace oarlock::cpu
