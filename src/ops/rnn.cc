// Recurrent layers, composed of other ops, which gives them gradients of any order.
#include "ops/common.h"

namespace oarlock {
namespace {

constexpr int64_t kGates = 4;

struct Sizes {
  int64_t steps;
  int64_t batch;
  int64_t hidden;
  int64_t output;
};

struct State {
  Tensor h;
  Tensor c;
};

// An absent operand passes.
void check_operand(const char* name, const Tensor& operand, const Shape& shape, DType dtype) {
  if (!operand.defined()) return;
  check(operand.shape() == shape, "lstm", "{} must have shape {}, got {}", name, shape,
        operand.shape());
  check_type(operand.dtype() == dtype, "lstm", "the input is {}, but {} is {}", dtype, name,
             operand.dtype());
}

void check_cell(const LstmWeights& cell, const Sizes& sizes, const Tensor& x) {
  const int64_t gates = kGates * sizes.hidden;
  check(cell.weight_ih.defined() && cell.weight_hh.defined(), "lstm", "a cell lacks a weight");
  check(cell.weight_ho.defined() || sizes.output == sizes.hidden, "lstm",
        "without a projection, weight_hh must have shape {}, got {}", Shape{gates, sizes.hidden},
        cell.weight_hh.shape());
  check(cell.weight_ih.ndim() != 2 || cell.weight_ih.shape(1) == x.shape(2), "lstm",
        "the input has {} features, but weight_ih has shape {}", x.shape(2),
        cell.weight_ih.shape());
  check_operand("weight_ih", cell.weight_ih, {gates, x.shape(2)}, x.dtype());
  check_operand("weight_hh", cell.weight_hh, {gates, sizes.output}, x.dtype());
  check_operand("bias_ih", cell.bias_ih, {gates}, x.dtype());
  check_operand("bias_hh", cell.bias_hh, {gates}, x.dtype());
  check_operand("weight_ho", cell.weight_ho, {sizes.hidden, sizes.output}, x.dtype());
}

// [steps, batch, 1]: whether each step is inside its sequence. Undefined if all are.
Tensor active_steps(const Tensor& lengths, const Sizes& sizes) {
  if (!lengths.defined()) return {};
  check_type(is_integer(lengths.dtype()), "lstm", "sequence_length must hold integers, got {}",
             lengths.dtype());
  check_operand("sequence_length", lengths, {sizes.batch}, lengths.dtype());
  for (const int64_t length : lengths.to_vector<int64_t>()) {
    check(length >= 0 && length <= sizes.steps, "lstm",
          "sequence_length holds {}, but the input has {} steps", length, sizes.steps);
  }
  const Tensor step = arange(sizes.steps).to(lengths.place());
  return (step.unsqueeze(1) < lengths.astype(kInt64)).unsqueeze(2);
}

// One state per cell.
std::vector<Tensor> initial_states(const char* name, const Tensor& given, const Shape& shape,
                                   const Tensor& x) {
  check_operand(name, given, shape, x.dtype());
  return unbind(given.defined() ? given : zeros(shape, x.dtype()).to(x.place()));
}

Tensor joint_bias(const LstmWeights& cell) {
  if (!cell.bias_ih.defined()) return cell.bias_hh;
  return cell.bias_hh.defined() ? cell.bias_ih + cell.bias_hh : cell.bias_ih;
}

State step(const LstmWeights& cell, const Tensor& projected_input, const State& state) {
  const auto gates =
      split(projected_input + matmul(state.h, cell.weight_hh, false, true), kGates, 1);
  const Tensor c = sigmoid(gates[1]) * state.c + sigmoid(gates[0]) * tanh(gates[2]);
  const Tensor h = sigmoid(gates[3]) * tanh(c);
  return {cell.weight_ho.defined() ? matmul(h, cell.weight_ho) : h, c};
}

// Runs one cell over time-major `x`, advancing `state`. Returns [steps, batch, output].
Tensor scan(const LstmWeights& cell, const Tensor& x, const Tensor& active, bool reverse,
            State& state) {
  const int64_t steps = x.shape(0);
  if (steps == 0) return state.h.unsqueeze(0)[Slice(0, 0)].clone();
  // The input's share of the gates does not recur, so it is one large product.
  const auto projected = unbind(linear(x, cell.weight_ih.transpose({1, 0}), joint_bias(cell)));
  std::vector<Tensor> outputs(steps);
  for (int64_t done = 0; done < steps; ++done) {
    const int64_t t = reverse ? steps - 1 - done : done;
    const State next = step(cell, projected[t], state);
    if (active.defined()) {
      const Tensor advance = active[t];
      state = {where(advance, next.h, state.h), where(advance, next.c, state.c)};
    } else {
      state = next;
    }
    outputs[t] = next.h;
  }
  return active.defined() ? where(active, stack(outputs), 0) : stack(outputs);
}

// For bindings, which pass each cell's tensors in a row and take the result as a list.
std::vector<Tensor> lstm_of_lists(const Tensor& x, const std::vector<Tensor>& weights,
                                  bool projected, const Tensor& initial_h, const Tensor& initial_c,
                                  const Tensor& sequence_length, bool bidirectional,
                                  bool time_major, double dropout) {
  const size_t per_cell = projected ? 5 : 4;
  check(weights.size() % per_cell == 0, "lstm", "each cell has {} tensors, but there are {}",
        per_cell, weights.size());
  std::vector<LstmWeights> cells;
  for (size_t i = 0; i < weights.size(); i += per_cell) {
    cells.push_back({weights[i], weights[i + 1], weights[i + 2], weights[i + 3],
                     projected ? weights[i + 4] : Tensor()});
  }
  const LstmResult result =
      lstm(x, cells, {initial_h, initial_c, sequence_length, bidirectional, time_major, dropout});
  return {result.outputs, result.h, result.c};
}

const Exports kExports{
    {"lstm", &lstm_of_lists,
     "x, weights, projected=False, initial_h=None, initial_c=None, sequence_length=None, "
     "bidirectional=False, time_major=False, dropout=0.0",
     kInternal, "The outputs, final h and final c of the recurrence behind nn.LSTM."},
};

}  // namespace

LstmResult lstm(const Tensor& x, const std::vector<LstmWeights>& cells,
                const LstmOptions& options) {
  const int64_t directions = options.bidirectional ? 2 : 1;
  const int64_t cell_count = std::ssize(cells);
  check(x.ndim() == 3, "lstm", "the input must have 3 axes, got shape {}", x.shape());
  check_type(is_floating(x.dtype()), "lstm", "the input must be floating, got {}", x.dtype());
  check(cell_count > 0 && cell_count % directions == 0, "lstm",
        "each layer needs {} cells, but there are {}", directions, cell_count);
  check(options.dropout >= 0 && options.dropout <= 1, "lstm", "dropout must be in [0, 1], got {}",
        options.dropout);
  const Shape& recurrent = cells[0].weight_hh.shape();
  check(recurrent.size() == 2 && recurrent[0] > 0 && recurrent[0] % kGates == 0, "lstm",
        "weight_hh must be [4 * hidden, output], got {}", recurrent);

  Tensor sequence = options.time_major ? x : swapaxes(x, 0, 1);
  const Sizes sizes{sequence.shape(0), sequence.shape(1), recurrent[0] / kGates, recurrent[1]};
  auto h =
      initial_states("initial_h", options.initial_h, {cell_count, sizes.batch, sizes.output}, x);
  auto c =
      initial_states("initial_c", options.initial_c, {cell_count, sizes.batch, sizes.hidden}, x);
  const Tensor active = active_steps(options.sequence_length, sizes);
  // Padding may hold anything, and a NaN there would reach the gradients of the weights.
  if (active.defined()) sequence = where(active, sequence, 0);

  for (int64_t first = 0; first < cell_count; first += directions) {
    if (first > 0 && options.dropout > 0) sequence = dropout(sequence, options.dropout);
    std::vector<Tensor> outputs;
    for (int64_t i = first; i < first + directions; ++i) {
      check_cell(cells[i], sizes, sequence);
      State state{h[i], c[i]};
      outputs.push_back(scan(cells[i], sequence, active, /*reverse=*/i != first, state));
      h[i] = state.h;
      c[i] = state.c;
    }
    sequence = directions == 1 ? outputs[0] : concat(outputs, 2);
  }
  return {options.time_major ? sequence : swapaxes(sequence, 0, 1), stack(h), stack(c)};
}

}  // namespace oarlock
