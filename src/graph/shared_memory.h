// Another library's writes to shared memory raise no version. So a value that is shared when it is
// saved for backward is copied, and one that is shared later is compared with a checksum.
#pragma once

#include <string_view>

#include "core/tensor_impl.h"

namespace oarlock {

// Call before another library gets to see `storage`, once all writes to it have finished.
void mark_exported(Storage& storage);

// For a value that was saved before its memory was shared. Blames `reader`.
void check_unchanged_by_others(const Tensor& saved, std::string_view reader);

}  // namespace oarlock
