// Another library's writes to shared memory raise no version. So a value that is shared when it is
// saved for backward is copied, and one that is shared later is compared with a checksum.
#pragma once

#include <string_view>

#include "oarlock/tensor.h"

namespace oarlock {

// Readies a dense host tensor's memory for another library to read and write.
void share_memory(const Tensor& x);

// A copy, outside the graph, that no other library sees.
Tensor snapshot_of(const Tensor& shared);

// For a value that was saved before its memory was shared. Blames `reader`.
void check_unchanged_by_others(const Tensor& saved, std::string_view reader);

}  // namespace oarlock
