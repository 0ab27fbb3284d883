// Copies of bytes, and ranges of numbers.
#include "backends/portable/launch.h"
#include "core/upcalls.h"

namespace oarlock {
namespace portable {
namespace {

// Each takes two buffers and three cells.
constexpr int kMostCopies = 24;
constexpr int64_t kBytesPerLane = 16;

const Source kCopies{"copy_bytes", "", R"(
typedef struct ALIGNED(16) { U32 words[4]; } Piece;
// Copies the piece of that number, if the copy has one, and counts on for the next copy.
#define COPY(to, from, bytes) \
  if (piece >= 0 && piece * 16 < bytes) { \
    GLOBAL U8* const target = to##_at + piece * 16; \
    GLOBAL U8* const source = from##_at + piece * 16; \
    if (piece * 16 + 16 <= bytes && ((U64)target | (U64)source) % 16 == 0) { \
      *(GLOBAL Piece*)target = *(GLOBAL Piece*)source; \
    } else { \
      for (I64 k = 0; k < 16 && piece * 16 + k < bytes; ++k) target[k] = source[k]; \
    } \
  } \
  piece -= (bytes + 15) / 16;
)"};
const auto* const kCopyNames = [] {
  auto* names = new std::array<std::array<std::string, 3>, kMostCopies>;
  for (int k = 0; k < kMostCopies; ++k) {
    (*names)[k] = {fmt::format("to{}", k), fmt::format("from{}", k), fmt::format("bytes{}", k)};
  }
  return names;
}();

void iota_kernel(const OpCall& call) {
  static constexpr Source kSource{"iota", "set_y(i, i);"};
  Launch(call.place, kSource).tensor("y", call.out()).for_each(call.out().numel());
}

void ramp_kernel(const OpCall& call) {
  static constexpr Source kSource{"ramp", "set_y(i, (double)i * numbers(1) + numbers(0));"};
  Launch(call.place, kSource)
      .tensor("y", call.out())
      .tensor("numbers", call.in(0))
      .for_each(call.out().numel());
}

const RegisterPortable kKernels{
    {"iota", dtypes(kInt64), iota_kernel},
    {"ramp", kFloats, ramp_kernel},
};

}  // namespace
}  // namespace portable

void copy_on_device(Place place, std::span<const DeviceCopy> copies) {
  using namespace portable;
  while (!copies.empty()) {
    // Three sizes of kernel serve every count.
    const int room = copies.size() == 1 ? 1 : copies.size() <= 4 ? 4 : kMostCopies;
    Launch launch(place, kCopies);
    int64_t pieces = 0;
    for (int k = 0; k < room; ++k) {
      const DeviceCopy copy = k < std::ssize(copies) ? copies[k] : DeviceCopy{};
      const auto& names = (*kCopyNames)[k];
      launch.operand(names[0].c_str(), {copy.to, kUInt8})
          .operand(names[1].c_str(), {copy.from, kUInt8})
          .integer(names[2].c_str(), copy.bytes);
      pieces += ceil_div(copy.bytes, kBytesPerLane);
    }
    launch.for_each(pieces, [&] {
      std::string body = "I64 piece = i;\n";
      for (int k = 0; k < room; ++k) body += fmt::format("COPY(to{0}, from{0}, bytes{0})\n", k);
      return body;
    });
    copies = copies.subspan(std::min<size_t>(room, copies.size()));
  }
}

}  // namespace oarlock
