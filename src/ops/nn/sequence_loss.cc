// CTC and the transducer are one sum over the paths through a lattice. Its even states stand for a
// blank and its odd states for the labels. A path starts in state 0, and at each step stays or
// moves on by one or two states, and gains the score of the state that it reaches.
#include "oarlock/ops/sequence_loss.h"

#include <cmath>

#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/creation/patterns.h"
#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/extrema.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/ops/reduce/statistics.h"
#include "oarlock/ops/shape/pad.h"
#include "oarlock/ops/shape/slicing.h"
#include "oarlock/ops/shape/transpose.h"
#include "oarlock/ops/softmax.h"
#include "ops/nn/loss_reduction.h"
#include "ops/nn/range_check.h"
#include "ops/nn/widened.h"

namespace oarlock {
namespace {

using enum CheckedOperand;

// Finite, so that the derivatives of sums over no path are too.
constexpr double kImpossible = -1e30;

Tensor count_beside(const Tensor& x, int64_t count) { return arange(count).to(x.place()); }

// The columns of a matrix, moved right by `distance`, or left if it is negative.
Tensor shifted(const Tensor& x, int64_t distance, const Scalar& filler) {
  const int64_t left = std::max<int64_t>(-distance, 0);
  return narrow(pad(x, {0, distance + left}, {0, left}, filler), 1, left, x.shape(1));
}

// The share of the paths that are in each state at each step, by the forward-backward recursion.
// The kernel gives it too, but this one can be differentiated. `is_live` marks the steps that
// count.
Tensor occupancy(const Tensor& scores, const Tensor& moves, const Tensor& finals,
                 const Tensor& steps, const Tensor& is_live) {
  if (scores.numel() == 0) return scores;
  const std::vector<Tensor> gains = unbind(where(is_live, clip(scores, kImpossible, {}), 0), 1);
  const std::vector<Tensor> is_allowed = unbind(moves, 2);
  const auto over_moves = [&](const auto& term) {
    return logsumexp(stack({term(0), term(1), term(2)}), {0});
  };
  const Tensor certain = zeros_like(gains[0]);

  std::vector<Tensor> paths;
  Tensor before = where(count_beside(scores, scores.shape(2)) == 0, certain, kImpossible);
  for (const Tensor& gain : gains) {
    before = gain + over_moves([&](int move) {
               return where(is_allowed[move], shifted(before, move, kImpossible), kImpossible);
             });
    paths.push_back(before);
  }
  const Tensor ending = where(finals, certain, kImpossible);
  Tensor after = ending;
  for (int64_t step = std::ssize(gains) - 1; step >= 0; --step) {
    after = where(steps.unsqueeze(1) == step + 1, ending, after);
    paths[step] = paths[step] + after;
    const Tensor onward = after + gains[step];
    after = over_moves([&](int move) {
      return shifted(where(is_allowed[move], onward, kImpossible), -move, kImpossible);
    });
  }
  return where(is_live, softmax(stack(paths, 1)), 0);
}

void lattice_rule(Vjp& c) {
  Tensor shares = c.out(1);
  if (!c.may_fuse()) {
    shares = occupancy(c.in(0), c.in(1), c.in(2), c.in(3), shares.sum({2}, true) != 0);
  }
  const Tensor g = reshape_exactly(-c.g(), {c.shape(0)[0], 1, 1});
  c.set(0, shares * (c.in(4).defined() ? g * c.in(4) : g));
}

// Minus the logarithm of the sum of exp(score) over all paths, and their occupancy. The operands:
//   scores    [batch, steps, states]
//   moves     [batch, states, 3], bool: whether a state may be reached from 0, 1 or 2 states back
//   finals    [batch, states], bool: where a path may end
//   steps     [batch]
//   emphasis  An optional factor of the gradient, which broadcasts to the scores.
const OpDef kLatticeLoss{
    .name = "lattice_loss",
    .infer =
        [](OpCall& call) {
          const Tensor& scores = call.in(0);
          call.add_output({scores.shape(0)}, scores.dtype());
          call.add_output(call.attrs[0] != 0 ? make_meta(scores.shape(), scores.dtype())
                                             : Tensor());
        },
    .amp = {AmpClass::kNever},
    .first_auxiliary_output = 1,
    .saves = {kAllInputs | output(1)},
    .vjp = lattice_rule,
};

Tensor lattice_loss(const Tensor& scores, const Tensor& may_stay, const Tensor& may_skip,
                    const Tensor& finals, const Tensor& steps, const Tensor& emphasis) {
  const Shape& shape = finals.shape();
  const Tensor moves =
      stack({may_stay.expand(shape), ones_like(finals), may_skip.expand(shape)}, 2);
  return apply(kLatticeLoss, {scores, moves, finals, steps, emphasis},
               Dims{may_be_differentiated({scores}) ? 1 : 0});
}

// The class of each state, [batch, 2 * labels + 1]. Padding becomes blanks.
Tensor state_classes(const Tensor& labels, const Tensor& counts, int64_t blank, int64_t classes,
                     CheckedOperand role, std::string_view op) {
  check(blank >= 0 && blank < classes, op, "blank={} is not one of the {} classes", blank, classes);
  const Tensor is_label = count_beside(labels, labels.shape(1)) < counts.unsqueeze(1);
  const Tensor own =
      checked_integers(where(is_label, as_integers(labels, role), blank), role, 0, classes - 1);
  const Tensor pairs = stack({full_like(own, blank), own}, 2);
  return pad(reshape_exactly(pairs, {own.shape(0), 2 * own.shape(1)}), {0, 0}, {0, 1}, blank);
}

// The log-probabilities of `classes`, as [batch, time, states].
Tensor ctc_scores(const Tensor& logits, const Tensor& classes, const Tensor& steps) {
  // Padded frames may hold anything, and a softmax of -Inf would put NaN in their gradient.
  const Tensor is_frame = (count_beside(steps, logits.shape(0)) < steps.unsqueeze(1)).unsqueeze(2);
  // Models transpose batch-major logits for this loss, and those stay in that order.
  const Tensor by_sample = swapaxes(logits, 0, 1);
  if (by_sample.is_contiguous()) {
    return take_along_axis(log_softmax(where(is_frame, by_sample, 0)), classes.unsqueeze(1), 2);
  }
  const Tensor frames = where(swapaxes(is_frame, 0, 1), logits, 0);
  return swapaxes(take_along_axis(log_softmax(frames), classes.unsqueeze(0), 2), 0, 1);
}

const OpDef kCtcLoss = composite("ctc_loss", {AmpClass::kFloat32AtO1, "warpctc"});
const OpDef kRnntLoss = composite("rnnt_loss", {AmpClass::kFloat32AtO1, "warprnnt"});

const Exports kExports{
    "nn.functional.loss",
    {
        {"ctc_loss",
         +[](const Tensor& logits, const Tensor& labels, const Tensor& input_lengths,
             const Tensor& label_lengths, int64_t blank, std::string_view reduction,
             bool norm_by_times, bool zero_infinity) {
           return ctc_loss(
               logits, labels, input_lengths, label_lengths,
               {blank, parse_reduction(reduction, "ctc_loss"), norm_by_times, zero_infinity});
         },
         "log_probs, labels, input_lengths, label_lengths, blank=0, reduction='mean', "
         "norm_by_times=False, zero_infinity=False",
         kFunction,
         "The loss of connectionist temporal classification.\n\n"
         "`log_probs` is [time, batch, classes], and may hold logits, since a softmax comes first. "
         "`labels` is [batch, most labels], padded with anything. A mean first divides each loss "
         "by its number of labels, if it has any. `norm_by_times` divides a sample's gradient, but "
         "not its loss, by its length. As in Paddle, an input that is too short for its labels has "
         "no loss; `zero_infinity` drops the other infinite losses too."},
        {"rnnt_loss",
         +[](const Tensor& log_probs, const Tensor& labels, const Tensor& input_lengths,
             const Tensor& label_lengths, int64_t blank, double fastemit_lambda,
             std::string_view reduction) {
           return rnnt_loss(log_probs, labels, input_lengths, label_lengths,
                            {blank, fastemit_lambda, parse_reduction(reduction, "rnnt_loss")});
         },
         "input, label, input_lengths, label_lengths, blank=0, fastemit_lambda=0.001, "
         "reduction='mean', name=None",
         kFunction,
         "The loss of a transducer.\n\n"
         "`input` is [batch, time, most labels + 1, classes]. It holds log-probabilities, as for "
         "Paddle on a CPU: no softmax is applied. `fastemit_lambda` enlarges the gradient of the "
         "labels' log-probabilities by that share, and leaves the loss as it is."},
    },
};

}  // namespace

Tensor ctc_loss(const Tensor& logits, const Tensor& labels, const Tensor& input_lengths,
                const Tensor& label_lengths, const CtcOptions& options) {
  constexpr std::string_view kOp = "ctc_loss";
  check(logits.ndim() == 3 && labels.ndim() == 2 && labels.shape(0) == logits.shape(1), kOp,
        "needs logits [time, batch, classes] and labels [batch, most labels], got {} and {}",
        logits.shape(), labels.shape());
  const int64_t batch = labels.shape(0);
  const auto body = [&](const Tensor& logits) {
    const Tensor steps = checked_integers(one_for_each(input_lengths, batch, "input_lengths", kOp),
                                          kCtcInputLengths, 0, logits.shape(0));
    const Tensor counts = checked_integers(one_for_each(label_lengths, batch, "label_lengths", kOp),
                                           kCtcLabelLengths, 0, labels.shape(1));
    const Tensor classes =
        state_classes(labels, counts, options.blank, logits.shape(2), kCtcLabels, kOp);
    const Tensor state = count_beside(classes, classes.shape(1));
    const Tensor is_label = (state % 2 == 1) & (state < counts.unsqueeze(1) * 2);
    // A repeated label needs a blank in between.
    const Tensor is_new = classes != shifted(classes, 2, -1);
    // A sample that is too short gets the empty path, which costs nothing.
    const Tensor fits = steps >= counts + (is_label & ~is_new).sum({1});
    const Tensor last = where(fits, counts * 2, 0).unsqueeze(1);
    const Tensor emphasis =
        options.norm_by_times
            ? 1 / cast(reshape_exactly(maximum(steps, 1), {batch, 1, 1}), logits.dtype())
            : Tensor();
    Tensor losses =
        lattice_loss(ctc_scores(logits, classes, steps), state >= 0, is_label & is_new,
                     (state == last) | (state == last - 1), where(fits, steps, 0), emphasis);
    if (options.zero_infinity) losses = where(isinf(losses), 0, losses);
    if (options.reduction == LossReduction::kMean) {
      losses = losses / cast(maximum(counts, 1), losses.dtype());
    }
    return reduce(losses, options.reduction);
  };
  return computed_wide(kCtcLoss, body, logits);
}

Tensor rnnt_loss(const Tensor& log_probs, const Tensor& labels, const Tensor& input_lengths,
                 const Tensor& label_lengths, const RnntOptions& options) {
  constexpr std::string_view kOp = "rnnt_loss";
  check(log_probs.ndim() == 4 && log_probs.shape(1) > 0 &&
            labels.shape() == Shape{log_probs.shape(0), log_probs.shape(2) - 1},
        kOp,
        "needs an input [batch, time, most labels + 1, classes] and labels [batch, most labels], "
        "got {} and {}",
        log_probs.shape(), labels.shape());
  const int64_t batch = labels.shape(0);
  const int64_t most = labels.shape(1);
  const int64_t time = log_probs.shape(1);
  const auto body = [&](const Tensor& log_probs) {
    const Tensor frames = checked_integers(one_for_each(input_lengths, batch, "input_lengths", kOp),
                                           kRnntInputLengths, 1, time);
    const Tensor counts = checked_integers(one_for_each(label_lengths, batch, "label_lengths", kOp),
                                           kRnntLabelLengths, 0, most);
    const Tensor classes =
        state_classes(labels, counts, options.blank, log_probs.shape(3), kRnntLabels, kOp);
    // After u labels, a blank leads to state 2u and the next label to state 2u + 1.
    const int64_t states = 2 * (most + 1);
    const Tensor choices =
        reshape_exactly(pad(classes, {0, 0}, {0, 1}, options.blank), {batch, 1, most + 1, 2});
    const Tensor by_frame =
        reshape_exactly(take_along_axis(log_probs, choices, 3), {batch, time, states});
    // Each step uses up a frame or a label.
    const Tensor state = count_beside(classes, states);
    const Tensor frame =
        (count_beside(classes, time + most).unsqueeze(1) - floor_divide(state, 2)).unsqueeze(0);
    const Tensor scores = where((frame >= 0) & (frame < reshape_exactly(frames, {batch, 1, 1})),
                                take_along_axis(by_frame, clip(frame, 0, time - 1), 1), -HUGE_VAL);
    const Tensor is_label = state % 2 == 1;
    const Tensor emphasis = cast(is_label, scores.dtype()) * options.fastemit_lambda + 1;
    return reduce(lattice_loss(scores, ~is_label, is_label, state == counts.unsqueeze(1) * 2,
                               frames + counts, emphasis),
                  options.reduction);
  };
  return computed_wide(kRnntLoss, body, log_probs);
}

}  // namespace oarlock
