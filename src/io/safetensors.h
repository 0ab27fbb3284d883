// Safetensors files with the format's metadata.
#pragma once

#include <map>
#include <string>

#include "core/function_ref.h"
#include "oarlock/state_dict.h"

namespace oarlock {

using Metadata = std::map<std::string, std::string>;

void write_safetensors(const StateDict& state, const Metadata& metadata, const std::string& path);
// `inspect` gets the metadata before any tensor is looked at, and may throw.
StateDict read_safetensors(const std::string& path, FunctionRef<void(Metadata&&)> inspect);

}  // namespace oarlock
