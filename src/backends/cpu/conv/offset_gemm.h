// A matrix product whose left operand is addressed through two tables of offsets. With pixels in
// one table and the taps of a window in the other, it convolves without unfolding the image.
#pragma once

#include <cstdint>
#include <span>

namespace oarlock::cpu {

using Offsets = std::span<const int64_t>;

// No instruction set has more lanes than this.
inline constexpr int64_t kMostLanes = 16;

// c[c_rows[i] + j] = sum over k of a[a_rows[i] + a_terms[k]] * b(k, j), for j < columns.
template <class T>
struct OffsetGemm {
  const T* a;
  Offsets a_rows;
  Offsets a_terms;
  const T* packed_b;
  int64_t columns;
  T* c;
  const int64_t* c_rows;
  // Column j reads `a` at j elements further on, as in a depthwise convolution. The memory must
  // extend kMostLanes elements past the last one.
  bool columnwise;
  bool accumulate = false;
  const T* bias = nullptr;  // Added to each row, unless accumulating.
};

// b(k, j) = data[rows[k] + j * column_stride]
template <class T>
struct OffsetMatrix {
  const T* data;
  Offsets rows;
  int64_t columns;
  int64_t column_stride;
};

// A packed matrix takes this many elements for each of its rows.
constexpr int64_t packed_width(int64_t columns) {
  return (columns + kMostLanes - 1) / kMostLanes * kMostLanes;
}

void pack(const OffsetMatrix<float>& b, float* packed);
void pack(const OffsetMatrix<double>& b, double* packed);

// Runs on the calling thread.
void multiply(const OffsetGemm<float>& problem);
void multiply(const OffsetGemm<double>& problem);

}  // namespace oarlock::cpu
