// Kernels that pass on the operands of a loss, and refuse values outside its domain.
#include <algorithm>

#include "core/check.h"
#include "op/attrs/range_check.h"
#include "op/kernel.h"

namespace oarlock::cpu {
namespace {

void check_probabilities(const OpCall& call) {
  visit_float(call.in(0).dtype(), [&]<class T>(T) {
    const T* values = call.input<T>(0);
    for (int64_t i = 0, count = call.in(0).numel(); i < count; ++i) {
      check(values[i] >= 0 && values[i] <= 1, "binary_cross_entropy",
            "the input must hold probabilities in [0, 1], but has {}", values[i]);
    }
  });
}

void copy_probabilities(const OpCall& call) {
  check_probabilities(call);
  visit_float(call.dtype, [&]<class T>(T) {
    std::copy_n(call.input<T>(0), call.out().numel(), call.output<T>());
  });
}

// The attributes are the number of classes and the ignored label.
void check_classes(const OpCall& call) {
  const auto* labels = call.input<int64_t>(0);
  for (int64_t i = 0, count = call.in(0).numel(); i < count; ++i) {
    check(labels[i] == call.attrs[1] || (labels[i] >= 0 && labels[i] < call.attrs[0]), "nll_loss",
          "label {} is outside [0, {}), and is not the ignore_index {}", labels[i], call.attrs[0],
          call.attrs[1]);
  }
}

void copy_classes(const OpCall& call) {
  check_classes(call);
  const auto* labels = call.input<int64_t>(0);
  std::replace_copy(labels, labels + call.out().numel(), call.output<int64_t>(), call.attrs[1],
                    int64_t{0});
}

template <class T>
void check_range(const OpCall& call) {
  const auto& [operand, lowest, highest] = call.attrs.as<RangeCheckAttrs>();
  const auto& [function, parameter] = kCheckedOperandNames[static_cast<int64_t>(operand)];
  const T* values = call.input<T>(0);
  for (int64_t i = 0, count = call.in(0).numel(); i < count; ++i) {
    const auto value = static_cast<double>(values[i]);
    if (value < lowest || value > highest) {
      fail(ErrorKind::kInvalidArgument, function, "{} holds {}, which is outside [{}, {}]",
           parameter, values[i], lowest, highest);
    }
  }
}

template <class T>
Kernel range_kernel() {
  return {.op = "checked_range",
          .dtypes = dtypes(dtype_of<T>()),
          .run =
              [](const OpCall& call) {
                check_range<T>(call);
                std::copy_n(call.input<T>(0), call.out().numel(), call.output<T>());
              },
          .check_values = check_range<T>,
          .checked = input(0)};
}

const RegisterKernels kKernels{
    range_kernel<float>(),
    range_kernel<double>(),
    range_kernel<int64_t>(),
    {.op = "checked_probabilities",
     .dtypes = kFloats,
     .run = copy_probabilities,
     .check_values = check_probabilities,
     .checked = input(0)},
    {.op = "checked_classes",
     .dtypes = dtypes(kInt64),
     .run = copy_classes,
     .check_values = check_classes,
     .checked = input(0)},
};

}  // namespace
}  // namespace oarlock::cpu
