// Cutting a signal into frames, and adding frames up to a signal.
#include <algorithm>
#include <complex>
#include <cstring>

#include "core/parallel.h"
#include "op/attrs/fourier.h"
#include "op/kernel.h"

namespace oarlock::cpu {
namespace {

// In units of which an element has `parts`. Samples are contiguous with all later axes.
struct Framing {
  Framing(const Shape& signal, const Shape& frames, const FrameAttrs& attrs, int64_t parts)
      : signals(product(signal, 0, attrs.axis)), count(frames[attrs.axis]) {
    const int64_t sample = product(signal, attrs.axis + 1, signal.size()) * parts;
    signal_size = signal[attrs.axis] * sample;
    frame_size = frames[attrs.axis + 1] * sample;
    hop = std::min(attrs.hop, signal[attrs.axis]) * sample;
  }

  int64_t signals;
  int64_t count;
  int64_t signal_size;
  int64_t frame_size;
  int64_t hop;
};

void frame(const OpCall& call) {
  if (call.out().numel() == 0) return;
  const Framing f(call.in(0).shape(), call.out().shape(), call.attrs.as<FrameAttrs>(),
                  item_size(call.dtype));
  parallel_for(f.signals * f.count, f.frame_size / 8 + 8, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      std::memcpy(call.output<char>() + i * f.frame_size,
                  call.input<char>(0) + i / f.count * f.signal_size + i % f.count * f.hop,
                  f.frame_size);
    }
  });
}

// Threads take spans of the result, and add the frames in order.
template <class T>
void overlap_add(const OpCall& call) {
  constexpr int64_t kSpan = 4096;
  if (call.out().numel() == 0) return;
  const Framing f(call.out().shape(), call.in(0).shape(), call.attrs.as<FrameAttrs>(),
                  is_complex(call.dtype) ? 2 : 1);
  const int64_t spans = ceil_div(f.signal_size, kSpan);
  parallel_for(f.signals * spans, f.count * f.frame_size / spans, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t low = i % spans * kSpan;
      const int64_t high = std::min(low + kSpan, f.signal_size);
      T* signal = call.output<T>() + i / spans * f.signal_size;
      std::fill(signal + low, signal + high, 0);
      const int64_t first = low < f.frame_size ? 0 : (low - f.frame_size) / f.hop + 1;
      for (int64_t k = first; k < f.count && k * f.hop < high; ++k) {
        const T* frame = call.input<T>(0) + (i / spans * f.count + k) * f.frame_size;
        const int64_t start = k * f.hop;
        const int64_t stop = std::min(high, start + f.frame_size);
        for (int64_t j = std::max(low, start); j < stop; ++j) signal[j] += frame[j - start];
      }
    }
  });
}

template <class T>
void check_envelope(const OpCall& call) {
  const T* sums = call.input<T>(0);
  for (int64_t i = 0, count = call.in(0).numel(); i < count; ++i) {
    check(!(std::abs(sums[i]) < 1e-11), "istft",
          "the windows that cover sample {} are all zero there, so it cannot be recovered (the "
          "NOLA condition fails); use center=True, a shorter hop_length or another window",
          i);
  }
}

template <class T>
Kernel envelope_kernel() {
  return {.op = "checked_envelope",
          .dtypes = dtypes(dtype_of<T>()),
          .run =
              [](const OpCall& call) {
                check_envelope<T>(call);
                std::copy_n(call.input<T>(0), call.out().numel(), call.output<T>());
              },
          .check_values = check_envelope<T>,
          .checked = input(0)};
}

// Integers are added without a sign, so that they wrap around.
const RegisterKernels kKernels{
    {.op = "frame", .dtypes = kAllDTypes, .run = frame},
    {.op = "overlap_add",
     .dtypes = dtypes(kFloat32, kComplex64),
     .run = overlap_add<float>,
     .widens_halves = true},
    {.op = "overlap_add", .dtypes = dtypes(kFloat64, kComplex128), .run = overlap_add<double>},
    {.op = "overlap_add", .dtypes = dtypes(kInt32), .run = overlap_add<uint32_t>},
    {.op = "overlap_add", .dtypes = dtypes(kInt64), .run = overlap_add<uint64_t>},
    envelope_kernel<float>(),
    envelope_kernel<double>(),
    envelope_kernel<std::complex<float>>(),
    envelope_kernel<std::complex<double>>(),
};

}  // namespace
}  // namespace oarlock::cpu
