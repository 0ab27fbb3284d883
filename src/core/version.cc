#include "oarlock/runtime.h"

namespace oarlock {

std::string_view version() { return OARLOCK_VERSION; }

}  // namespace oarlock
