#include "io/crc32.h"

#include <array>
#include <cstring>

namespace oarlock {
namespace {

constexpr uint32_t kPolynomial = 0xEDB88320;
constexpr int kWordBytes = 8;

// Table k gives the effect of a byte that k more follow, so that a word takes one round.
constexpr auto kTables = [] {
  std::array<std::array<uint32_t, 256>, kWordBytes> tables = {};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    uint32_t rest = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) rest = (rest >> 1) ^ ((rest & 1) != 0 ? kPolynomial : 0);
      table[byte] = rest;
    }
  }
  return tables;
}();

}  // namespace

uint32_t crc32(const void* data, int64_t count) {
  const auto* bytes = static_cast<const uint8_t*>(data);
  uint32_t sum = UINT32_MAX;
  for (; count >= kWordBytes; count -= kWordBytes, bytes += kWordBytes) {
    uint64_t word = 0;
    std::memcpy(&word, bytes, kWordBytes);
    word ^= sum;
    sum = 0;
    for (int i = 0; i < kWordBytes; ++i) sum ^= kTables[kWordBytes - 1 - i][(word >> 8 * i) & 0xFF];
  }
  for (int64_t i = 0; i < count; ++i) sum = (sum >> 8) ^ kTables[0][(sum ^ bytes[i]) & 0xFF];
  return ~sum;
}

}  // namespace oarlock
