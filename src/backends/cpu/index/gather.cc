// Gathering and scattering slices by index. Embeddings and their gradients run on these too.
#include <algorithm>
#include <array>
#include <cstring>
#include <span>

#include "backends/cpu/elementwise/strided_copy.h"
#include "backends/cpu/index/labels.h"
#include "backends/cpu/simd/stored.h"
#include "core/allocator.h"
#include "core/parallel.h"
#include "op/attrs/indexing.h"
#include "op/kernel.h"

namespace oarlock::cpu {
namespace {

// The offset of each element of axes [first, last) of `x`, in row-major order.
void list_offsets(const Tensor& x, int64_t first, int64_t last, int64_t* offsets) {
  offsets[0] = 0;
  int64_t count = 1;
  for (int64_t axis = last - 1; axis >= first; --axis) {
    for (int64_t i = 1; i < x.shape()[axis]; ++i) {
      for (int64_t j = 0; j < count; ++j)
        offsets[i * count + j] = offsets[j] + i * x.strides()[axis];
    }
    count *= x.shape()[axis];
  }
}

// Each row picked from a table beyond this size would wait for memory, unless asked for early.
constexpr int64_t kCachedBytes = 1 << 22;
constexpr int64_t kPicksAhead = 16;
constexpr int64_t kPicksAtOnce = 1024;
constexpr int64_t kLongRun = 32;

// The hardware follows a longer run by itself.
void prefetch(const void* first, size_t bytes) {
  for (size_t at = 0; at < std::min<size_t>(bytes, 512); at += 64) {
    __builtin_prefetch(static_cast<const char*>(first) + at);
  }
}

template <int kFirstIndex>
void check_indices(const OpCall& call) {
  const auto& attrs = call.attrs.as<IndexAttrs>();
  for (int i = kFirstIndex; i < call.inputs.size(); ++i) {
    const int64_t size = call.in(0).shape()[attrs.axis + i - kFirstIndex];
    for (const int64_t index : std::span(call.input<int64_t>(i), call.in(i).numel())) {
      checked_index(index, size, attrs.wrap_negative != 0);
    }
  }
}

// The selected elements of x, as [outer, picks, inner]. Every index is checked on
// construction, so a bad one leaves the destination untouched.
class Selection {
 public:
  Selection(const OpCall& call, const Tensor& x, int first_index)
      : x_(x),
        attrs_(call.attrs.as<IndexAttrs>()),
        inner_axis_(attrs_.axis + call.inputs.size() - first_index),
        picks_(call.in(first_index).numel()),
        pick_offsets_(picks_) {
    std::fill_n(pick_offsets_.data(), picks_, 0);
    for (int i = first_index; i < call.inputs.size(); ++i) {
      add_indices(call.input<int64_t>(i), attrs_.axis + i - first_index);
    }
  }

  // Calls visit(element of x, element of `selected`, length of the run). Threads never share an
  // element of x if `disjoint`. Each slice of `selected` is dense.
  template <class T, class Visit>
  void for_each_run(const Tensor& selected, bool disjoint, const Visit& visit) const {
    const int64_t outer = product(x_.shape(), 0, attrs_.axis);
    if (x_.numel() == 0 || picks_ == 0) return;
    int64_t run = 1;
    int64_t run_axis = x_.ndim();
    while (run_axis > inner_axis_ &&
           (x_.shape()[run_axis - 1] == 1 || x_.strides()[run_axis - 1] == run)) {
      run *= x_.shape()[--run_axis];
    }
    const int64_t runs = product(x_.shape(), inner_axis_, run_axis);
    const Scratch<int64_t> offsets(outer + runs);
    list_offsets(x_, 0, attrs_.axis, offsets.data());
    list_offsets(x_, inner_axis_, run_axis, offsets.data() + outer);

    T* data = host_data<T>(x_);
    T* dense = host_data<T>(selected);
    const int64_t pitch = selected.is_contiguous() ? runs * run : selected.strides()[0];
    const bool is_large = x_.numel() * item_size(x_.dtype()) > kCachedBytes;
    // Threads share out the picks, or if those may collide, the slices that they pick.
    const bool is_cut = outer < available_threads() && (!disjoint || runs * run >= kLongRun);
    const int64_t parts = is_cut ? available_threads() : 1;
    const int64_t* picked = pick_offsets_.data();
    const bool owns_slices = disjoint && is_cut;
    const auto reach = std::ranges::minmax(std::span(picked, owns_slices ? picks_ : 1));
    const int64_t work = picks_ * runs * (run + (is_large ? 16 : 4)) / parts;
    parallel_for(outer * parts, work, [&](int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task) {
        const int64_t block = task / parts;
        const auto share = [&](int64_t total) {
          const int64_t part = task % parts;
          return std::pair(total * part / parts, total * (part + 1) / parts);
        };
        const auto [first_pick, last_pick] =
            disjoint ? std::pair(int64_t{0}, picks_) : share(picks_);
        const std::pair owned = share(reach.max - reach.min + 1);
        T* slices = data + offsets[block];
        const Visit own_visit = visit;  // A copy that the stores cannot alias.
        if (runs * run == 1) {
          for (int64_t pick = first_pick; pick < last_pick; ++pick)
            own_visit(slices + picked[pick], dense + (block * picks_ + pick) * pitch, 1);
          continue;
        }
        // A thread's own picks are listed first, since a branch on each would be mispredicted.
        std::array<int64_t, kPicksAtOnce> own;
        for (int64_t first = first_pick; first < last_pick; first += kPicksAtOnce) {
          int64_t count = 0;
          for (int64_t pick = first; pick < std::min(first + kPicksAtOnce, last_pick); ++pick) {
            const auto slice = static_cast<uint64_t>(picked[pick] - reach.min - owned.first);
            own[count] = pick;
            count +=
                !owns_slices || slice < static_cast<uint64_t>(owned.second - owned.first) ? 1 : 0;
          }
          for (int64_t k = 0; k < count; ++k) {
            const int64_t pick = own[k];
            if (k + kPicksAhead < count) {
              if (is_large) prefetch(slices + picked[own[k + kPicksAhead]], run * sizeof(T));
              if (owns_slices)
                prefetch(dense + (block * picks_ + own[k + kPicksAhead]) * pitch, run * sizeof(T));
            }
            for (int64_t i = 0; i < runs; ++i) {
              own_visit(slices + picked[pick] + offsets[outer + i],
                        dense + (block * picks_ + pick) * pitch + i * run, run);
            }
          }
        }
      }
    });
  }

 private:
  void add_indices(const int64_t* indices, int64_t axis) {
    const int64_t size = x_.shape()[axis];
    const int64_t stride = x_.strides()[axis];
    for (int64_t i = 0; i < picks_; ++i) {
      pick_offsets_[i] += checked_index(indices[i], size, attrs_.wrap_negative != 0) * stride;
    }
  }

  const Tensor& x_;
  IndexAttrs attrs_;
  int64_t inner_axis_;
  int64_t picks_;
  Scratch<int64_t> pick_offsets_;
};

template <class T>
void copy_run(T* to, const T* from, int64_t count) {
  if (count == 1) {
    std::memcpy(static_cast<void*>(to), from, sizeof(T));
  } else {
    std::memcpy(static_cast<void*>(to), from, count * sizeof(T));
  }
}

// Slices whose elements lie far apart cost a cache line for each. Where most are picked, a
// transposition of the whole source is quicker.
Tensor source_of(const OpCall& call) {
  const Tensor& x = call.in(0);
  const bool is_scattered = call.attrs.as<IndexAttrs>().axis + call.inputs.size() <= x.ndim() &&
                            x.shape().back() >= kLongRun && x.strides().back() > 1;
  return is_scattered && 2 * call.out().numel() >= x.numel()
             ? with_layout(x, contiguous_strides(x.shape()), x.dtype())
             : x;
}

void index_kernel(const OpCall& call) {
  const Tensor source = source_of(call);
  const Selection selection(call, source, 1);
  visit_dtype(call.dtype, [&]<class T>(T /*type*/) {
    selection.for_each_run<T>(call.out(), false,
                              [](const T* x, T* out, int64_t count) { copy_run(out, x, count); });
  });
}

template <class T>
T add_elements(NumberOf<T> a, NumberOf<T> b) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
  } else {
    return convert<T>(a + b);
  }
}

void index_put_kernel(const OpCall& call) {
  const Selection selection(call, call.in(0), 2);
  // The rows of a wider matrix, as the gradient of a concatenation has them, are read in place.
  const Tensor& given = call.in(1);
  const bool has_rows = call.in(0).ndim() == 2 && call.inputs.size() == 3 &&
                        call.in(2).ndim() == 1 && call.attrs.as<IndexAttrs>().axis == 0 &&
                        given.ndim() == 2 && given.strides()[1] == 1;
  const Tensor values =
      has_rows ? given : with_layout(given, contiguous_strides(given.shape()), given.dtype());
  const bool accumulate = call.attrs.as<IndexAttrs>().accumulate != 0;
  visit_dtype(call.dtype, [&]<class T>(T /*type*/) {
    selection.for_each_run<T>(values, true, [=](T* x, const T* from, int64_t count) {
      if (!accumulate) return copy_run(x, from, count);
      for (int64_t i = 0; i < count; ++i)
        x[i] = add_elements<T>(number_at(x + i), number_at(from + i));
    });
  });
}

const RegisterKernels kKernels{
    {.op = "index",
     .dtypes = kAllDTypes,
     .run = index_kernel,
     .strided = input(0),
     .check_values = check_indices<1>,
     .checked = inputs_from(1)},
    {.op = "index_put",
     .dtypes = kAllDTypes,
     .run = index_put_kernel,
     .strided = input(0) | input(1),
     .check_values = check_indices<2>,
     .checked = inputs_from(2)},
};

}  // namespace
}  // namespace oarlock::cpu
