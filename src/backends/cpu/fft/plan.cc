#include "backends/cpu/fft/plan.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <complex>
#include <numbers>

#include "backends/cpu/fft/lines.h"
#include "core/function_ref.h"
#include "core/locks.h"
#include "core/shape.h"

namespace oarlock::cpu {
namespace {

using Complex = std::complex<double>;

// The powers of exp(-2 pi i / n), exact on the axes. Each is the product of two entries of short
// tables in extended precision, since a sine for each would cost more than the transform.
class Roots {
 public:
  explicit Roots(int64_t n)
      : n_(n), shift_(static_cast<int>(std::bit_width(static_cast<uint64_t>(n))) / 2) {
    const auto turn = [&](int64_t k) {
      return std::polar(1.0L, -std::numbers::pi_v<long double> / 2 * k / n);
    };
    for (int64_t k = 0; k < int64_t{1} << shift_; ++k) low_.push_back(turn(k));
    for (int64_t k = 0; k < n; k += int64_t{1} << shift_) high_.push_back(turn(k));
  }

  Complex operator()(int64_t k) const {
    const int64_t rest = 4 * k % n_;
    const std::complex<long double>& a = high_[rest >> shift_];
    const std::complex<long double>& b = low_[rest & (std::ssize(low_) - 1)];
    const auto re = static_cast<double>(a.real() * b.real() - a.imag() * b.imag());
    const auto im = static_cast<double>(a.real() * b.imag() + a.imag() * b.real());
    const std::array<Complex, 4> by_quadrant = {{{re, im}, {im, -re}, {-re, -im}, {-im, re}}};
    return by_quadrant[4 * k / n_ % 4];
  }

 private:
  int64_t n_;
  int shift_;
  std::vector<std::complex<long double>> low_;
  std::vector<std::complex<long double>> high_;
};

// Calls `entry` in order.
template <class T>
ComplexTable<T> make_table(int64_t count, FunctionRef<Complex(int64_t)> entry) {
  ComplexTable<T> table{std::vector<T>(count + kWidestVector),
                        std::vector<T>(count + kWidestVector)};
  for (int64_t k = 0; k < count; ++k) {
    const Complex value = entry(k);
    table.re[k] = static_cast<T>(value.real());
    table.im[k] = static_cast<T>(value.imag());
  }
  return table;
}

// Their product is below `size` if that has a prime factor above kLargestRadix.
Dims radices_of(int64_t size) {
  Dims radices;
  for (int twos = std::countr_zero(static_cast<uint64_t>(size)); twos > 0;) {
    const int taken = twos == 4 ? 2 : std::min(twos, 3);  // 4 * 4 beats 8 * 2.
    radices.push_back(1 << taken);
    twos -= taken;
    size >>= taken;
  }
  for (int radix = 3; radix <= kLargestRadix && size > 1; radix += 2) {
    for (; size % radix == 0; size /= radix) radices.push_back(radix);
  }
  return radices;
}

template <class T>
StockhamPlan<T> make_stockham(int64_t size) {
  return {size, radices_of(size), make_table<T>(size, Roots(size))};
}

// The shorter side of a matrix of `size` elements that is near square, and leaves few lanes idle.
int64_t rows_for(int64_t size) {
  const auto lanes_used = [&](int64_t rows) {
    const int64_t columns = size / rows;
    return ceil_div(rows, kWidestVector) * columns + ceil_div(columns, kWidestVector) * rows;
  };
  auto best = static_cast<int64_t>(std::sqrt(static_cast<double>(size)));
  while (size % best != 0) --best;
  for (int64_t rows = best - 1, fewest = best / 3; rows > fewest; --rows) {
    if (size % rows == 0 && lanes_used(rows) < lanes_used(best)) best = rows;
  }
  return best;
}

template <class T>
void add_two_stages(FourierPlan<T>& plan) {
  const int64_t rows = rows_for(plan.size);
  const int64_t columns = plan.size / rows;
  const Roots root(plan.size);
  plan.first = make_stockham<T>(rows);
  plan.second = make_stockham<T>(columns);
  plan.coarse = make_table<T>(ceil_div(columns, kWidestVector) * rows, [&](int64_t i) {
    return root(i / rows * kWidestVector * (i % rows));
  });
  plan.fine = make_table<T>(rows * kWidestVector, [&](int64_t i) {
    return root(i / kWidestVector * (i % kWidestVector));
  });
}

template <class T>
void add_bluestein(FourierPlan<T>& plan) {
  const int64_t size = plan.size;
  const Roots root(2 * plan.length);
  std::vector<Complex> taps(size);
  int64_t square = 0;  // k * k, modulo the roots' period.
  plan.chirp = make_table<T>(plan.length, [&](int64_t k) {
    const Complex value = root(square);
    square = (square + 2 * k + 1) % (2 * plan.length);
    taps[k] = taps[(size - k) % size] = std::conj(value);
    return value;
  });
  std::vector<Complex> spectrum(size);
  transform_lines({.input_length = size,
                   .points = size,
                   .result_length = size,
                   .scale = 1 / static_cast<double>(size)},
                  reinterpret_cast<const double*>(taps.data()),
                  reinterpret_cast<double*>(spectrum.data()));
  plan.filter = make_table<T>(size, [&](int64_t k) { return spectrum[k]; });
}

template <class T>
FourierPlan<T> make_plan(const PlanKey& key) {
  FourierPlan<T> plan{.length = key.length, .size = smooth_size(key.length)};
  if (key.is_within_line) {
    add_two_stages(plan);
  } else {
    plan.first = make_stockham<T>(plan.size);
  }
  if (plan.size != plan.length) add_bluestein(plan);
  if (key.pairs_samples) {
    const Roots root(2 * plan.length);
    plan.mirror = make_table<T>(plan.length + 1, [&](int64_t k) {
      const Complex value = root(k);
      return Complex(value.imag(), -value.real());
    });
  }
  return plan;
}

template <class T>
size_t bytes_of(const FourierPlan<T>& plan) {
  size_t entries = 0;
  for (const ComplexTable<T>* table : {&plan.first.roots, &plan.second.roots, &plan.coarse,
                                       &plan.fine, &plan.chirp, &plan.filter, &plan.mirror}) {
    entries += table->re.size();
  }
  return entries * 2 * sizeof(T);
}

// Plans of either precision, the most recently used first.
class PlanCache {
 public:
  struct Entry {
    PlanKey key = {};
    size_t real_size = 0;
    size_t bytes = 0;
    std::shared_ptr<const void> plan;
  };

  std::shared_ptr<const void> find(const PlanKey& key, size_t real_size) {
    const std::scoped_lock lock(mutex_of(this));
    auto* const found = std::ranges::find_if(entries_, [&](const Entry& entry) {
      return entry.key == key && entry.real_size == real_size;
    });
    if (found == entries_.end()) return nullptr;
    std::rotate(entries_.begin(), found, found + 1);
    return entries_[0].plan;
  }

  void keep(Entry entry) {
    if (entry.bytes > kMostBytes) return;
    const std::scoped_lock lock(mutex_of(this));
    std::shift_right(entries_.begin(), entries_.end(), 1);
    entries_[0] = std::move(entry);
    size_t total = 0;
    for (Entry& kept : entries_) {
      total += kept.bytes;
      if (total > kMostBytes) kept = {};
    }
  }

 private:
  static constexpr size_t kMostBytes = size_t{128} << 20;

  std::array<Entry, 64> entries_;
};

// Never destroyed, since another thread may be in a transform while the process exits.
PlanCache& cache = *new PlanCache;

}  // namespace

int64_t smooth_size(int64_t length) {
  const Dims radices = radices_of(length);
  if (product(radices, 0, radices.size()) == length) return length;
  int64_t best = INT64_MAX;
  for (int64_t size : {1, 3, 5, 7, 9, 15}) {
    while (size < 2 * length - 1) size *= 2;
    best = std::min(best, size);
  }
  return best;
}

template <class T>
std::shared_ptr<const FourierPlan<T>> fourier_plan(const PlanKey& key) {
  if (const auto kept = cache.find(key, sizeof(T))) {
    return std::static_pointer_cast<const FourierPlan<T>>(kept);
  }
  auto plan = std::make_shared<const FourierPlan<T>>(make_plan<T>(key));
  cache.keep({key, sizeof(T), bytes_of(*plan), plan});
  return plan;
}

template std::shared_ptr<const FourierPlan<float>> fourier_plan(const PlanKey&);
template std::shared_ptr<const FourierPlan<double>> fourier_plan(const PlanKey&);

}  // namespace oarlock::cpu
