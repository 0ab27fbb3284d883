#pragma once

#include <cstdint>

namespace oarlock {

// The checksum of zlib and PNG.
uint32_t crc32(const void* data, int64_t count);

}  // namespace oarlock
