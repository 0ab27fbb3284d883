// Discrete Fourier transforms, in single or double precision. Integers get the default dtype.
//
// The signal is cut or padded with zeros to the length `n`, or to the lengths `s` along `axes`.
// Without axes, a function for n dimensions takes as many last ones as `s` has, or else all.
//
//   rfft2(images)
//   irfft2(low_modes, {height, width})
#pragma once

#include <cstdint>
#include <optional>

#include "oarlock/tensor.h"

namespace oarlock {

// Which direction divides by the number of points. With kOrtho, both divide by its square root.
enum class FftNorm : uint8_t { kBackward, kForward, kOrtho };

// Complex to complex. A real x counts as complex.
Tensor fft(const Tensor& x, std::optional<int64_t> n = {}, int64_t axis = -1,
           FftNorm norm = FftNorm::kBackward);
Tensor ifft(const Tensor& x, std::optional<int64_t> n = {}, int64_t axis = -1,
            FftNorm norm = FftNorm::kBackward);
Tensor fft2(const Tensor& x, const Dims& s = {}, const Dims& axes = {-2, -1},
            FftNorm norm = FftNorm::kBackward);
Tensor ifft2(const Tensor& x, const Dims& s = {}, const Dims& axes = {-2, -1},
             FftNorm norm = FftNorm::kBackward);
Tensor fftn(const Tensor& x, const Dims& s = {}, const Dims& axes = {},
            FftNorm norm = FftNorm::kBackward);
Tensor ifftn(const Tensor& x, const Dims& s = {}, const Dims& axes = {},
             FftNorm norm = FftNorm::kBackward);

// Between a real signal and the first n / 2 + 1 bins of its spectrum, along the last of the axes.
// Without a length, the signal's is 2 (bins - 1).
Tensor rfft(const Tensor& x, std::optional<int64_t> n = {}, int64_t axis = -1,
            FftNorm norm = FftNorm::kBackward);
Tensor irfft(const Tensor& x, std::optional<int64_t> n = {}, int64_t axis = -1,
             FftNorm norm = FftNorm::kBackward);
Tensor rfft2(const Tensor& x, const Dims& s = {}, const Dims& axes = {-2, -1},
             FftNorm norm = FftNorm::kBackward);
Tensor irfft2(const Tensor& x, const Dims& s = {}, const Dims& axes = {-2, -1},
              FftNorm norm = FftNorm::kBackward);
Tensor rfftn(const Tensor& x, const Dims& s = {}, const Dims& axes = {},
             FftNorm norm = FftNorm::kBackward);
Tensor irfftn(const Tensor& x, const Dims& s = {}, const Dims& axes = {},
              FftNorm norm = FftNorm::kBackward);

// The same with the directions exchanged: half of a Hermitian signal, and its real spectrum.
Tensor hfft(const Tensor& x, std::optional<int64_t> n = {}, int64_t axis = -1,
            FftNorm norm = FftNorm::kBackward);
Tensor ihfft(const Tensor& x, std::optional<int64_t> n = {}, int64_t axis = -1,
             FftNorm norm = FftNorm::kBackward);
Tensor hfft2(const Tensor& x, const Dims& s = {}, const Dims& axes = {-2, -1},
             FftNorm norm = FftNorm::kBackward);
Tensor ihfft2(const Tensor& x, const Dims& s = {}, const Dims& axes = {-2, -1},
              FftNorm norm = FftNorm::kBackward);
Tensor hfftn(const Tensor& x, const Dims& s = {}, const Dims& axes = {},
             FftNorm norm = FftNorm::kBackward);
Tensor ihfftn(const Tensor& x, const Dims& s = {}, const Dims& axes = {},
              FftNorm norm = FftNorm::kBackward);

// The frequency of each bin of fft and of rfft, for `n` samples that are `spacing` apart.
Tensor fftfreq(int64_t n, double spacing = 1, std::optional<DType> dtype = {});
Tensor rfftfreq(int64_t n, double spacing = 1, std::optional<DType> dtype = {});

// Moves the zero frequency to the middle of `axes`, or of all axes; and back.
Tensor fftshift(const Tensor& x, const Dims& axes = {});
Tensor ifftshift(const Tensor& x, const Dims& axes = {});

}  // namespace oarlock
