// Softmax, its logarithm, and cross-entropy.
#include "backends/portable/lines.h"
#include "op/attrs/normalization.h"

namespace oarlock::portable {
namespace {

constexpr Source kSoftmax{"softmax", R"(
ON_LINES;
SOFTMAX_OF(x_t, x(at));
const x_t share = (x_t)(1 / powers), shift = (x_t)log(powers);
EACH set_y(at, logarithm ? x(at) - top - shift : exp(x(at) - top) * share);
)",
                          kLineHelpers};

constexpr Source kSoftmaxGrad{"softmax_grad", R"(
ON_LINES;
double sum = 0;
EACH sum += logarithm ? g(at) : y(at) * g(at);
TOTAL(sum);
const y_t total = (y_t)sum;
EACH set_dx(at, logarithm ? g(at) - exp(y(at)) * total : y(at) * (g(at) - total));
)",
                              kLineHelpers};

constexpr Source kCrossEntropy{"cross_entropy", R"(
ON_LINES;
SOFTMAX_OF(x_t, x(at));
if (is_live && lane == 0) {
  const I64 label = labels(line);
  const bool is_class = label >= 0 && label < size;
  if (!is_class && label != ignored) BAD_LABEL(label, size, ignored);
  set_loss(line, is_class && label != ignored ? top - x(start + label * pitch) + (x_t)log(powers) : 0);
}
)",
                               kLineHelpers};

constexpr Source kCrossEntropyGrad{"cross_entropy_grad", R"(
ON_LINES;
SOFTMAX_OF(x_t, x(at));
if (is_live) {
  const I64 label = labels(line);
  const x_t own = g(line), share = own / (x_t)powers;
  EACH set_dx(at, label == ignored ? 0 : exp(x(at) - top) * share - (k == label ? own : 0));
}
)",
                                   kLineHelpers};

constexpr Source kCheckedLabels{"checked_labels", R"(
const I64 label = labels(i);
const bool is_class = label >= 0 && label < classes;
if (!is_class && label != ignored) REPORT(label, classes, ignored);
set_y(i, is_class && label != ignored ? label : 0);
)"};

Lines lines_of(const OpCall& call) { return {call.in(0).shape(), call.attrs[0]}; }

template <int kLogarithm>
void softmax_kernel(const OpCall& call) {
  Launch launch(call.place, kSoftmax);
  lines_of(call).run(
      launch.tensor("x", call.in(0)).tensor("y", call.out()).constant("logarithm", kLogarithm));
}

template <int kLogarithm>
void softmax_grad_kernel(const OpCall& call) {
  Launch launch(call.place, kSoftmaxGrad);
  launch.tensor("y", call.in(0)).tensor("g", call.in(1)).tensor("dx", call.out());
  lines_of(call).run(launch.constant("logarithm", kLogarithm));
}

Launch entropy_launch(const OpCall& call, const Source& source) {
  Launch launch(call.place, source);
  launch.tensor("x", call.in(0)).tensor("labels", call.in(1));
  launch.integer("ignored", call.attrs.as<CrossEntropyAttrs>().ignore_index);
  return launch;
}

void cross_entropy_kernel(const OpCall& call) {
  lines_of(call).run(
      entropy_launch(call, kCrossEntropy).tensor("loss", call.out()).may_raise("cross_entropy"));
}

void cross_entropy_grad_kernel(const OpCall& call) {
  lines_of(call).run(
      entropy_launch(call, kCrossEntropyGrad).tensor("g", call.in(2)).tensor("dx", call.out()));
}

template <bool kIsForEntropy>
void checked_labels_kernel(const OpCall& call) {
  Launch(call.place, kCheckedLabels)
      .tensor("labels", call.in(0))
      .tensor("y", call.out())
      .integer("classes", call.attrs[0])
      .integer("ignored", call.attrs[1])
      .text("REPORT", kIsForEntropy ? "BAD_LABEL" : "BAD_CLASS")
      .may_raise(kIsForEntropy ? "cross_entropy" : "nll_loss")
      .for_each(call.out().numel());
}

const RegisterPortable kKernels{
    {"softmax", kAnyFloats, softmax_kernel<0>},
    {"log_softmax", kAnyFloats, softmax_kernel<1>},
    {"softmax_grad", kAnyFloats, softmax_grad_kernel<0>},
    {"log_softmax_grad", kAnyFloats, softmax_grad_kernel<1>},
    {"cross_entropy", kAnyFloats, cross_entropy_kernel},
    {"cross_entropy_grad", kAnyFloats, cross_entropy_grad_kernel},
    {"checked_labels", dtypes(kInt64), checked_labels_kernel<true>},
    {"checked_classes", dtypes(kInt64), checked_labels_kernel<false>},
};

}  // namespace
}  // namespace oarlock::portable
