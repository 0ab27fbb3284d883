// Random tensors and dropout. An element depends only on its stream and its position, so neither
// the thread count nor the vector width matters.
#include <algorithm>
#include <limits>
#include <numbers>

#include "backends/cpu/random/bits.h"
#include "backends/cpu/simd/float_kernel.h"
#include "core/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/random/random.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/random/philox-inl.h"
#include "backends/cpu/simd/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::cpu::HWY_NAMESPACE {
namespace {

// Elements are made in batches whose random bits stay in the first-level cache.
constexpr int64_t kBatch = 512;
// A batch is a whole number of groups, and half a group a whole number of the widest vectors.
constexpr int64_t kGroup = 32;
static_assert(kGroup / 2 % kLanes<float> == 0);

// Calls body(words, first, count) on batches of [begin, end), with one random Word per element.
template <class Word, class Body>
HWY_INLINE void for_each_batch(RandomStream stream, int64_t begin, int64_t end, const Body& body) {
  constexpr int64_t kPerBlock = 16 / sizeof(Word);
  HWY_ALIGN uint64_t bits[2 * kBatch / kPerBlock];
  for (int64_t first = begin; first < end; first += kBatch) {
    const int64_t count = std::min(kBatch, end - first);
    philox(stream, first / kPerBlock, ceil_div(count, kGroup) * kGroup / kPerBlock, bits);
    body(reinterpret_cast<const Word*>(bits), first, count);
  }
}

// The same over [0, count), on several threads. `work` is that of one element.
template <class Word, class Body>
void draw_in_parallel(RandomStream stream, int64_t count, int64_t work, const Body& body) {
  parallel_for(ceil_div(count, kBatch), kBatch * work, [&](int64_t begin, int64_t end) HWY_ATTR {
    for_each_batch<Word>(stream, begin * kBatch, std::min(end * kBatch, count), body);
  });
}

// The top bits of each word, as a fraction of one.
template <class T, int kBits = std::numeric_limits<T>::digits>
HWY_INLINE Vec<T> fraction(const hwy::MakeUnsigned<T>* words) {
  const auto top = hn::ShiftRight<8 * sizeof(T) - kBits>(load(words));
  const auto whole = hn::ConvertTo(Tag<T>(), hn::BitCast(Tag<hwy::MakeSigned<T>>(), top));
  return hn::Mul(whole, splat(1 / static_cast<T>(uint64_t{1} << kBits)));
}

// Stores at to[at], leaving out the lanes that would reach to[count] or beyond.
template <class T>
HWY_INLINE void store_up_to(Vec<T> value, T* to, int64_t at, int64_t count) {
  if (at + kLanes<T> <= count) {
    store<T>(value, to + at);
  } else if (at < count) {
    store_first<T>(value, to + at, count - at);
  }
}

template <class T>
void uniform(const OpCall& call) {
  using Word = hwy::MakeUnsigned<T>;
  const auto& bounds = call.attrs.as<UniformAttrs>();
  const auto batch = [&](const Word* words, int64_t first, int64_t count) HWY_ATTR {
    const Vec<T> min = splat<T>(bounds.min);
    const Vec<T> max = splat<T>(bounds.max);
    const Vec<T> lowest = splat<T>(bounds.lowest);
    const Vec<T> highest = splat<T>(bounds.highest);
    T* out = call.output<T>() + first;
    for (int64_t i = 0; i < count; i += kLanes<T>) {
      const Vec<T> share = fraction<T>(words + i);
      // This form cannot overflow, as max - min can.
      const Vec<T> value = hn::Add(hn::Mul(min, hn::Sub(splat<T>(1), share)), hn::Mul(max, share));
      store_up_to<T>(hn::Min(hn::Max(value, lowest), highest), out, i, count);
    }
  };
  draw_in_parallel<Word>(*call.input<RandomStream>(0), call.out().numel(), 3, batch);
}

// Box and Muller's transform. The first half of a group gives the radii, the second the angles.
template <class T>
void normal(const OpCall& call) {
  using Word = hwy::MakeUnsigned<T>;
  constexpr int kRadiusBits = 8 * sizeof(T) - 1;  // More than T holds near 1, for longer tails.
  constexpr T kHalfStep = T{0.5} / static_cast<T>(uint64_t{1} << kRadiusBits);
  const auto& moments = call.attrs.as<NormalAttrs>();
  const auto batch = [&](const Word* words, int64_t first, int64_t count) HWY_ATTR {
    const Vec<T> mean = splat<T>(moments.mean);
    const Vec<T> deviation = splat<T>(moments.deviation);
    T* out = call.output<T>() + first;
    for (int64_t group = 0; group < count; group += kGroup) {
      for (int64_t i = group; i < std::min(group + kGroup / 2, count); i += kLanes<T>) {
        const int64_t twin = i + kGroup / 2;
        const Vec<T> tail = hn::Add(fraction<T, kRadiusBits>(words + i), splat(kHalfStep));
        const Vec<T> radius = hn::Mul(hn::Sqrt(hn::Mul(vector_log(tail), splat<T>(-2))), deviation);
        const Vec<T> angle = hn::Mul(fraction<T>(words + twin), splat(2 * std::numbers::pi_v<T>));
        store_up_to<T>(hn::Add(hn::Mul(radius, vector_cos(angle)), mean), out, i, count);
        store_up_to<T>(hn::Add(hn::Mul(radius, vector_sin(angle)), mean), out, twin, count);
      }
    }
  };
  draw_in_parallel<Word>(*call.input<RandomStream>(0), call.out().numel(), 8, batch);
}

// Every dtype draws 32 bits per element, so a seed drops the same elements in all of them.
template <class T>
void dropout(const OpCall& call) {
  using Signed = hwy::MakeSigned<T>;
  const auto& attrs = call.attrs.as<DropoutAttrs>();
  const auto threshold = static_cast<Signed>(attrs.threshold());
  const auto batch = [&](const int32_t* words, int64_t first, int64_t count) HWY_ATTR {
    const Vec<T> scale = splat<T>(attrs.scale);
    const T* x = call.input<T>(0) + first;
    T* out = call.output<T>() + first;
    for (int64_t i = 0; i < count; i += kLanes<T>) {
      Vec<Signed> word;
      if constexpr (sizeof(T) == sizeof(int32_t)) {
        word = load(words + i);
      } else {
        word = hn::PromoteTo(Tag<Signed>(), hn::LoadU(hn::Rebind<int32_t, Tag<T>>(), words + i));
      }
      const auto dropped = hn::RebindMask(Tag<T>(), hn::Lt(word, splat(threshold)));
      const Vec<T> value = i + kLanes<T> <= count ? load(x + i) : load_first(x + i, count - i);
      store_up_to<T>(hn::IfThenZeroElse(dropped, hn::Mul(value, scale)), out, i, count);
    }
    if (uint8_t* mask = call.output<uint8_t>(1)) {
      const auto least = static_cast<int32_t>(threshold);
      for (int64_t i = 0; i < count; ++i) {
        int32_t word = 0;
        std::memcpy(&word, words + i, sizeof(word));  // They were written as another type.
        mask[first + i] = word >= least ? 1 : 0;
      }
    }
  };
  draw_in_parallel<int32_t>(*call.input<RandomStream>(1), call.out().numel(), 3, batch);
}

// Integers take a whole block each.
struct Block {
  uint64_t low;
  uint64_t high;
};

// floor(block / 2^128 * range). No result is likelier than another by more than one part in 2^64.
HWY_INLINE uint64_t below(uint64_t range, const Block* block) {
  Block bits{};
  std::memcpy(&bits, block, sizeof(bits));
  const __uint128_t carry = static_cast<__uint128_t>(bits.low) * range >> 64;
  return static_cast<uint64_t>((static_cast<__uint128_t>(bits.high) * range + carry) >> 64);
}

}  // namespace

OARLOCK_DEFINE_FLOAT_KERNEL(uniform, call.out())
OARLOCK_DEFINE_FLOAT_KERNEL(normal, call.out())
OARLOCK_DEFINE_FLOAT_KERNEL(dropout, call.out())

void randint_kernel(const OpCall& call) {
  const auto& bounds = call.attrs.as<RandintAttrs>();
  const auto low = static_cast<uint64_t>(bounds.low);
  const uint64_t range = static_cast<uint64_t>(bounds.high) - low;
  auto* out = call.output<uint64_t>();
  const auto batch = [=](const Block* blocks, int64_t first, int64_t count) HWY_ATTR {
    for (int64_t i = 0; i < count; ++i) out[first + i] = low + below(range, blocks + i);
  };
  draw_in_parallel<Block>(*call.input<RandomStream>(0), call.out().numel(), 12, batch);
}

// Fisher and Yates's shuffle, filling the result as it goes.
void randperm_kernel(const OpCall& call) {
  auto* out = call.output<int64_t>();
  const auto batch = [=](const Block* blocks, int64_t first, int64_t count) HWY_ATTR {
    for (int64_t i = first; i < first + count; ++i) {
      out[i] = i;
      std::swap(out[i], out[below(i + 1, blocks + (i - first))]);
    }
  };
  for_each_batch<Block>(*call.input<RandomStream>(0), 0, call.out().numel(), batch);
}

void fill_bits(RandomStream stream, int64_t first_block, RandomBits& bits) {
  philox(stream, first_block, kBlocksAtOnce, bits.data());
}

}  // namespace oarlock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock::cpu {
namespace {

HWY_EXPORT(uniform_kernel);
HWY_EXPORT(normal_kernel);
HWY_EXPORT(dropout_kernel);
HWY_EXPORT(randint_kernel);
HWY_EXPORT(randperm_kernel);
HWY_EXPORT(fill_bits);

const RegisterKernels kKernels{
    OARLOCK_FLOAT_KERNEL(uniform),
    OARLOCK_FLOAT_KERNEL(normal),
    OARLOCK_FLOAT_KERNEL(dropout),
    {"randint", dtypes(kInt64),
     [](const OpCall& call) {
       HWY_DYNAMIC_DISPATCH(randint_kernel)
       (call);
     }},
    {"randperm", dtypes(kInt64),
     [](const OpCall& call) {
       HWY_DYNAMIC_DISPATCH(randperm_kernel)
       (call);
     }},
};

}  // namespace

void fill_random_bits(RandomStream stream, int64_t first_block, RandomBits& bits) {
  HWY_DYNAMIC_DISPATCH(fill_bits)(stream, first_block, bits);
}

}  // namespace oarlock::cpu
#endif
