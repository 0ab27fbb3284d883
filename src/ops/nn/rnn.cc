// Recurrent layers, composed of other ops, which gives them gradients of any order.
#include "oarlock/ops/rnn.h"
#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/creation/patterns.h"
#include "oarlock/ops/dropout.h"
#include "oarlock/ops/elementwise/activation.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/linalg.h"
#include "oarlock/ops/shape/slicing.h"
#include "oarlock/ops/shape/transpose.h"
#include "ops/autocast/one_op.h"
#include "ops/common.h"
#include "ops/nn/lstm_gates.h"

namespace oarlock {
namespace {

Shape leading_axes(const Tensor& x) {
  Shape leading;
  for (int64_t axis = 0; axis + 1 < x.ndim(); ++axis) leading.push_back(x.shape(axis));
  return leading;
}

// The kind and sizes that all cells of a call share.
class Recurrence {
 public:
  Recurrence(RnnKind kind, const Tensor& x, const Tensor& weight_hh) : kind_(kind), x_(x) {
    check_type(is_floating(x.dtype()), op(), "the input must be floating, got {}", x.dtype());
    check(weight_hh.defined(), op(), "a cell lacks a weight");
    const Shape& shape = weight_hh.shape();
    check(shape.size() == 2 && shape[0] > 0 && shape[0] % gates() == 0, op(),
          "weight_hh must be [{} * hidden, output], got {}", gates(), shape);
    hidden_ = shape[0] / gates();
    output_ = shape[1];
  }

  static const char* op_of(RnnKind kind) {
    return kind == RnnKind::kLstm ? "lstm" : kind == RnnKind::kGru ? "gru" : "simple_rnn";
  }
  const char* op() const { return op_of(kind_); }
  bool is_lstm() const { return kind_ == RnnKind::kLstm; }

  void check_cell(const RnnWeights& cell, int64_t features) const {
    const int64_t rows = gates() * hidden_;
    check(cell.weight_ih.defined() && cell.weight_hh.defined(), op(), "a cell lacks a weight");
    check(is_lstm() || !cell.weight_ho.defined(), op(), "only an LSTM has a projection");
    check(cell.weight_ho.defined() || output_ == hidden_, op(),
          "without a projection, weight_hh must have shape {}, got {}", Shape{rows, hidden_},
          cell.weight_hh.shape());
    check(cell.weight_ih.ndim() != 2 || cell.weight_ih.shape(1) == features, op(),
          "the input has {} features, but weight_ih has shape {}", features,
          cell.weight_ih.shape());
    check_operand("weight_ih", cell.weight_ih, {rows, features});
    check_operand("weight_hh", cell.weight_hh, {rows, output_});
    check_operand("bias_ih", cell.bias_ih, {rows});
    check_operand("bias_hh", cell.bias_hh, {rows});
    check_operand("weight_ho", cell.weight_ho, {hidden_, output_});
  }

  // The given state or zeros, with `leading` before the axis of features. A given state that
  // `broadcasts` may have other axes there.
  RnnState initial_state(const RnnState& given, const Shape& leading, bool broadcasts) const {
    const auto part = [&](const char* name, const Tensor& value, int64_t size) {
      Shape shape = broadcasts && value.defined() ? leading_axes(value) : leading;
      shape.push_back(size);
      check_operand(name, value, shape);
      return value.defined() ? value : zeros(shape, x_.dtype()).to(x_.place());
    };
    check(is_lstm() || !given.c.defined(), op(), "only an LSTM has a state c");
    return {part("initial_h", given.h, output_),
            is_lstm() ? part("initial_c", given.c, hidden_) : Tensor()};
  }

  // The input's share of the gates. It does not recur, so it is one product for all steps.
  Tensor project(const RnnWeights& cell, const Tensor& x) const {
    Tensor bias = cell.bias_ih;
    // A GRU's reset gate scales bias_hh, so there it cannot be added ahead.
    if (kind_ != RnnKind::kGru && cell.bias_hh.defined()) {
      bias = bias.defined() ? bias + cell.bias_hh : cell.bias_hh;
    }
    return linear(x, cell.weight_ih.transpose({1, 0}), bias);
  }

  RnnState step(const RnnWeights& cell, const Tensor& projected, const RnnState& state) const {
    if (kind_ == RnnKind::kGru) return {gru_step(cell, projected, state.h)};
    const Tensor recurrent = matmul(state.h, cell.weight_hh, false, true);
    if (kind_ == RnnKind::kTanh) return {tanh(projected + recurrent)};
    if (kind_ == RnnKind::kRelu) return {relu(projected + recurrent)};
    RnnState next = lstm_gates(projected, recurrent, state.c);
    if (cell.weight_ho.defined()) next.h = matmul(next.h, cell.weight_ho);
    return next;
  }

  // Runs one cell over time-major `x`, advancing `state`. Returns [steps, batch, output].
  Tensor scan(const RnnWeights& cell, const Tensor& x, const Tensor& active, bool reverse,
              RnnState& state) const {
    const int64_t steps = x.shape(0);
    if (steps == 0) return state.h.unsqueeze(0)[Slice(0, 0)].clone();
    const auto projected = unbind(project(cell, x));
    std::vector<Tensor> outputs(steps);
    for (int64_t done = 0; done < steps; ++done) {
      const int64_t t = reverse ? steps - 1 - done : done;
      const RnnState next = step(cell, projected[t], state);
      if (active.defined()) {
        const Tensor advance = active[t];
        state.h = where(advance, next.h, state.h);
        if (is_lstm()) state.c = where(advance, next.c, state.c);
      } else {
        state = next;
      }
      outputs[t] = next.h;
    }
    return active.defined() ? where(active, stack(outputs), 0) : stack(outputs);
  }

 private:
  int64_t gates() const { return is_lstm() ? 4 : kind_ == RnnKind::kGru ? 3 : 1; }

  // An absent operand passes.
  void check_operand(const char* name, const Tensor& operand, const Shape& shape) const {
    if (!operand.defined()) return;
    check(operand.shape() == shape, op(), "{} must have shape {}, got {}", name, shape,
          operand.shape());
    check_type(operand.dtype() == x_.dtype(), op(), "the input is {}, but {} is {}", x_.dtype(),
               name, operand.dtype());
  }

  Tensor gru_step(const RnnWeights& cell, const Tensor& projected, const Tensor& h) const {
    Tensor recurrent = matmul(h, cell.weight_hh, false, true);
    if (cell.bias_hh.defined()) recurrent = recurrent + cell.bias_hh;
    const auto of_x = split(projected, gates(), -1);
    const auto of_h = split(recurrent, gates(), -1);
    const Tensor candidate = tanh(of_x[2] + sigmoid(of_x[0] + of_h[0]) * of_h[2]);
    return (h - candidate) * sigmoid(of_x[1] + of_h[1]) + candidate;
  }

  RnnKind kind_;
  Tensor x_;
  int64_t hidden_;
  int64_t output_;
};

// [steps, batch, 1]: whether each step is inside its sequence. Undefined if all are.
Tensor active_steps(const char* op, const Tensor& lengths, int64_t steps, int64_t batch) {
  if (!lengths.defined()) return {};
  check_type(is_integer(lengths.dtype()), op, "sequence_length must hold integers, got {}",
             lengths.dtype());
  check(lengths.ndim() > 0 && lengths.shape(0) == batch && lengths.numel() == batch, op,
        "sequence_length must have shape {} or {}, got {}", Shape{batch}, Shape{batch, 1},
        lengths.shape());
  for (const int64_t length : lengths.to_vector<int64_t>()) {
    check(length >= 0 && length <= steps, op,
          "sequence_length holds {}, but the input has {} steps", length, steps);
  }
  const Tensor step = arange(steps).to(lengths.place());
  return (step.unsqueeze(1) < reshape_exactly(lengths.astype(kInt64), {batch})).unsqueeze(2);
}

// Under autocast a recurrence is one op, so that its state keeps one dtype.
const OpDef kRnn = composite("rnn");

// Bindings name the kind, pass each cell's tensors in a row, and take the result as a list.

RnnKind kind_named(std::string_view name) {
  if (name == "lstm") return RnnKind::kLstm;
  if (name == "gru") return RnnKind::kGru;
  if (name == "relu") return RnnKind::kRelu;
  check(name == "tanh", "rnn", "kind is 'tanh', 'relu', 'gru' or 'lstm', got '{}'", name);
  return RnnKind::kTanh;
}

std::vector<RnnWeights> cells_of(RnnKind kind, const std::vector<Tensor>& weights, bool projected) {
  const size_t per_cell = projected ? 5 : 4;
  check(weights.size() % per_cell == 0, Recurrence::op_of(kind),
        "each cell has {} tensors, but there are {}", per_cell, weights.size());
  std::vector<RnnWeights> cells;
  for (size_t i = 0; i < weights.size(); i += per_cell) {
    cells.push_back({weights[i], weights[i + 1], weights[i + 2], weights[i + 3],
                     projected ? weights[i + 4] : Tensor()});
  }
  return cells;
}

std::vector<Tensor> lstm_of_lists(const Tensor& x, const std::vector<Tensor>& weights,
                                  bool projected, const Tensor& initial_h, const Tensor& initial_c,
                                  const Tensor& sequence_length, bool bidirectional,
                                  bool time_major, double dropout) {
  const RnnResult result =
      lstm(x, cells_of(RnnKind::kLstm, weights, projected),
           {initial_h, initial_c, sequence_length, bidirectional, time_major, dropout});
  return {result.outputs, result.h, result.c};
}

std::vector<Tensor> rnn_of_lists(const Tensor& x, const std::vector<Tensor>& weights,
                                 std::string_view kind_name, const Tensor& initial_h,
                                 const Tensor& sequence_length, bool bidirectional, bool time_major,
                                 double dropout) {
  const RnnKind kind = kind_named(kind_name);
  const RnnResult result =
      rnn(kind, x, cells_of(kind, weights, false),
          {initial_h, {}, sequence_length, bidirectional, time_major, dropout});
  return {result.outputs, result.h};
}

std::vector<Tensor> rnn_cell_of_lists(const Tensor& x, const std::vector<Tensor>& weights,
                                      std::string_view kind_name, const Tensor& h,
                                      const Tensor& c) {
  const RnnKind kind = kind_named(kind_name);
  check(weights.size() == 4 || weights.size() == 5, Recurrence::op_of(kind),
        "a cell has 4 or 5 tensors, but there are {}", weights.size());
  const RnnState next = rnn_cell(kind, x, cells_of(kind, weights, weights.size() == 5)[0], {h, c});
  if (next.c.defined()) return {next.h, next.c};
  return {next.h};
}

const Exports kExports{
    {"lstm", &lstm_of_lists,
     "x, weights, projected=False, initial_h=None, initial_c=None, sequence_length=None, "
     "bidirectional=False, time_major=False, dropout=0.0",
     kInternal, "The outputs, final h and final c of the recurrence behind nn.LSTM."},
    {"rnn", &rnn_of_lists,
     "x, weights, kind, initial_h=None, sequence_length=None, bidirectional=False, "
     "time_major=False, dropout=0.0",
     kInternal, "The outputs and final h of the recurrence behind nn.SimpleRNN and nn.GRU."},
    {"rnn_cell", &rnn_cell_of_lists, "x, weights, kind, h=None, c=None", kInternal,
     "The next h of a recurrent cell, and an LSTM's next c."},
};

}  // namespace

template <>
struct OperandTraits<RnnWeights> {
  static void list(const RnnWeights& cell, TensorRefs& deciding) {
    deciding.push_back(cell.weight_ih);
  }
  static RnnWeights cast(const RnnWeights& cell, const OperandCasts& casts) {
    return {casts(cell.weight_ih), casts(cell.weight_hh), casts(cell.bias_ih), casts(cell.bias_hh),
            casts(cell.weight_ho)};
  }
};

RnnResult rnn(RnnKind kind, const Tensor& x, const std::vector<RnnWeights>& cells,
              const RnnOptions& options) {
  const auto body = [&](const Tensor& x, const Tensor& initial_h, const Tensor& initial_c,
                        const std::vector<RnnWeights>& cells) -> RnnResult {
    const char* op = Recurrence::op_of(kind);
    const int64_t directions = options.bidirectional ? 2 : 1;
    const int64_t cell_count = std::ssize(cells);
    check(x.ndim() == 3, op, "the input must have 3 axes, got shape {}", x.shape());
    check(cell_count > 0 && cell_count % directions == 0, op,
          "each layer needs {} cells, but there are {}", directions, cell_count);
    check(options.dropout >= 0 && options.dropout <= 1, op, "dropout must be in [0, 1], got {}",
          options.dropout);
    const Recurrence recurrence(kind, x, cells[0].weight_hh);

    Tensor sequence = options.time_major ? x : swapaxes(x, 0, 1);
    const int64_t batch = sequence.shape(1);
    const RnnState initial =
        recurrence.initial_state({initial_h, initial_c}, {cell_count, batch}, /*broadcasts=*/false);
    auto h = unbind(initial.h);
    auto c = recurrence.is_lstm() ? unbind(initial.c) : std::vector<Tensor>(cell_count);
    const Tensor active = active_steps(op, options.sequence_length, sequence.shape(0), batch);
    // Padding may hold anything, and a NaN there would reach the gradients of the weights.
    if (active.defined()) sequence = where(active, sequence, 0);

    for (int64_t first = 0; first < cell_count; first += directions) {
      if (first > 0 && options.dropout > 0) sequence = dropout(sequence, options.dropout);
      std::vector<Tensor> outputs;
      for (int64_t i = first; i < first + directions; ++i) {
        recurrence.check_cell(cells[i], sequence.shape(2));
        RnnState state{h[i], c[i]};
        outputs.push_back(
            recurrence.scan(cells[i], sequence, active, /*reverse=*/i != first, state));
        h[i] = state.h;
        c[i] = state.c;
      }
      sequence = directions == 1 ? outputs[0] : concat(outputs, 2);
    }
    return {options.time_major ? sequence : swapaxes(sequence, 0, 1), stack(h),
            recurrence.is_lstm() ? stack(c) : Tensor()};
  };
  return as_one_op(kRnn, x, options.initial_h, options.initial_c, cells, body);
}

RnnState rnn_cell(RnnKind kind, const Tensor& x, const RnnWeights& cell, const RnnState& state) {
  const auto body = [&](const Tensor& x, const Tensor& h, const Tensor& c, const RnnWeights& cell) {
    check(x.ndim() > 0, Recurrence::op_of(kind), "a cell's input must have an axis of features");
    const Recurrence recurrence(kind, x, cell.weight_hh);
    recurrence.check_cell(cell, x.shape().back());
    const RnnState initial = recurrence.initial_state({h, c}, leading_axes(x), /*broadcasts=*/true);
    return recurrence.step(cell, recurrence.project(cell, x), initial);
  };
  return as_one_op(kRnn, x, state.h, state.c, cell, body);
}

LstmResult lstm(const Tensor& x, const std::vector<LstmWeights>& cells,
                const LstmOptions& options) {
  return rnn(RnnKind::kLstm, x, cells, options);
}

}  // namespace oarlock
