#include "backends/onednn/loader.h"
#include "oarlock/runtime.h"

namespace oarlock {

std::vector<std::string> backends() {
  std::vector<std::string> names = {"cpu (Highway, SLEEF)"};
  if (onednn::load() != nullptr) names.push_back("oneDNN " + onednn::version());
  return names;
}

}  // namespace oarlock
