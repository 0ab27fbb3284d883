#pragma once

#include "oarlock/ops/rnn.h"

namespace oarlock {

// An LSTM's next state, from the input's and the state's shares of its gates, and the last `c`.
RnnState lstm_gates(const Tensor& of_input, const Tensor& of_state, const Tensor& c);

}  // namespace oarlock
