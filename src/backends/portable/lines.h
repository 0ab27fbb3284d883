// Kernels that work on each line of a contiguous tensor, with several lanes for a line.
#pragma once

#include "backends/portable/launch.h"

namespace oarlock::portable {

// A body begins with ON_LINES, and then has `line`, `lane`, and `is_live`, which is false past the
// last line. EACH loops over the lane's elements: number `k` of the line, at the offset `at`.
// TOTAL(v) and HIGHEST(v) combine a double over the line; every lane must reach them.
inline constexpr const char* kLineHelpers = R"(
#define ON_LINES \
  SHARED double board[LANES]; \
  const int lane = LANE % (int)lanes; \
  const I64 line = GROUP * (LANES / (int)lanes) + LANE / (int)lanes; \
  const bool is_live = line < lines; \
  const I64 turns = is_live ? over(size - lane + lanes - 1, lanes) : 0; \
  const I64 start = line + over(line, pitch) * (size - 1) * pitch
#define EACH \
  UNROLLED \
  for (I64 turn = 0, k = lane, at = start + lane * pitch; turn < turns; ++turn, k += lanes, at += lanes * pitch)
#define ACROSS(v, joined) \
  for (int gap = (int)lanes / 2; gap > 0; gap /= 2) { \
    board[LANE] = v; \
    BARRIER; \
    const double other = board[LANE ^ gap]; \
    v = joined; \
    BARRIER; \
  }
#define TOTAL(v) ACROSS(v, v + other)
#define HIGHEST(v) ACROSS(v, fmax(v, other))
// Declares the line's largest score, and the sum of the powers of the scores less that.
#define SOFTMAX_OF(T, score) \
  double highest = -INF, powers = 0; \
  EACH highest = fmax(highest, (double)(score)); \
  HIGHEST(highest); \
  const T top = (T)highest; \
  EACH powers += exp((score) - top); \
  TOTAL(powers)
)";

// The lines run over the axes [first, last) of `shape`.
struct Lines {
  Lines(const Shape& shape, int64_t first, int64_t last)
      : size(shape.empty() ? 1 : product(shape, first, last)),
        pitch(product(shape, last, shape.size())),
        count(product(shape, 0, first) * pitch) {}
  Lines(const Shape& shape, int64_t axis) : Lines(shape, axis, axis + 1) {}

  // Gives the body `lines`, `size` and `pitch`.
  Launch& describe(Launch& launch) const {
    return launch.integer("lines", count).integer("size", size).integer("pitch", pitch);
  }

  void run(Launch& launch) const {
    // Many lines that lie side by side are read best by one lane each.
    // Otherwise many lines still fill a GPU with fewer lanes each, which meet at fewer barriers.
    const bool are_many = count >= 4096;
    const int64_t lanes =
        pitch > 1 && are_many ? 1 : power_of_two(size / (are_many && size >= 512 ? 16 : 4));
    describe(launch).integer("lanes", lanes).run(ceil_div(count, kLanes / lanes));
  }

  int64_t size;
  int64_t pitch;  // Between the elements of a line.
  int64_t count;
};

}  // namespace oarlock::portable
