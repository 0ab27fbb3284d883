// A matrix product whose left operand is addressed through two tables of offsets. With pixels in
// one table and the taps of a window in the other, it convolves without unfolding the image.
//
// The right operand is packed in panels: strips of panel_width() columns, one after another, each
// with its rows in order. The last one is only as many vectors wide as it needs to be.
#pragma once

#include "backends/cpu/gemm/epilogue.h"
#include "backends/cpu/gemm/lookahead.h"
#include "core/shape.h"

namespace oarlock::cpu {

struct PanelSizes {
  int64_t lanes;
  int64_t width;

  int64_t padded(int64_t columns) const { return ceil_div(columns, lanes) * lanes; }
  // About how often the innermost loop runs for a product, as a Lookahead counts it.
  int64_t steps(int64_t rows, int64_t terms, int64_t columns) const {
    return ceil_div(rows, 2 * columns > width ? 6 : 8) * terms * ceil_div(columns, width);
  }
};
PanelSizes panel_sizes(int64_t item_size);

// sum(i, j) = the sum over k of a[a_rows[i] + a_terms[k]] * b(k, j), for j < columns.
template <class T>
struct OffsetGemm {
  const T* a;
  Offsets a_rows;
  Offsets a_terms;
  const T* packed_b;
  int64_t columns;
  Lookahead& ahead;
  bool has_pairs = false;  // Each float of `a` and `b` is two terms in bfloat16. See halves.h.
};

// b(k, j) = data[rows[k] + j * column_stride]
template <class T>
struct OffsetMatrix {
  const T* data;
  Offsets rows;
  int64_t columns;
  int64_t column_stride;
};

// Sum (i, j) belongs at c[rows[i] + j], after the epilogue of channel `first_channel + j`.
template <class T>
struct OffsetResults {
  T* c;
  const int64_t* rows;
  const ChannelEpilogue<T>& epilogue;
  int64_t first_channel = 0;
};

// `packed` takes padded(b.columns) elements for each row. It uses threads when that pays.
template <class T>
void pack(const OffsetMatrix<T>& b, T* packed);

// These run on the calling thread. Each sum's rounding depends only on its terms.
template <class T>
void multiply(const OffsetGemm<T>& problem, const OffsetResults<T>& results);
// For one panel. Row i of the sums begins at sums[i * padded(columns)].
void multiply_panel(const OffsetGemm<float>& problem, float* sums);

}  // namespace oarlock::cpu
