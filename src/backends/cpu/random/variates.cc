// Poisson, binomial and gamma variates. Rejection takes a varying number of bits, so each run of
// elements reads a part of the stream of its own, in order. The thread count does not matter.
#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <span>
#include <utility>

#include "backends/cpu/random/bits.h"
#include "core/element.h"
#include "core/parallel.h"
#include "core/shape.h"
#include "op/kernel.h"

namespace oarlock::cpu {
namespace {

constexpr int64_t kRun = 256;
constexpr int64_t kBlocksPerRun = int64_t{1} << 24;
// Below this mean, inversion is the faster way, and transformed rejection does not hold.
constexpr double kLeastMeanForRejection = 10;

class Source {
 public:
  Source(RandomStream stream, int64_t run) : stream_(stream), block_(run * kBlocksPerRun) {}

  // In (0, 1).
  double uniform() {
    if (used_ == bits_.size()) {
      fill_random_bits(stream_, block_, bits_);
      block_ += kBlocksAtOnce;
      used_ = 0;
    }
    return (static_cast<double>(static_cast<int64_t>(bits_[used_++] >> 12)) + 0.5) * 0x1p-52;
  }

  // Marsaglia's polar method, which gives two at a time.
  double normal() {
    if (std::exchange(has_spare_, false)) return spare_;
    while (true) {
      const double x = 2 * uniform() - 1;
      const double y = 2 * uniform() - 1;
      const double square = x * x + y * y;
      if (square >= 1) continue;
      const double factor = std::sqrt(-2 * std::log(square) / square);
      spare_ = y * factor;
      has_spare_ = true;
      return x * factor;
    }
  }

 private:
  RandomBits bits_{};
  RandomStream stream_;
  int64_t block_;
  size_t used_ = bits_.size();
  double spare_ = 0;
  bool has_spare_ = false;
};

// The logarithm of Poisson's probability of k. It is written around k - mean (Loader, 2000), since
// the terms of the usual form cancel for large means.
double log_poisson(double k, double mean) {
  constexpr int kLeastForStirling = 12;
  if (k < kLeastForStirling) {
    double factorial = 1;
    for (int i = 2; i <= static_cast<int>(k); ++i) factorial *= i;
    return k * std::log(mean) - mean - std::log(factorial);
  }
  const double inverse_square = 1 / (k * k);
  const double series = (1.0 / 12 - (1.0 / 360 - inverse_square / 1260) * inverse_square) / k;
  return k - mean - k * std::log1p((k - mean) / mean) - std::log(2 * std::numbers::pi * k) / 2 -
         series;
}

// Walks up from 0, whose probability is `first`. That of k is ratio(k) times that of k - 1.
template <class Ratio>
double by_inversion(Source& source, double first, const Ratio& ratio) {
  while (true) {  // Rounding may leave the probabilities a little short of the draw.
    double left = source.uniform();
    double probability = first;
    for (int k = 0; probability > 0; ++k) {
      left -= probability;
      if (left <= 0) return k;
      probability *= ratio(k + 1);
    }
  }
}

// Hörmann's transformed rejection with a squeeze (1993). The constants shape the hat function.
struct Hat {
  double a;
  double b;
  double centre;
  double height;
  double squeeze;  // Below this, a point away from the tails is surely accepted.
};

// log_mass(k) is in the units of the hat's height.
template <class LogMass>
double by_rejection(Source& source, const Hat& hat, double most, const LogMass& log_mass) {
  while (true) {
    const double u = source.uniform() - 0.5;
    const double v = source.uniform();
    const double to_edge = 0.5 - std::abs(u);
    const double k = std::floor((2 * hat.a / to_edge + hat.b) * u + hat.centre);
    if (k < 0 || k > most) continue;
    if (to_edge >= 0.07 && v <= hat.squeeze) return k;
    if (std::log(v * hat.height / (hat.a / (to_edge * to_edge) + hat.b)) <= log_mass(k)) return k;
  }
}

double draw_poisson(Source& source, double rate) {
  if (!std::isfinite(rate)) return rate;
  if (rate < kLeastMeanForRejection) {
    return by_inversion(source, std::exp(-rate), [=](int k) { return rate / k; });
  }
  const double b = 0.931 + 2.53 * std::sqrt(rate);
  const Hat hat{-0.059 + 0.02483 * b, b, rate + 0.43, 1.1239 + 1.1328 / (b - 3.4),
                0.9277 - 3.6224 / (b - 2)};
  return by_rejection(source, hat, HUGE_VAL, [=](double k) { return log_poisson(k, rate); });
}

double draw_binomial(Source& source, double n, double p) {
  if (p > 0.5) return n - draw_binomial(source, n, 1 - p);
  const double q = 1 - p;
  if (n * p < kLeastMeanForRejection) {
    return by_inversion(source, std::exp(n * std::log1p(-p)),
                        [=, odds = p / q](int k) { return (n - k + 1) * odds / k; });
  }
  const double deviation = std::sqrt(n * p * q);
  const double b = 1.15 + 2.53 * deviation;
  const Hat hat{-0.0873 + 0.0248 * b + 0.01 * p, b, n * p + 0.5, (2.83 + 5.1 / b) * deviation,
                0.92 - 4.2 / b};
  // Successes and failures are independent Poisson counts, given their sum.
  const auto log_weight = [=](double k) {
    return log_poisson(k, n * p) + log_poisson(n - k, n * q);
  };
  return by_rejection(source, hat, n, [&](double k) {
    return log_weight(k) - log_weight(std::floor((n + 1) * p));
  });
}

// Marsaglia and Tsang's method (2000).
double draw_gamma(Source& source, double concentration) {
  if (concentration == 0 || !std::isfinite(concentration)) return concentration;
  if (concentration < 1) {
    const double larger = draw_gamma(source, concentration + 1);
    return larger * std::exp(std::log(source.uniform()) / concentration);
  }
  const double d = concentration - 1.0 / 3;
  const double c = 1 / (3 * std::sqrt(d));
  while (true) {
    const double x = source.normal();
    const double root = 1 + c * x;
    if (root <= 0) continue;
    const double v = root * root * root;
    const double u = source.uniform();
    if (u < 1 - 0.0331 * x * x * x * x || std::log(u) < x * x / 2 + d * (1 - v + std::log(v))) {
      return d * v;
    }
  }
}

// Sets each element i of the result to draw(source, i).
template <class T, class Draw>
void draw_each(const OpCall& call, const Draw& draw) {
  constexpr int64_t kWork = 120;
  const RandomStream stream = *call.input<RandomStream>(call.inputs.size() - 1);
  const int64_t count = call.out().numel();
  T* out = call.output<T>();
  parallel_for(ceil_div(count, kRun), kRun * kWork, [&](int64_t begin, int64_t end) {
    for (int64_t run = begin; run < end; ++run) {
      Source source(stream, run);
      for (int64_t i = run * kRun; i < std::min((run + 1) * kRun, count); ++i) {
        out[i] = static_cast<T>(draw(source, i));
      }
    }
  });
}

// NaN passes, and gives NaN.
void check_not_negative(const OpCall& call) {
  visit_dtype(call.in(0).dtype(), [&]<class T>(T /*type*/) {
    if constexpr (std::is_floating_point_v<T> || kIsHalf<T>) {
      for (const T value : std::span(call.input<T>(0), call.in(0).numel())) {
        const auto number = convert<double>(value);
        check(!(number < 0), {}, "x holds {}, but must not be negative", number);
      }
    }
  });
}

void check_trials(const OpCall& call) {
  for (int64_t i = 0; i < call.in(0).numel(); ++i) {
    const double n = call.input<double>(0)[i];
    const double p = call.input<double>(1)[i];
    check(n >= 0 && n <= 0x1p53, {}, "the count {} is outside [0, 2^53]", n);
    check(p >= 0 && p <= 1, {}, "the probability {} is outside [0, 1]", p);
  }
}

void poisson_kernel(const OpCall& call) {
  check_not_negative(call);
  visit_float(call.out().dtype(), [&]<class T>(T /*type*/) {
    draw_each<T>(call, [rates = call.input<T>(0)](Source& source, int64_t i) {
      return draw_poisson(source, rates[i]);
    });
  });
}

void gamma_kernel(const OpCall& call) {
  check_not_negative(call);
  visit_float(call.out().dtype(), [&]<class T>(T /*type*/) {
    draw_each<T>(call, [shapes = call.input<T>(0)](Source& source, int64_t i) {
      // A draw that underflows stays positive, so that it has a logarithm and can divide.
      return std::max<double>(draw_gamma(source, shapes[i]), std::numeric_limits<T>::min());
    });
  });
}

void binomial_kernel(const OpCall& call) {
  check_trials(call);
  draw_each<int64_t>(call, [trials = call.input<double>(0), chances = call.input<double>(1)](
                               Source& source, int64_t i) {
    return draw_binomial(source, std::floor(trials[i]), chances[i]);
  });
}

const RegisterKernels kKernels{
    {.op = "poisson",
     .dtypes = kFloats,
     .run = poisson_kernel,
     .widens_halves = true,
     .check_values = check_not_negative,
     .checked = input(0)},
    {.op = "standard_gamma",
     .dtypes = kFloats,
     .run = gamma_kernel,
     .widens_halves = true,
     .check_values = check_not_negative,
     .checked = input(0)},
    {.op = "binomial",
     .dtypes = dtypes(kInt64),
     .run = binomial_kernel,
     .check_values = check_trials,
     .checked = input(0) | input(1)},
};

}  // namespace
}  // namespace oarlock::cpu
