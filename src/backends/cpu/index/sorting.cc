// Sorting and searching rows. Elements become integer keys, so one sort serves every dtype.
#include "op/attrs/sorting.h"

#include <algorithm>
#include <bit>

#include "backends/cpu/simd/stored.h"
#include "core/allocator.h"
#include "core/parallel.h"
#include "op/kernel.h"

namespace oarlock::cpu {
namespace {

// Keys order as the values do. All NaNs share the largest, and the two zeros one.
template <class T>
int64_t key_of(const T& element) {
  const auto value = number_at(&element);
  if constexpr (std::is_integral_v<T>) {
    return convert<int64_t>(value);
  } else {
    const auto real = convert<double>(value);
    if (std::isnan(real)) return INT64_MAX;
    const auto magnitude = std::bit_cast<int64_t>(std::fabs(real));
    return real < 0 ? -magnitude : magnitude;
  }
}

struct Entry {
  int64_t key;
  int64_t position;

  bool operator<(const Entry& other) const {
    return key < other.key || (key == other.key && position < other.position);
  }
};

// Puts the `count` smallest entries first, in order.
void sort_first(Entry* entries, int64_t count, int64_t length) {
  constexpr int64_t kHeapShare = 32;  // A heap wins while few entries get into it.
  if (count <= length / kHeapShare) {
    return std::partial_sort(entries, entries + count, entries + length);
  }
  std::nth_element(entries, entries + count, entries + length);
  std::sort(entries, entries + count);
}

void argsort_kernel(const OpCall& call) {
  if (call.out().numel() == 0) return;
  const SortAttrs attrs = call.attrs.as<SortAttrs>();
  const int64_t length = call.in(0).shape(-1);
  const int64_t flip = attrs.descending != 0 ? -1 : 0;
  parallel_for(call.in(0).numel() / length, 32 * length, [&](int64_t begin, int64_t end) {
    const Scratch<Entry> entries(length);
    for (int64_t row = begin; row < end; ++row) {
      visit_dtype(call.dtype, [&]<class T>(T /*type*/) {
        const T* values = call.input<T>(0) + row * length;
        for (int64_t i = 0; i < length; ++i) entries[i] = {key_of(values[i]) ^ flip, i};
      });
      sort_first(entries.data(), attrs.count, length);
      int64_t* positions = call.output<int64_t>() + row * attrs.count;
      for (int64_t i = 0; i < attrs.count; ++i) positions[i] = entries[i].position;
    }
  });
}

void searchsorted_kernel(const OpCall& call) {
  const bool right = call.attrs.as<SearchAttrs>().right != 0;
  const int64_t length = call.in(0).shape(-1);
  const int64_t count = call.in(1).numel();
  const int64_t per_row = call.in(0).ndim() == 1 ? count : call.in(1).shape(-1);
  auto* positions = call.output<int64_t>();
  parallel_for(count, 64, [&](int64_t begin, int64_t end) {
    visit_dtype(call.dtype, [&]<class T>(T /*type*/) {
      const T* sorted = call.input<T>(0);
      const T* values = call.input<T>(1);
      for (int64_t i = begin; i < end; ++i) {
        const T* row = sorted + i / per_row * length;
        const int64_t key = key_of(values[i]);
        const auto is_before = [&](const T& x) {
          return right ? key_of(x) <= key : key_of(x) < key;
        };
        positions[i] = std::partition_point(row, row + length, is_before) - row;
      }
    });
  });
}

const RegisterKernels kKernels{
    {.op = "argsort", .dtypes = kAllDTypes & ~kComplexes, .run = argsort_kernel},
    {.op = "searchsorted", .dtypes = kAllDTypes & ~kComplexes, .run = searchsorted_kernel},
};

}  // namespace
}  // namespace oarlock::cpu
