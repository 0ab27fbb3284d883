// What liboarlock_onednn offers. That module alone links to oneDNN, which is large, so that it is
// loaded on first use and may be absent. The two libraries share no symbols, only this table.
#pragma once

#include <cstdint>

#include "op/attrs/window.h"

namespace oarlock::onednn {

// dnnl_sgemm: row-major, with 'N' or 'T' for each operand. Returns 0 on success.
using Sgemm = int (*)(char transpose_a, char transpose_b, int64_t m, int64_t n, int64_t k,
                      float alpha, const float* a, int64_t a_stride, const float* b,
                      int64_t b_stride, float beta, float* c, int64_t c_stride);

enum class Pass : uint8_t { kForward, kInputGradient, kWeightGradient };

// One pass of a float32 convolution.
struct Convolution {
  Pass pass;
  bool has_bias;
  int64_t batch;
  int64_t input_channels;
  int64_t output_channels;
  int64_t groups;
  int64_t filter_stride;  // Between the weights of two output channels.
  Window window;

  friend bool operator==(const Convolution&, const Convolution&) = default;
};

// The pass writes one of the first three, which then stands for a gradient. Images are dense and
// channels-last; the weights of one output channel are contiguous.
struct ConvolutionBuffers {
  void* input;
  void* weight;
  void* output;
  void* bias;
  void* scratch;
};

// No function throws, and all may be called from several threads at once.
struct Module {
  const char* version;
  Sgemm sgemm;
  // The bytes of scratch memory that the pass needs; negative if oneDNN has no fast code for it.
  int64_t (*plan_convolution)(const Convolution&);
  // False on failure.
  bool (*convolve)(const Convolution&, const ConvolutionBuffers&);
};

}  // namespace oarlock::onednn

extern "C" [[gnu::visibility("default")]] const oarlock::onednn::Module* oarlock_onednn_module();
