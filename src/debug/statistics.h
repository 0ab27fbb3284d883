// What the tools say about a tensor's values.
#pragma once

#include <cmath>
#include <string>

#include "oarlock/tensor.h"

namespace oarlock::debug {

// Of a row-sparse tensor, only the stored rows count. Complex numbers count by their magnitudes.
struct Statistics {
  bool is_defined = false;  // The tensor was.
  DType dtype = kFloat32;
  Shape shape;
  int64_t count = 0;
  int64_t nans = 0;
  int64_t positive_infs = 0;
  int64_t negative_infs = 0;
  int64_t zeros = 0;
  Dims first_bad;  // The index of the first NaN or Inf, if there is one.
  // Of the finite elements.
  double min = INFINITY;
  double max = -INFINITY;
  double mean = 0;
  double norm = 0;

  int64_t infs() const { return positive_infs + negative_infs; }
  bool is_finite() const { return nans + infs() == 0; }
  bool is_zero() const { return count > 0 && zeros == count; }
};

Statistics statistics_of(const Tensor& x);
// The same as statistics_of(x).is_finite(), and several times as fast.
bool is_all_finite(const Tensor& x);

// "float32[2, 3]"
std::string describe_form(const Statistics& statistics);
// "1 NaN, 2 -Inf", or nothing.
std::string describe_counts(const Statistics& statistics);
// "float32[2, 3] in [0, 4.5], with 1 NaN"
std::string describe(const Statistics& statistics);

}  // namespace oarlock::debug
