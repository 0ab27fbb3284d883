#pragma once

#include <vector>

#include "oarlock/tensor.h"

namespace oarlock {

// One direction of one layer. The gates are stacked in the order input, forget, cell, output.
struct LstmWeights {
  Tensor weight_ih;       // [4 * hidden, input]
  Tensor weight_hh;       // [4 * hidden, output], where output is hidden unless projected.
  Tensor bias_ih = {};    // [4 * hidden]
  Tensor bias_hh = {};    // [4 * hidden]
  Tensor weight_ho = {};  // [hidden, output]: projects each step's result.
};

struct LstmOptions {
  Tensor initial_h = {};  // [layers * directions, batch, output]; zeros if absent.
  Tensor initial_c = {};  // [layers * directions, batch, hidden]; zeros if absent.
  // [batch] integers. Steps past a sequence's length give zeros and leave its state alone.
  Tensor sequence_length = {};
  bool bidirectional = false;
  bool time_major = false;  // Sequences are [steps, batch, ...], not [batch, steps, ...].
  double dropout = 0;       // Applied between layers; pass 0 outside training.
};

struct LstmResult {
  Tensor outputs;  // The last layer's result at each step: directions * output numbers.
  Tensor h;        // The final states, shaped as the initial ones.
  Tensor c;
};

// `cells` goes layer by layer, each forward direction before its reverse one.
LstmResult lstm(const Tensor& x, const std::vector<LstmWeights>& cells,
                const LstmOptions& options = {});

}  // namespace oarlock
