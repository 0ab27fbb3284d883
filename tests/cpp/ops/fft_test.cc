#include "oarlock/ops/fft.h"

#include <gtest/gtest.h>

#include <thread>
#include <vector>

#include "oarlock/ops/creation/patterns.h"
#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/operators.h"
#include "oarlock/ops/reduce/extrema.h"
#include "oarlock/ops/shape/reshape.h"
#include "oarlock/ops/signal.h"

namespace oarlock {
namespace {

Tensor ramp_of(int64_t length) { return linspace(-1, 2, length, kFloat64); }
double distance(const Tensor& a, const Tensor& b) { return max(abs(a - b)).item<double>(); }

TEST(Fft, TakesLengthsAndAxesInBraces) {
  const Tensor image = reshape(ramp_of(35), {5, 7});
  EXPECT_EQ(rfft2(image).shape(), (Shape{5, 4}));
  EXPECT_EQ(fftn(image, {3}, {0}).shape(), (Shape{3, 7}));
  EXPECT_LT(distance(irfft2(rfft2(image), {5, 7}), image), 1e-14);
  EXPECT_LT(distance(fft(image, {}, 0, FftNorm::kForward) * 5, fft(image, 5, 0)), 1e-14);
}

TEST(Fft, IstftUndoesStft) {
  const StftOptions options{.hop_length = 3, .normalized = true};
  EXPECT_LT(distance(istft(stft(ramp_of(50), 8, options), 8, options, 50), ramp_of(50)), 1e-14);
}

// There are more lengths than the cache keeps, so plans are dropped while others use them.
TEST(Fft, ThreadsShareTheCacheOfPlans) {
  std::vector<std::jthread> threads;
  for (const int64_t first : {2, 3, 40}) {
    threads.emplace_back([first] {
      for (int64_t n = first; n < 300; n += 2) {
        EXPECT_LT(distance(irfft(rfft(ramp_of(n)), n), ramp_of(n)), 1e-13) << n;
      }
    });
  }
}

}  // namespace
}  // namespace oarlock
