// Fourier transforms of all the lines along one axis of a contiguous array.
//
// Reading order: plan.h has the tables for one length. stockham-inl.h transforms a vector's worth
// of sequences at once. across_lines-inl.h fills its lanes with different lines, and
// within_line-inl.h with parts of one. lines.cc adds real signals and large primes over either, and
// kernels.cc chains the axes.
#pragma once

#include <cstdint>

namespace oarlock::cpu {

enum class FourierKind : uint8_t { kComplex, kFromReal, kToReal };

// Maps [outer, input_length, inner] to [outer, result_length, inner]. The other members are those
// of op/attrs/fourier.h. No size is zero.
struct LineTransform {
  FourierKind kind = FourierKind::kComplex;
  int64_t outer = 1;
  int64_t inner = 1;
  int64_t input_length = 0;
  int64_t points = 0;
  int64_t result_length = 0;
  bool has_real_input = false;
  bool inverse = false;
  double scale = 1;
  double inner_weight = 1;

  // A real signal of even length is transformed as half as many complex numbers.
  bool pairs_samples() const { return kind != FourierKind::kComplex && points % 2 == 0; }
  int64_t bins() const { return points / 2 + 1; }
  // How many elements of a line the transform reads, and how many it gives.
  int64_t full_input() const { return kind == FourierKind::kToReal ? bins() : points; }
  int64_t full_result() const { return kind == FourierKind::kFromReal ? bins() : points; }
  // The real numbers in an element.
  int64_t input_parts() const { return has_real_input ? 1 : 2; }
  int64_t result_parts() const { return kind == FourierKind::kToReal ? 1 : 2; }
};

// A complex number is two neighbouring reals. The result does not depend on the thread count, and
// no line's depends on another line's values.
void transform_lines(const LineTransform& transform, const float* input, float* result);
void transform_lines(const LineTransform& transform, const double* input, double* result);

}  // namespace oarlock::cpu
