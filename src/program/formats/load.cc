#include "program/formats/load.h"

#include "program/formats/oarlock/file.h"

namespace oarlock::program {

Contents load(const std::string& prefix) { return oarlock_format::read_file(prefix); }

}  // namespace oarlock::program
