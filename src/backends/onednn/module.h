// What liboarlock_onednn offers. That module alone links to oneDNN, which is large, so that it is
// loaded on first use and may be absent. The two libraries share no symbols, only this table.
#pragma once

#include <cstdint>

namespace oarlock::onednn {

// dnnl_sgemm: row-major, with 'N' or 'T' for each operand. Returns 0 on success.
using Sgemm = int (*)(char transpose_a, char transpose_b, int64_t m, int64_t n, int64_t k,
                      float alpha, const float* a, int64_t a_stride, const float* b,
                      int64_t b_stride, float beta, float* c, int64_t c_stride);

struct Module {
  const char* version;
  Sgemm sgemm;
};

}  // namespace oarlock::onednn

extern "C" [[gnu::visibility("default")]] const oarlock::onednn::Module* oarlock_onednn_module();
