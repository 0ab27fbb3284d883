#include "oarlock/runtime.h"

namespace oarlock {

std::vector<std::string> backends() {
  std::vector<std::string> names = {"cpu (Highway, SLEEF, OpenMP)"};
  return names;
}

}  // namespace oarlock
