// Finds the files of a program.
//
// One prefix can have files of both formats. Times do not survive a copy, so they cannot tell which
// is the newer. Saving deletes nothing, and instead notes the checksum of the other format's files
// in `<prefix>.replaced`. Without a note that fits, such a prefix is refused.
#pragma once

#include <string>

namespace oarlock::program {

struct Location {
  bool is_paddle() const { return extension != ".oarlock"; }
  std::string program() const { return prefix + extension; }
  std::string weights() const { return prefix + ".pdiparams"; }

  std::string prefix;
  std::string extension;
};

// `path` is a prefix, or else a program's file, or else a folder that has one program.
Location locate(const std::string& path);
bool has_paddle_program(const std::string& prefix);
// Call it once a program has been saved there.
void note_saved(const Location& saved);

}  // namespace oarlock::program
