// Checkpoints in the safetensors format, which Python and other frameworks read too.
#pragma once

#include <string>

#include "oarlock/state_dict.h"

namespace oarlock {

// Creates missing directories. The file is replaced in one step, so a failure leaves the old one.
// The format has no complex128.
void save_safetensors(const StateDict& state, const std::string& path);
// The whole header is checked against the file's size before any tensor is allocated.
StateDict load_safetensors(const std::string& path);
// The same, but the tensors lie in the file's pages, which are read on first use. Writing to a
// tensor leaves the file alone. While one lives, the file may be replaced or removed, but must not
// be changed in place.
StateDict map_safetensors(const std::string& path);

}  // namespace oarlock
