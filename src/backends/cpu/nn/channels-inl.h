// Maps and sums over the channels of [N, C, ...] tensors, written once for both layouts. A body
// gets a `Position`, through which it loads a vector of elements and the values of their channels.
#if defined(OARLOCK_CHANNELS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OARLOCK_CHANNELS_INL_H
#undef OARLOCK_CHANNELS_INL_H
#else
#define OARLOCK_CHANNELS_INL_H
#endif

#include <algorithm>
#include <vector>

#include "backends/cpu/elementwise/strided_copy.h"
#include "backends/cpu/simd/halves-inl.h"
#include "backends/cpu/simd/stored.h"
#include "core/shape.h"
#include "core/work_stealing.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::cpu::HWY_NAMESPACE {

// The lanes have the type A. They hold one channel if kIsPlanar, and else one each.
template <class A, bool kIsPlanar, bool kIsWhole>
struct Position {
  template <class T>
  HWY_INLINE Vec<A> read(const T* from) const {
    const hn::Rebind<float, Tag<A>> tag;
    if constexpr (std::is_same_v<T, A>) {
      return kIsWhole ? load(from) : load_first(from, count);
    } else if constexpr (!kIsWhole) {
      T lanes[kLanes<A>] = {};
      std::copy_n(from, count, lanes);
      return Position<A, kIsPlanar, true>{}.read(lanes);
    } else if constexpr (std::is_same_v<A, float>) {
      return load_widened(from);
    } else if constexpr (std::is_same_v<T, float>) {
      return hn::PromoteTo(Tag<A>(), hn::LoadU(tag, from));
    } else {
      return hn::PromoteTo(Tag<A>(), load_widened(from, tag));
    }
  }
  template <class T>
  HWY_INLINE Vec<A> elements(const T* tensor) const {
    return read(tensor + element);
  }
  HWY_INLINE Vec<A> channels(const A* values) const {
    return kIsPlanar ? splat(values[channel]) : read(values + channel);
  }
  HWY_INLINE void write(Vec<A> values, A* tensor) const {
    kIsWhole ? store<A>(values, tensor + element) : store_first<A>(values, tensor + element, count);
  }
  HWY_INLINE void write(Vec<A> values, BFloat16* tensor) const {
    store_narrowed(values, tensor + element, kIsWhole ? kLanes<A> : count);
  }

  int64_t element;
  int64_t channel;
  int64_t count;
};

template <class V>
struct Terms {
  V first;
  V second;
};

// The tensors of a call, as dense [rows, channels, run]. With channels innermost, a run is 1.
class Channels {
 public:
  explicit Channels(const Tensor& model)
      : count(model.shape(1)),
        run_(count > 1 && model.strides()[1] == 1 ? 1 : product(model.shape(), 2, model.ndim())),
        rows_(model.numel() == 0 ? 0 : model.numel() / count / run_) {}

  double size() const { return static_cast<double>(rows_ * run_); }
  int64_t first_element(int64_t channel) const { return channel * run_; }

  Tensor arrange(const Tensor& x) const {
    const Shape& shape = x.shape();
    return with_layout(x, run_ == 1 ? channels_last_strides(shape) : contiguous_strides(shape),
                       x.dtype());
  }

  // Writes body(position) to `result`.
  template <class T, class Body>
  void map(T* result, const Body& body) const {
    parallel_stream(lines(), length(), [&](int64_t begin, int64_t end) HWY_ATTR {
      (run_ == 1 ? map_lines<T, false, Body> : map_lines<T, true, Body>)(*this, begin, end, result,
                                                                         body);
    });
  }

  // Each channel's sum of the first terms, followed by each one's sum of the second. A few terms at
  // a time are added as A, and their totals as double.
  template <class A, class Body>
  std::vector<double> sum(const Body& body) const {
    // The number of shards does not depend on the threads, and so neither does the rounding.
    constexpr int64_t kMostShards = 64;
    const int64_t elements = rows_ * count * run_;
    const auto shards = static_cast<int64_t>(std::bit_floor<uint64_t>(std::clamp<int64_t>(
        std::min(elements / kWorkPerThread, rows_ * run_ / 128), 1, kMostShards)));
    const int64_t pitch = 2 * count + 8;  // Keeps shards off each other's cache lines.
    std::vector<double> sums(shards * pitch);
    parallel_stream(shards, elements / shards, [&](int64_t begin, int64_t end) HWY_ATTR {
      for (int64_t shard = begin; shard < end; ++shard) {
        (run_ == 1 ? sum_rows<A, Body> : sum_runs<A, Body>)(*this, lines() * shard / shards,
                                                            lines() * (shard + 1) / shards,
                                                            &sums[shard * pitch], body);
      }
    });
    for (int64_t shard = 1; shard < shards; ++shard) {
      for (int64_t i = 0; i < 2 * count; ++i) sums[i] += sums[shard * pitch + i];
    }
    return sums;
  }

  const int64_t count;

 private:
  static constexpr int64_t kTermsAtOnce = 8;

  int64_t lines() const { return run_ == 1 ? rows_ : rows_ * count; }
  int64_t length() const { return run_ == 1 ? count : run_; }

  // These take copies, which the stores cannot alias.
  template <class T, bool kIsPlanar, class Body>
  static void map_lines(const Channels self, int64_t begin, int64_t end, T* result,
                        const Body body) {
    const int64_t length = self.length();
    for (int64_t line = begin; line < end; ++line) {
      using A = NumberOf<T>;
      const int64_t channel = kIsPlanar ? line % self.count : 0;
      const auto put = [&]<bool kIsWhole>(int64_t i) HWY_ATTR {
        const Position<A, kIsPlanar, kIsWhole> at{line * length + i, kIsPlanar ? channel : i,
                                                  length - i};
        at.write(body(at), result);
      };
      int64_t i = 0;
      for (; i + kLanes<A> <= length; i += kLanes<A>) put.template operator()<true>(i);
      if (i < length) put.template operator()<false>(i);
    }
  }

  template <class A, class At, class Body>
  HWY_INLINE static Terms<Vec<A>> add_up(At at, int64_t terms, int64_t step, const Body& body) {
    Terms<Vec<A>> sums = body(at);
    for (int64_t i = 1; i < terms; ++i) {
      at.element += step;
      const auto [first, second] = body(at);
      sums = {sums.first + first, sums.second + second};
    }
    return sums;
  }

  template <class A>
  HWY_INLINE static void add_lanes(Vec<A> sums, int64_t count, double* to) {
    A lanes[kLanes<A>];
    store<A>(sums, lanes);
    if (count < kLanes<A>) {
      for (int64_t i = 0; i < count; ++i) to[i] += lanes[i];
      return;
    }
    for (int64_t i = 0; i < kLanes<A>; i += kLanes<double>) {
      store<double>(load(to + i) + Position<double, false, true>{}.read(lanes + i), to + i);
    }
  }

  template <class A, class Body>
  static void sum_rows(const Channels self, int64_t begin, int64_t end, double* sums,
                       const Body body) {
    const int64_t count = self.count;
    for (int64_t row = begin; row < end; row += kTermsAtOnce) {
      const auto add = [&]<bool kIsWhole>(int64_t c) HWY_ATTR {
        const auto [first, second] =
            add_up<A>(Position<A, false, kIsWhole>{row * count + c, c, count - c},
                      std::min(kTermsAtOnce, end - row), count, body);
        add_lanes<A>(first, kIsWhole ? kLanes<A> : count - c, sums + c);
        add_lanes<A>(second, kIsWhole ? kLanes<A> : count - c, sums + count + c);
      };
      int64_t c = 0;
      for (; c + kLanes<A> <= count; c += kLanes<A>) add.template operator()<true>(c);
      if (c < count) add.template operator()<false>(c);
    }
  }

  template <class A, class Body>
  static void sum_runs(const Channels self, int64_t begin, int64_t end, double* sums,
                       const Body body) {
    const int64_t run = self.run_;
    for (int64_t line = begin; line < end; ++line) {
      const int64_t channel = line % self.count;
      double totals[2][kLanes<A>] = {};
      const auto add = [&]<bool kIsWhole>(int64_t i, int64_t terms) HWY_ATTR {
        const auto [first, second] = add_up<A>(
            Position<A, true, kIsWhole>{line * run + i, channel, run - i}, terms, kLanes<A>, body);
        add_lanes<A>(first, kIsWhole ? kLanes<A> : run - i, totals[0]);
        add_lanes<A>(second, kIsWhole ? kLanes<A> : run - i, totals[1]);
      };
      const int64_t vectors = run / kLanes<A>;
      for (int64_t v = 0; v < vectors; v += kTermsAtOnce) {
        add.template operator()<true>(v * kLanes<A>, std::min(kTermsAtOnce, vectors - v));
      }
      if (run % kLanes<A> != 0) add.template operator()<false>(vectors * kLanes<A>, 1);
      for (int64_t i = 0; i < std::min(run, kLanes<A>); ++i) {
        sums[channel] += totals[0][i];
        sums[self.count + channel] += totals[1][i];
      }
    }
  }

  int64_t run_;
  int64_t rows_;
};

}  // namespace oarlock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
