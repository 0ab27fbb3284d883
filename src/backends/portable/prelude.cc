#include "backends/portable/prelude.h"

namespace oarlock::portable {

// The conversions give the bits that those of core/element.h do.
const char* const kPrelude = R"(
#define LANES 256
#ifdef __OPENCL_VERSION__
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL FP_CONTRACT OFF
typedef long I64;
typedef unsigned long U64;
#define KERNEL __kernel __attribute__((reqd_work_group_size(LANES, 1, 1))) void
#define FUNCTION static inline
#define GLOBAL __global
#define SHARED __local
#define ALIGNED(bytes) __attribute__((aligned(bytes)))
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define LANE ((int)get_local_id(0))
#define GROUP ((I64)get_group_id(0))
#define EXCHANGE(address, value) atomic_xchg((volatile __global int*)(address), value)
#define UNROLLED
#else
typedef long long I64;
typedef unsigned long long U64;
#define KERNEL extern "C" __global__ __launch_bounds__(LANES) void
#define FUNCTION static __device__ __forceinline__
#define GLOBAL
#define SHARED __shared__
#define ALIGNED(bytes) __align__(bytes)
#define BARRIER __syncthreads()
#define LANE ((int)threadIdx.x)
#define GROUP ((I64)blockIdx.x)
#define EXCHANGE(address, value) atomicExch((int*)(address), value)
#define UNROLLED _Pragma("unroll 4")
#define as_float __uint_as_float
#define as_uint __float_as_uint
#define as_double __longlong_as_double
#define as_long __double_as_longlong
#define mul_hi __umul64hi
#endif
typedef unsigned char U8;
typedef signed char I8;
typedef short I16;
typedef unsigned short U16;
typedef int I32;
typedef unsigned int U32;
#define INF as_float(0x7f800000u)
#define LARGEST_I64 ((I64)(~(U64)0 >> 1))

// Of numbers that are not negative. Few need all 64 bits, which are slow to divide.
FUNCTION I64 over(I64 a, I64 b) { return (a | b) >> 32 == 0 ? (I64)((U32)a / (U32)b) : a / b; }

// See Note [Bytes of bools].
FUNCTION I32 from_bool(U8 byte) { return byte != 0; }
FUNCTION float from_float16(U16 bits) {
  const U32 size = bits & 0x7fffu;
  const U32 wide = size < 0x400u ? as_uint((float)size * 5.9604644775390625e-8f)
                                 : (size << 13) + (size >= 0x7c00u ? 0x70000000u : 0x38000000u);
  return as_float(wide | (U32)(bits & 0x8000u) << 16);
}
FUNCTION U16 to_float16(float value) {
  const U32 size = as_uint(value) & 0x7fffffffu;
  const U32 narrow = size >= 0x47800000u  ? (size > 0x7f800000u ? 0x7e00u : 0x7c00u)
                     : size < 0x38800000u ? as_uint(as_float(size) + 0.5f) - 0x3f000000u
                                          : (size - 0x38000000u + 0xfffu + (size >> 13 & 1u)) >> 13;
  return (U16)(narrow | (as_uint(value) >> 16 & 0x8000u));
}
FUNCTION float from_bfloat16(U16 bits) { return as_float((U32)bits << 16); }
FUNCTION U16 to_bfloat16(float value) {
  const U32 bits = as_uint(value);
  return (U16)((value != value ? bits | 0x400000u : bits + 0x7fffu + (bits >> 16 & 1u)) >> 16);
}
FUNCTION float narrow_for_half(double value) {
  const float nearest = (float)value;
  const U32 above = fabs((double)nearest) > fabs(value), below = fabs((double)nearest) < fabs(value);
  return as_float((as_uint(nearest) - above) | above | below);
}

// The first fault is kept until the host looks.
FUNCTION void note_fault(GLOBAL I64* record, I64 op, I64 fault, I64 a, I64 b, I64 c) {
  if (EXCHANGE(record, 1) != 0) return;
  record[1] = fault, record[2] = op, record[3] = a, record[4] = b, record[5] = c;
}
#define BAD_INDEX(index, lowest, size) note_fault(faults, fault_op, 1, index, lowest, size)
#define BAD_LABEL(label, classes, ignored) note_fault(faults, fault_op, 2, label, classes, ignored)
#define BAD_CLASS(label, classes, ignored) note_fault(faults, fault_op, 3, label, classes, ignored)
#define DIVISION_BY_ZERO note_fault(faults, fault_op, 4, 0, 0, 0)
#define NEGATIVE_POWER(exponent) note_fault(faults, fault_op, 5, exponent, 0, 0)
#define BAD_PROBABILITY(value) note_fault(faults, fault_op, 6, as_long((double)(value)), 0, 0)
)";

const char* const kOrderingHelpers = R"(
FUNCTION I64 real_key(double value) {
  return value != value ? LARGEST_I64 : value < 0 ? -as_long(-value) : as_long(fabs(value));
}
#define ordering_key(x, at) (x##_is_real ? real_key((double)x(at)) : (I64)x(at))
)";

}  // namespace oarlock::portable
