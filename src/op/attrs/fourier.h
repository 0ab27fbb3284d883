// The attributes of Fourier transforms, and of the ops that cut a signal into frames.
#pragma once

#include <array>
#include <cstdint>

namespace oarlock {

// A transform along one axis. The input is cut or padded with zeros to what `points` needs, and the
// result to `result_length`, so the adjoint is a step of the same form.
struct FourierStep {
  int64_t axis = 0;
  int64_t points = 0;
  int64_t result_length = 0;
};

// "fft_c2c" runs the steps in order, and takes a real input as complex. In "fft_r2c" the first step
// gives the bins up to points / 2 of a real signal. In "fft_c2r" the last step takes those bins,
// and gives the real part of their sum.
struct FourierAttrs {
  static constexpr int kMostSteps = 3;

  std::array<FourierStep, kMostSteps> steps = {};
  int64_t step_count = 0;
  int64_t inverse = 0;  // The exponent's sign is +.
  double scale = 1;
  // In the real step, multiplies each bin but the first and the Nyquist frequency's. With 2, a bin
  // stands for its mirror image too.
  double inner_weight = 1;
};

// "frame" turns `axis` into two: frames that start `hop` apart, and the `length` samples of each.
// "overlap_add" is its adjoint, which sums those two axes into one of `length` samples.
struct FrameAttrs {
  int64_t axis;
  int64_t hop;
  int64_t length;
};

}  // namespace oarlock
