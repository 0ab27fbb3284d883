// Random tensors and dropout, from the same bits as on the CPU: a seed gives the same draws there.
#include "op/attrs/random.h"

#include "backends/portable/launch.h"

namespace oarlock::portable {
namespace {

constexpr const char* kPhilox = R"(
// One half of a block of Philox4x32-10.
FUNCTION U64 philox(U64 seed, U64 draw, U64 block, bool is_high) {
  U32 a = (U32)block, b = (U32)(block >> 32), c = (U32)draw, d = (U32)(draw >> 32);
#pragma unroll
  for (U32 turn = 0; turn < 10; ++turn) {
    const U64 first = (U64)a * 0xD2511F53u, second = (U64)c * 0xCD9E8D57u;
    a = (U32)(second >> 32) ^ b ^ ((U32)seed + turn * 0x9E3779B9u);
    c = (U32)(first >> 32) ^ d ^ ((U32)(seed >> 32) + turn * 0xBB67AE85u);
    b = (U32)second, d = (U32)first;
  }
  return is_high ? (U64)d << 32 | c : (U64)b << 32 | a;
}
#define WORD64(k) philox(stream(0), stream(1), (k) / 2, (k) % 2)
#define WORD32(k) ((U32)(WORD64((k) / 2) >> (k) % 2 * 32))
// The top bits of word k, as a fraction of one.
#define FRACTION(k, of_32, of_64) \
  (sizeof(y_t) == 4 ? ldexp((y_t)(WORD32(k) >> (32 - of_32)), -of_32) \
                    : ldexp((y_t)(WORD64(k) >> (64 - of_64)), -of_64))
)";

constexpr Source kUniform{"uniform", R"(
const y_t share = FRACTION(i, 24, 53), value = (y_t)low * (1 - share) + (y_t)high * share;
set_y(i, fmin(fmax(value, (y_t)lowest), (y_t)highest));
)",
                          kPhilox};

// Of each 32 words, the first 16 give radii and the rest angles.
constexpr Source kNormal{"normal", R"(
const I64 first = i & ~(I64)16;
const y_t tail = FRACTION(first, 31, 63) + ldexp((y_t)1, -8 * (int)sizeof(y_t));
const y_t radius = sqrt(log(tail) * -2) * (y_t)deviation;
const y_t angle = FRACTION(first + 16, 24, 53) * (y_t)6.283185307179586;
set_y(i, radius * (i == first ? cos(angle) : sin(angle)) + (y_t)mean);
)",
                         kPhilox};

constexpr Source kRandint{"randint", R"(
const U64 range = (U64)high - (U64)low, upper = WORD64(2 * i + 1);
const U64 carry = mul_hi(WORD64(2 * i), range);
set_y(i, (U64)low + mul_hi(upper, range) + (upper * range + carry < carry));
)",
                          kPhilox};

constexpr Source kDropout{"dropout", R"(
const bool survives = (I32)WORD32(i) >= threshold;
set_y(i, survives ? x(i) * (y_t)scale : 0);
set_mask(i, survives);
)",
                          kPhilox};

void draw(Launch& launch, const OpCall& call) {
  launch.tensor("stream", call.in(call.inputs.size() - 1)).tensor("y", call.out());
  launch.for_each(call.out().numel());
}

void uniform_kernel(const OpCall& call) {
  const auto& bounds = call.attrs.as<UniformAttrs>();
  Launch launch(call.place, kUniform);
  launch.real("low", bounds.min).real("high", bounds.max);
  draw(launch.real("lowest", bounds.lowest).real("highest", bounds.highest), call);
}

void normal_kernel(const OpCall& call) {
  const auto& moments = call.attrs.as<NormalAttrs>();
  draw(Launch(call.place, kNormal).real("mean", moments.mean).real("deviation", moments.deviation),
       call);
}

void randint_kernel(const OpCall& call) {
  const auto& bounds = call.attrs.as<RandintAttrs>();
  draw(Launch(call.place, kRandint).integer("low", bounds.low).integer("high", bounds.high), call);
}

void dropout_kernel(const OpCall& call) {
  const auto& attrs = call.attrs.as<DropoutAttrs>();
  Launch launch(call.place, kDropout);
  launch.tensor("x", call.in(0)).tensor("mask", call.out(1)).real("scale", attrs.scale);
  draw(launch.integer("threshold", attrs.threshold()), call);
}

const RegisterPortable kKernels{
    {"uniform", kAnyFloats, uniform_kernel},
    {"normal", kAnyFloats, normal_kernel},
    {"randint", dtypes(kInt64), randint_kernel},
    {"dropout", kAnyFloats, dropout_kernel},
};

}  // namespace
}  // namespace oarlock::portable
