#pragma once

#include <unistd.h>

#include <filesystem>
#include <string>

// A path in memory, whose file goes when the process ends.
struct ScratchFile {
  ~ScratchFile() { std::filesystem::remove(path); }

  const std::string stem = "/dev/shm/oarlock-fuzz-" + std::to_string(getpid());
  const std::string path = stem + ".oarlock";
};
