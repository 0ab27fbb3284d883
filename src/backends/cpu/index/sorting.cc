// Sorting, selecting and searching in rows. Elements become integer keys, so one sort serves every
// dtype.
#include "op/attrs/sorting.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <span>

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
  // The same order as one number, which compares without a branch.
  __int128_t packed() const { return static_cast<__int128_t>(key) << 64 | position; }
};

// Calls body(row, entries) for each row of input 0. `flip` inverts bits of the keys.
template <class Body>
void for_each_row(const OpCall& call, int64_t flip, const Body& body) {
  if (call.out().numel() == 0) return;
  const int64_t length = call.in(0).shape(-1);
  parallel_for(call.in(0).numel() / length, 32 * length, [&](int64_t begin, int64_t end) {
    const Scratch<Entry> entries(length);
    for (int64_t row = begin; row < end; ++row) {
      visit_dtype(call.dtype, [&]<class T>(T /*type*/) {
        const T* values = call.input<T>(0) + row * length;
        for (int64_t i = 0; i < length; ++i) entries[i] = {key_of(values[i]) ^ flip, i};
      });
      body(row, std::span(entries.data(), length));
    }
  });
}

// From the least significant digit up, skipping those that all keys share. It is stable, so entries
// that start in the order of their positions end as operator< would put them.
void radix_sort(std::span<Entry> entries) {
  constexpr int kDigitBits = 11;
  constexpr uint64_t kDigits = 1 << kDigitBits;
  const auto least = static_cast<uint64_t>(std::ranges::min(entries, {}, &Entry::key).key);
  const auto excess = [least](const Entry& x) { return static_cast<uint64_t>(x.key) - least; };
  uint64_t used = 0;
  for (const Entry& entry : entries) used |= excess(entry);
  const Scratch<Entry> spare(std::ssize(entries));
  std::span from = entries;
  std::span to(spare.data(), entries.size());
  for (int shift = std::countr_zero(used); shift < 64 && used >> shift != 0; shift += kDigitBits) {
    std::array<int64_t, kDigits> starts{};
    for (const Entry& entry : from) ++starts[(excess(entry) >> shift) % kDigits];
    std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), int64_t{0});
    for (const Entry& entry : from) to[starts[(excess(entry) >> shift) % kDigits]++] = entry;
    std::swap(from, to);
  }
  if (from.data() != entries.data()) std::ranges::copy(from, entries.begin());
}

// Puts the `count` smallest entries first, in order.
void sort_first(Entry* entries, int64_t count, int64_t length) {
  constexpr int64_t kHeapShare = 32;  // A heap wins while few entries get into it.
  if (count <= length / kHeapShare) {
    return std::partial_sort(entries, entries + count, entries + length);
  }
  constexpr int64_t kShortestForRadix = 4096;
  if (count == length && length >= kShortestForRadix) {
    const std::span all(entries, length);
    if (!std::is_sorted(all.begin(), all.end())) radix_sort(all);
    return;
  }
  std::nth_element(entries, entries + count, entries + length);
  std::sort(entries, entries + count);
}

void argsort_kernel(const OpCall& call) {
  const SortAttrs attrs = call.attrs.as<SortAttrs>();
  for_each_row(call, attrs.descending != 0 ? -1 : 0, [&](int64_t row, std::span<Entry> entries) {
    sort_first(entries.data(), attrs.count, std::ssize(entries));
    int64_t* positions = call.output<int64_t>() + row * attrs.count;
    for (int64_t i = 0; i < attrs.count; ++i) positions[i] = entries[i].position;
  });
}

// Splits [first, last) at the median of three entries, and returns where that ends up. The loop has
// no branch to mispredict.
Entry* partition(Entry* first, Entry* last) {
  const int64_t quarter = (last - first) / 4;
  std::array samples = {first + quarter, first + 2 * quarter, first + 3 * quarter};
  std::ranges::sort(samples, [](const Entry* a, const Entry* b) { return *a < *b; });
  std::swap(*samples[1], *--last);
  const __int128_t pivot = last->packed();
  Entry* boundary = first;
  for (Entry* next = first; next < last; ++next) {
    const Entry entry = *next;
    *next = *boundary;
    *boundary = entry;
    boundary += entry.packed() < pivot ? 1 : 0;
  }
  std::swap(*boundary, *last);
  return boundary;
}

// Quickselect: puts at each of the ascending `ranks` the entry that a sort of [first, last) would.
// `depth` bounds the harm of bad pivots.
void select(Entry* entries, int64_t first, int64_t last, std::span<const int64_t> ranks,
            int depth) {
  constexpr int64_t kShort = 8;
  if (ranks.empty()) return;
  if (last - first <= kShort || depth == 0) return std::sort(entries + first, entries + last);
  const int64_t pivot = partition(entries + first, entries + last) - entries;
  const auto [below, above] = std::equal_range(ranks.begin(), ranks.end(), pivot);
  select(entries, first, pivot, {ranks.begin(), below}, depth - 1);
  select(entries, pivot + 1, last, {above, ranks.end()}, depth - 1);
}

void select_ranks_kernel(const OpCall& call) {
  const int64_t count = call.in(1).shape(-1);
  for_each_row(call, 0, [&](int64_t row, std::span<Entry> entries) {
    const auto rank = [&](int64_t i) {
      return std::clamp<int64_t>(call.input<int64_t>(1)[row * count + i], 0,
                                 std::ssize(entries) - 1);
    };
    Dims ranks;
    for (int64_t i = 0; i < count; ++i) ranks.push_back(rank(i));
    std::sort(ranks.begin(), ranks.end());
    select(entries.data(), 0, std::ssize(entries), {ranks.begin(), ranks.end()},
           2 * static_cast<int>(std::bit_width(entries.size())));
    int64_t* positions = call.output<int64_t>() + row * count;
    for (int64_t i = 0; i < count; ++i) positions[i] = entries[rank(i)].position;
  });
}

// The end of the first longest run of equal elements. No NaN equals another.
void mode_kernel(const OpCall& call) {
  const bool has_nan = is_floating(call.dtype);
  for_each_row(call, 0, [&](int64_t row, std::span<Entry> entries) {
    std::sort(entries.begin(), entries.end());
    int64_t longest = 0;
    int64_t start = 0;
    for (int64_t i = 0; i < std::ssize(entries); ++i) {
      if (entries[i].key != entries[start].key || (has_nan && entries[i].key == INT64_MAX))
        start = i;
      if (i + 1 - start <= longest) continue;
      longest = i + 1 - start;
      call.output<int64_t>()[row] = entries[i].position;
    }
  });
}

// A binary search whose steps have no branch to mispredict. NaN is the largest value.
template <class T, class Number>
int64_t count_before(const T* row, int64_t length, Number value, bool right) {
  const auto search = [&](const auto& is_before) {
    int64_t count = 0;
    for (int64_t left = length; left > 0; left /= 2) {
      const int64_t step = left - left / 2;
      count += step & -static_cast<int64_t>(is_before(number_at(row + count + step - 1)));
    }
    return count;
  };
  if (std::isnan(value)) return right ? length : search([](Number x) { return !std::isnan(x); });
  if (right) return search([&](Number x) { return x <= value; });
  return search([&](Number x) { return x < value; });
}

void searchsorted_kernel(const OpCall& call) {
  const bool right = call.attrs.as<SearchAttrs>().right != 0;
  const int64_t length = call.in(0).shape(-1);
  const int64_t count = call.in(1).numel();
  const int64_t per_row = call.in(0).ndim() == 1 ? count : call.in(1).shape(-1);
  auto* positions = call.output<int64_t>();
  parallel_for(count, 64, [&](int64_t begin, int64_t end) {
    visit_dtype(call.dtype, [&]<class T>(T /*type*/) {
      if constexpr (!kIsComplex<T>) {
        const T* sorted = call.input<T>(0);
        const T* values = call.input<T>(1);
        for (int64_t i = begin; i < end;) {
          const int64_t row = i / per_row;
          for (const int64_t stop = std::min(end, (row + 1) * per_row); i < stop; ++i) {
            positions[i] =
                count_before(sorted + row * length, length, number_at(values + i), right);
          }
        }
      }
    });
  });
}

const RegisterKernels kKernels{
    {.op = "select_ranks", .dtypes = kAllDTypes & ~kComplexes, .run = select_ranks_kernel},
    {.op = "mode", .dtypes = kAllDTypes & ~kComplexes, .run = mode_kernel},
    {.op = "argsort", .dtypes = kAllDTypes & ~kComplexes, .run = argsort_kernel},
    {.op = "searchsorted", .dtypes = kAllDTypes & ~kComplexes, .run = searchsorted_kernel},
};

}  // namespace
}  // namespace oarlock::cpu
