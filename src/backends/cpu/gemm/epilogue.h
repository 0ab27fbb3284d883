// The last step of a convolution or product: it takes sums from a small buffer to the result, by
// way of the steps of op/attrs/epilogue.h. Each step rounds as the op that it stands for.
#pragma once

#include <cstdint>
#include <span>

#include "core/element.h"
#include "op/attrs/epilogue.h"

namespace oarlock::cpu {

using Offsets = std::span<const int64_t>;

// Sum (i, j) is sums[i * pitch + j], and belongs at results[rows[i] + j].
template <class T>
struct SumTile {
  const T* sums;
  int64_t pitch;
  T* results;
  Offsets rows;
  int64_t width;
  int64_t channel;  // That of column 0.
};

template <class T>
struct ChannelEpilogue {
  // One for each channel. Batch norm is (x - mean) * scale + offset.
  const T* bias = nullptr;
  const T* mean = nullptr;
  const T* scale = nullptr;
  const T* offset = nullptr;
  // The residual of the result at `origin + i` is residual[i]. They may be the same memory.
  const T* residual = nullptr;
  const T* origin = nullptr;
  // If given, that result goes to narrowed[i] instead, and `origin` only counts. No activation
  // then.
  BFloat16* narrowed = nullptr;
  Activation activation = Activation::kNone;
  T first_number = 0;
  T second_number = 0;
  T factor = 1;
  T shift = 0;
};

template <class T>
using Finish = void (*)(const ChannelEpilogue<T>&, const SumTile<T>&);

// The function that runs this epilogue.
Finish<float> finish_for(const ChannelEpilogue<float>& epilogue);
Finish<double> finish_for(const ChannelEpilogue<double>& epilogue);

}  // namespace oarlock::cpu
