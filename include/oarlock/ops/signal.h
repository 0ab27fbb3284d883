// Signals in overlapping frames, and their short-time Fourier transform.
#pragma once

#include <cstdint>
#include <optional>

#include "oarlock/ops/shape/pad.h"
#include "oarlock/tensor.h"

namespace oarlock {

// With axis -1, [..., samples] gives [..., frame_length, frames]. With axis 0, [samples, ...] gives
// [frames, frame_length, ...].
Tensor frame(const Tensor& x, int64_t frame_length, int64_t hop_length, int64_t axis = -1);
// The adjoint of frame: adds up frames that start `hop_length` apart.
Tensor overlap_add(const Tensor& x, int64_t hop_length, int64_t axis = -1);

struct StftOptions {
  std::optional<int64_t> hop_length = {};  // n_fft / 4 by default.
  std::optional<int64_t> win_length = {};  // n_fft by default. A shorter window is centred.
  Tensor window = {};                      // Ones by default.
  bool center = true;                      // Frame t has its middle at sample t * hop_length.
  bool normalized = false;                 // The transform is unitary.
  // Only the bins up to n_fft / 2. By default stft does so for real operands, and istft always.
  std::optional<bool> onesided = {};
};

// [samples] or [batch, samples] gives [bins, frames] or [batch, bins, frames]. `pad_mode`, which is
// kReflect or kConstant, extends the signal for `center`.
Tensor stft(const Tensor& x, int64_t n_fft, const StftOptions& options = {},
            PadMode pad_mode = PadMode::kReflect);
// The signal whose stft is x, cut or padded with zeros to `length`. A sample that no window covers
// is an error.
Tensor istft(const Tensor& x, int64_t n_fft, const StftOptions& options = {},
             std::optional<int64_t> length = {}, bool return_complex = false);

}  // namespace oarlock
