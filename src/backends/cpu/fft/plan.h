// What a Fourier transform of one length computes in advance: its factors and its tables of roots.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "oarlock/small_vector.h"

namespace oarlock::cpu {

// A length with a larger prime factor is transformed by Bluestein's convolution.
inline constexpr int kLargestRadix = 61;
// The most lanes of any vector.
inline constexpr int64_t kWidestVector = 16;

// Complex numbers. Zeros follow them, so that a vector may be loaded at any of them.
template <class T>
struct ComplexTable {
  std::vector<T> re;
  std::vector<T> im;
};

// With w(n) = exp(-2 pi i / n):
template <class T>
struct StockhamPlan {
  int64_t size = 1;
  Dims radices;
  ComplexTable<T> roots;  // w(size)^k
};

template <class T>
struct FourierPlan {
  int64_t length = 0;  // Of the complex transform.
  int64_t size = 0;    // `length`, or that of Bluestein's convolution. It has only small factors.

  // Across lines, `first` has the whole size. Within a line, it is first.size * second.size.
  StockhamPlan<T> first;
  StockhamPlan<T> second;
  // Between the two, row k of column c is multiplied by w(size)^(k c). That is the product of
  // coarse[c / kWidestVector][k] and fine[k][c % kWidestVector], which take far less memory.
  ComplexTable<T> coarse;
  ComplexTable<T> fine;

  ComplexTable<T> chirp;   // w(2 length)^(k k)
  ComplexTable<T> filter;  // The spectrum of the chirp's conjugate, over `size`.
  ComplexTable<T> mirror;  // -i w(2 length)^k, for a real signal whose samples are paired.
};

struct PlanKey {
  int64_t length;
  bool pairs_samples;
  bool is_within_line;

  bool operator==(const PlanKey&) const = default;
};

// FourierPlan::size for that length.
int64_t smooth_size(int64_t length);

// T is float or double. The most recently used plans are kept, up to a number and a size.
template <class T>
std::shared_ptr<const FourierPlan<T>> fourier_plan(const PlanKey& key);

}  // namespace oarlock::cpu
