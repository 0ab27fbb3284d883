// oneDNN is optional, and is loaded by the first call of a function here.
#pragma once

#include <string>

#include "backends/onednn/module.h"

namespace oarlock::onednn {

// Null if oneDNN is unavailable. Call its functions under a LibraryCall.
const Module* load();

// Such as "2.6.3"; empty if oneDNN is unavailable.
std::string version();

}  // namespace oarlock::onednn
