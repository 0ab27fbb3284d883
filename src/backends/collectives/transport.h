// The library that moves host memory between ranks. It is loaded when a job has several.
#pragma once

#include <string_view>

#include "oarlock/transport.h"

namespace oarlock::distributed {

const OarlockTransport& transport();
// Raises the transport's error unless the status is good.
void require(OarlockStatus status, std::string_view what);

}  // namespace oarlock::distributed
