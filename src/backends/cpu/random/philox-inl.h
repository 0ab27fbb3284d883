// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011), with one block of 128 bits per 64-bit lane.
// The key is the stream's seed, and the counter is the block's index followed by the draw's number.
#if defined(OARLOCK_PHILOX_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OARLOCK_PHILOX_INL_H
#undef OARLOCK_PHILOX_INL_H
#else
#define OARLOCK_PHILOX_INL_H
#endif

#include "backends/cpu/simd/simd-inl.h"
#include "op/attrs/random.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::cpu::HWY_NAMESPACE {

// Each 32-bit word sits in the low half of a lane, and the high half is ignored.
using PhiloxWords = Vec<uint64_t>;

HWY_INLINE PhiloxWords multiply_low_halves(PhiloxWords words, uint32_t factor) {
#if HWY_TARGET == HWY_SCALAR
  return splat<uint64_t>((hn::GetLane(words) & UINT32_MAX) * factor);
#else
  return hn::MulEven(hn::BitCast(Tag<uint32_t>(), words), splat(factor));
#endif
}

HWY_INLINE PhiloxWords join_low_halves(PhiloxWords low, PhiloxWords high) {
  return hn::OrAnd(hn::ShiftLeft<32>(high), low, splat<uint64_t>(UINT32_MAX));
}

// Writes blocks [first, first + count), two numbers each. `count` is rounded up to whole vectors.
HWY_INLINE void philox(RandomStream stream, int64_t first, int64_t count, uint64_t* bits) {
  for (int64_t block = 0; block < count; block += kLanes<uint64_t>) {
    PhiloxWords c0 = hn::Add(hn::Iota(Tag<uint64_t>(), 0), splat<uint64_t>(first + block));
    PhiloxWords c1 = hn::ShiftRight<32>(c0);
    PhiloxWords c2 = splat(stream.draw);
    PhiloxWords c3 = splat(stream.draw >> 32);
#pragma GCC unroll 10
    for (uint64_t round = 0; round < 10; ++round) {
      const PhiloxWords key0 = splat(stream.seed + round * 0x9E3779B9);
      const PhiloxWords key1 = splat((stream.seed >> 32) + round * 0xBB67AE85);
      const PhiloxWords product0 = multiply_low_halves(c0, 0xD2511F53);
      const PhiloxWords product1 = multiply_low_halves(c2, 0xCD9E8D57);
      c0 = hn::Xor(hn::ShiftRight<32>(product1), hn::Xor(c1, key0));
      c2 = hn::Xor(hn::ShiftRight<32>(product0), hn::Xor(c3, key1));
      c1 = product1;
      c3 = product0;
    }
    hn::StoreInterleaved2(join_low_halves(c0, c1), join_low_halves(c2, c3), Tag<uint64_t>(),
                          bits + 2 * block);
  }
}

}  // namespace oarlock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
