// Upgraders of the functions of nn.functional.
#include "program/formats/oarlock/upgraders.h"

namespace oarlock::program::oarlock_format {

std::vector<FunctionDef> nn_upgraders() { return {}; }

}  // namespace oarlock::program::oarlock_format
