// The .oarlock file: safetensors, with the program's text and the checksums in its metadata. It is
// one file so that a save replaces all of it or nothing.
//
// Reading order: this file, parse.h, vocabulary.h, upgraders.h.
#pragma once

#include "program/definition.h"

namespace oarlock::program::oarlock_format {

// Both add ".oarlock" to the prefix.
void write_file(const Contents& contents, const std::string& prefix);
Contents read_file(const std::string& prefix);

}  // namespace oarlock::program::oarlock_format
