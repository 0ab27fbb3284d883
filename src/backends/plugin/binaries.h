#pragma once

#include <string>

#include "backends/plugin/device.h"

namespace oarlock::plugin {

// The plug-in's kernel for this source, from the disk's cache if it is there. The caller does not
// hold the device's lock.
void* build_kernel(PluginDevice& device, const std::string& source, const char* name);

}  // namespace oarlock::plugin
