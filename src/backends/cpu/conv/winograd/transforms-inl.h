// The transforms of Winograd's F(4x4, 3x3), on vectors of channels. With a tile d of 6x6 inputs and
// a filter g, the 4x4 results are A' [(G g G') * (B' d B)] A: 36 products in place of 144.
//
// The points are 0, +-5/8, +-3/2 and infinity. They leave a quarter of the error of the usual
// 0, +-1 and +-2, and B and A are exact in float32.
#if defined(OARLOCK_WINOGRAD_TRANSFORMS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OARLOCK_WINOGRAD_TRANSFORMS_INL_H
#undef OARLOCK_WINOGRAD_TRANSFORMS_INL_H
#else
#define OARLOCK_WINOGRAD_TRANSFORMS_INL_H
#endif

#include <array>

#include "backends/cpu/simd/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::cpu::HWY_NAMESPACE::winograd {

inline constexpr int kSide = 4;
inline constexpr int kSpan = 6;
inline constexpr int kPoints = kSpan * kSpan;
inline constexpr double kNear = 0.625;
inline constexpr double kFar = 1.5;
inline constexpr double kNear2 = kNear * kNear;
inline constexpr double kFar2 = kFar * kFar;
// What Lagrange's polynomials for 0, +-kNear and +-kFar are divided by.
inline constexpr double kOfZero = kNear2 * kFar2;
inline constexpr double kOfNear = 2 * kNear2 * (kNear2 - kFar2);
inline constexpr double kOfFar = 2 * kFar2 * (kFar2 - kNear2);

using V = Vec<float>;
template <size_t kCount>
using Line = std::array<V, kCount>;

HWY_INLINE V times(V x, double factor) { return x * splat(static_cast<float>(factor)); }
HWY_INLINE V plus(V sum, V x, double factor) {
  return hn::MulAdd(x, splat(static_cast<float>(factor)), sum);
}

struct InputTransform {  // B'
  HWY_INLINE static Line<6> of(const Line<6>& d) {
    const V near_even = plus(d[4], d[2], -kFar2);
    const V near_odd = plus(d[3], d[1], -kFar2);
    const V far_even = plus(d[4], d[2], -kNear2);
    const V far_odd = plus(d[3], d[1], -kNear2);
    return {plus(plus(d[4], d[2], -kNear2 - kFar2), d[0], kOfZero),
            plus(near_even, near_odd, kNear),
            plus(near_even, near_odd, -kNear),
            plus(far_even, far_odd, kFar),
            plus(far_even, far_odd, -kFar),
            plus(plus(d[5], d[3], -kNear2 - kFar2), d[1], kOfZero)};
  }
};

struct FilterTransform {  // G
  HWY_INLINE static Line<6> of(const Line<3>& g) {
    const V near = plus(times(g[0], 1 / kOfNear), g[2], kNear2 / kOfNear);
    const V far = plus(times(g[0], 1 / kOfFar), g[2], kFar2 / kOfFar);
    return {times(g[0], 1 / kOfZero),           plus(near, g[1], kNear / kOfNear),
            plus(near, g[1], -kNear / kOfNear), plus(far, g[1], kFar / kOfFar),
            plus(far, g[1], -kFar / kOfFar),    g[2]};
  }
};

struct ResultTransform {  // A'
  HWY_INLINE static Line<4> of(const Line<6>& m) {
    const V near_sum = m[1] + m[2];
    const V near_difference = m[1] - m[2];
    const V far_sum = m[3] + m[4];
    const V far_difference = m[3] - m[4];
    return {m[0] + near_sum + far_sum, plus(times(near_difference, kNear), far_difference, kFar),
            plus(times(near_sum, kNear2), far_sum, kFar2),
            plus(plus(m[5], near_difference, kNear2 * kNear), far_difference, kFar2 * kFar)};
  }
};

// The adjoints of the last two, for the weight's gradient.
struct ResultAdjoint {  // A
  HWY_INLINE static Line<6> of(const Line<4>& y) {
    const V near_even = plus(y[0], y[2], kNear2);
    const V near_odd = plus(y[1], y[3], kNear2);
    const V far_even = plus(y[0], y[2], kFar2);
    const V far_odd = plus(y[1], y[3], kFar2);
    return {y[0],
            plus(near_even, near_odd, kNear),
            plus(near_even, near_odd, -kNear),
            plus(far_even, far_odd, kFar),
            plus(far_even, far_odd, -kFar),
            y[3]};
  }
};

struct FilterAdjoint {  // G'
  HWY_INLINE static Line<3> of(const Line<6>& u) {
    const V near = times(u[1] + u[2], 1 / kOfNear);
    const V far = times(u[3] + u[4], 1 / kOfFar);
    return {plus(near + far, u[0], 1 / kOfZero),
            plus(times(u[1] - u[2], kNear / kOfNear), u[3] - u[4], kFar / kOfFar),
            plus(plus(u[5], near, kNear2), far, kFar2)};
  }
};

// Transforms the rows, then the columns, of a square. Both `read` and `write` count its elements in
// row-major order.
template <class Transform, int kIn, int kOut, class Read, class Write>
HWY_INLINE void transform(const Read& read, const Write& write) {
  std::array<Line<kOut>, kIn> rows;
#pragma GCC unroll 6
  for (int i = 0; i < kIn; ++i) {
    Line<kIn> row;
#pragma GCC unroll 6
    for (int j = 0; j < kIn; ++j) row[j] = read(i * kIn + j);
    rows[i] = Transform::of(row);
  }
#pragma GCC unroll 6
  for (int j = 0; j < kOut; ++j) {
    Line<kIn> column;
#pragma GCC unroll 6
    for (int i = 0; i < kIn; ++i) column[i] = rows[i][j];
    const Line<kOut> results = Transform::of(column);
#pragma GCC unroll 6
    for (int i = 0; i < kOut; ++i) write(i * kOut + j, results[i]);
  }
}

}  // namespace oarlock::cpu::HWY_NAMESPACE::winograd
HWY_AFTER_NAMESPACE();

#endif
