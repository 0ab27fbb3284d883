// Replacing files in one step.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "io/file.h"

namespace oarlock {

// Writes beside `path`, which changes only in commit(). Missing directories are created, an
// existing file's permissions are kept, and a symbolic link is followed.
//
// Until then the new file has no name, so it vanishes with a killed process. It needs one just
// before the rename, or all along on a file system without O_TMPFILE. So its writer holds a lock
// on it, and each AtomicFile removes the unlocked temporary files in its directory.
class AtomicFile {
 public:
  explicit AtomicFile(const std::string& path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(const void* data, int64_t count);
  void commit();
  // All files are on disk before the first is renamed, and a failed rename undoes those before it.
  static void commit_together(std::span<AtomicFile* const> files);

 private:
  bool create_unnamed();
  void create_named();
  void prepare();
  void roll_back() const;

  std::string path_;
  // These two are removed on destruction, unless they are empty.
  std::string temporary_;
  std::string backup_;
  bool replaces_ = false;
  std::unique_ptr<std::FILE, CloseFile> file_;
};

}  // namespace oarlock
