// Finding and loading plug-ins. Nothing is loaded until a program asks for a device.
#pragma once

#include <string>
#include <vector>

#include "oarlock/plugin.h"

namespace oarlock::plugin {

struct Library {
  std::string path;
  OarlockPlugin table = {};  // Zero past the end of an older plug-in's.
  std::string error;         // Why it cannot be used.
};

// Where a file that comes with Oarlock is.
std::string path_beside_library(std::string_view name);

// In the order of the search. The first call loads them.
const std::vector<Library>& libraries();

}  // namespace oarlock::plugin
