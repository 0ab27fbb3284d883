// The attributes of checked_range, which passes on an operand if its values are in range.
#pragma once

#include <cstdint>

namespace oarlock {

// Whose operand it is, for the message.
enum class CheckedOperand : int64_t {
  kCtcLabels,
  kCtcInputLengths,
  kCtcLabelLengths,
  kRnntLabels,
  kRnntInputLengths,
  kRnntLabelLengths,
  kGaussianVariance,
  kDiceLabels,
  kMultiMarginLabels,
  kMultiLabelMarginLabels,
  kMarginCrossEntropyLabels,
  kHsigmoidLabels,
  kHsigmoidPaths,
  kCooIndices,
  kCsrOffsets,
  kCsrStart,
  kCsrLengths,
  kCsrTotal,
  kCsrColumns,
  kNarrowIndices,
};

struct OperandName {
  const char* function;
  const char* parameter;
};

// In the order of CheckedOperand.
inline constexpr OperandName kCheckedOperandNames[] = {
    {"ctc_loss", "labels"},
    {"ctc_loss", "input_lengths"},
    {"ctc_loss", "label_lengths"},
    {"rnnt_loss", "label"},
    {"rnnt_loss", "input_lengths"},
    {"rnnt_loss", "label_lengths"},
    {"gaussian_nll_loss", "variance"},
    {"dice_loss", "label"},
    {"multi_margin_loss", "label"},
    {"multi_label_margin_loss", "label"},
    {"margin_cross_entropy", "label"},
    {"hsigmoid_loss", "label"},
    {"hsigmoid_loss", "path_table"},
    {"sparse_coo_tensor", "indices"},
    {"sparse_csr_tensor", "crows"},
    {"sparse_csr_tensor", "the start of crows"},
    {"sparse_csr_tensor", "a step of crows"},
    {"sparse_csr_tensor", "the count of entries in crows"},
    {"sparse_csr_tensor", "cols"},
    {"sparse", "an index that outgrew its dtype"},
};

struct RangeCheckAttrs {
  CheckedOperand operand;
  double lowest;
  double highest;
};

}  // namespace oarlock
