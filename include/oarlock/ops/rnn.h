#pragma once

#include <vector>

#include "oarlock/tensor.h"

namespace oarlock {

enum class RnnKind : uint8_t {
  kTanh,  // One gate.
  kRelu,  // One gate.
  kGru,   // Three gates, stacked in the order reset, update, candidate.
  kLstm,  // Four gates: input, forget, cell, output. Only this kind has a `c` or a projection.
};

// One direction of one layer.
struct RnnWeights {
  Tensor weight_ih;       // [gates * hidden, input]
  Tensor weight_hh;       // [gates * hidden, output], where output is hidden unless projected.
  Tensor bias_ih = {};    // [gates * hidden]
  Tensor bias_hh = {};    // [gates * hidden]
  Tensor weight_ho = {};  // [hidden, output]: projects each step's result.
};

struct RnnOptions {
  Tensor initial_h = {};  // [layers * directions, batch, output]; zeros if absent.
  Tensor initial_c = {};  // [layers * directions, batch, hidden]; zeros if absent.
  // [batch] integers. Steps past a sequence's length give zeros and leave its state alone.
  Tensor sequence_length = {};
  bool bidirectional = false;
  bool time_major = false;  // Sequences are [steps, batch, ...], not [batch, steps, ...].
  double dropout = 0;       // Applied between layers; pass 0 outside training.
};

struct RnnResult {
  Tensor outputs;  // The last layer's result at each step: directions * output numbers.
  Tensor h;        // The final states, shaped as the initial ones.
  Tensor c;
};

struct RnnState {
  Tensor h = {};  // [batch, output]
  Tensor c = {};  // [batch, hidden]
};

// `cells` goes layer by layer, each forward direction before its reverse one.
RnnResult rnn(RnnKind kind, const Tensor& x, const std::vector<RnnWeights>& cells,
              const RnnOptions& options = {});

// One step on `x` of [batch, input]. An absent state is zeros.
RnnState rnn_cell(RnnKind kind, const Tensor& x, const RnnWeights& cell,
                  const RnnState& state = {});

using LstmWeights = RnnWeights;
using LstmOptions = RnnOptions;
using LstmResult = RnnResult;

LstmResult lstm(const Tensor& x, const std::vector<LstmWeights>& cells,
                const LstmOptions& options = {});

}  // namespace oarlock
