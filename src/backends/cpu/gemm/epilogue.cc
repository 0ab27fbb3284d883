#include "backends/cpu/gemm/epilogue.h"

#include <array>

#include "backends/cpu/elementwise/loop.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/gemm/epilogue.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/activations-inl.h"
#include "backends/cpu/simd/halves-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::cpu::HWY_NAMESPACE {
namespace {

// kVectors vectors of each row, from column `j`. Unless kIsWhole, that is one partial vector.
template <class T, Activation kActivation, int kVectors, bool kIsWhole>
HWY_INLINE void finish_columns(const ChannelEpilogue<T>& e, const SumTile<T>& tile, int64_t j) {
  const int64_t count = tile.width - j;
  const auto read = [count](const T* from)
                        HWY_ATTR { return kIsWhole ? load(from) : load_first(from, count); };
  const int64_t channel = tile.channel + j;
  const T* bias = e.bias != nullptr ? e.bias + channel : nullptr;
  const bool normalises = e.scale != nullptr;
  const bool scales = e.factor != 1 || e.shift != 0;
  const T* residual = e.residual != nullptr ? e.residual + (tile.results + j - e.origin) : nullptr;
  [[maybe_unused]] BFloat16* narrowed =
      e.narrowed != nullptr ? e.narrowed + (tile.results + j - e.origin) : nullptr;
  const Vec<T> first = splat(e.first_number);
  const Vec<T> second = splat(e.second_number);
  const Vec<T> factor = splat(e.factor);
  const Vec<T> shift = splat(e.shift);
  const T* sums = tile.sums + j;
  T* results = tile.results + j;
  const int64_t pitch = tile.pitch;
  const auto each = [](const auto& step) HWY_ATTR {
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) step(v, v * kLanes<T>);
  };
  Vec<T> biases[kVectors];
  Vec<T> means[kVectors] = {};
  Vec<T> factors[kVectors] = {};
  Vec<T> offsets[kVectors] = {};
  each([&](int v, int64_t at) HWY_ATTR { biases[v] = bias ? read(bias + at) : splat(T{0}); });
  if (normalises) {
    each([&](int v, int64_t at) HWY_ATTR {
      means[v] = read(e.mean + channel + at);
      factors[v] = read(e.scale + channel + at);
      offsets[v] = read(e.offset + channel + at);
    });
  }
  for (const int64_t row : tile.rows) {
    Vec<T> y[kVectors];
    each([&](int v, int64_t at) HWY_ATTR { y[v] = read(sums + at) + biases[v]; });
    sums += pitch;
    if (normalises) {
      each([&](int v, int64_t)
               HWY_ATTR { y[v] = hn::MulAdd(y[v] - means[v], factors[v], offsets[v]); });
    }
    if (residual) each([&](int v, int64_t at) HWY_ATTR { y[v] += read(residual + row + at); });
    each([&](int v, int64_t) HWY_ATTR { y[v] = activate<kActivation>(y[v], first, second); });
    if (scales) each([&](int v, int64_t) HWY_ATTR { y[v] = hn::MulAdd(y[v], factor, shift); });
    if constexpr (kActivation == Activation::kNone && std::is_same_v<T, float>) {
      if (narrowed != nullptr) {
        each([&](int v, int64_t at) HWY_ATTR {
          store_narrowed(y[v], narrowed + row + at, kIsWhole ? kLanes<T> : count);
        });
        continue;
      }
    }
    each([&](int v, int64_t at) HWY_ATTR {
      kIsWhole ? store<T>(y[v], results + row + at) : store_first<T>(y[v], results + row, count);
    });
  }
}

template <class T, Activation kActivation>
void finish(const ChannelEpilogue<T>& epilogue, const SumTile<T>& tile) {
  int64_t j = 0;
  const auto run = [&]<int kVectors>() HWY_ATTR {
    for (; j + kVectors * kLanes<T> <= tile.width; j += kVectors * kLanes<T>) {
      finish_columns<T, kActivation, kVectors, true>(epilogue, tile, j);
    }
  };
  if constexpr (kRegisters == 32 && kActivation <= Activation::kHardswish) {
    run.template operator()<4>();
  }
  run.template operator()<2>();
  run.template operator()<1>();
  if (j < tile.width) finish_columns<T, kActivation, 1, false>(epilogue, tile, j);
}

Finish<float> float_finish(Activation activation) {
  using enum Activation;
  constexpr std::array<Finish<float>, 8> kByActivation = {
      finish<float, kNone>,      finish<float, kRelu>,      finish<float, kHardtanh>,
      finish<float, kLeakyRelu>, finish<float, kHardswish>, finish<float, kSigmoid>,
      finish<float, kSilu>,      finish<float, kGelu>};
  return kByActivation[static_cast<size_t>(activation)];
}

Finish<double> double_finish() { return finish<double, Activation::kNone>; }

}  // namespace
}  // namespace oarlock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock::cpu {

HWY_EXPORT(float_finish);
HWY_EXPORT(double_finish);

Finish<float> finish_for(const ChannelEpilogue<float>& epilogue) {
  return HWY_DYNAMIC_DISPATCH(float_finish)(epilogue.activation);
}
// Only float32 is fused with an activation.
Finish<double> finish_for(const ChannelEpilogue<double>& /*epilogue*/) {
  return HWY_DYNAMIC_DISPATCH(double_finish)();
}

}  // namespace oarlock::cpu
#endif
