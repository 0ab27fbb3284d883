#include "backends/onednn/module.h"

#include <dnnl.h>

#include <string>

#include "backends/onednn/module/convolution.h"

namespace {

template <class... Args>
int sgemm(Args... args) {
  return dnnl_sgemm(args...);
}

std::string describe(const dnnl_version_t& version) {
  return std::to_string(version.major) + "." + std::to_string(version.minor) + "." +
         std::to_string(version.patch);
}

}  // namespace

const oarlock::onednn::Module* oarlock_onednn_module() {
  // LibraryCall can keep only OpenMP from starting threads.
  if (dnnl_version()->cpu_runtime != DNNL_RUNTIME_OMP) return nullptr;
  static const std::string version = describe(*dnnl_version());
  static const oarlock::onednn::Module module{
      version.c_str(), &sgemm, &oarlock::onednn::plan_convolution, &oarlock::onednn::convolve};
  return &module;
}
