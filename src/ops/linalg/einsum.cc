// Einstein summation, composed of views, sums and matrix products.
#include <algorithm>
#include <array>
#include <bit>
#include <string>

#include "dispatch/logical_layout.h"
#include "oarlock/ops/creation/patterns.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/linalg.h"
#include "oarlock/ops/reduce/sum.h"
#include "oarlock/ops/shape/reshape.h"
#include "oarlock/ops/shape/squeeze.h"
#include "oarlock/ops/shape/transpose.h"
#include "ops/autocast/one_op.h"
#include "ops/common.h"

namespace oarlock {
namespace {

constexpr std::string_view kOp = "einsum";

// One character per axis: its letter, or for the axes under "...", their distance from its end.
using Labels = std::string;
constexpr auto kAbsent = Labels::npos;
constexpr char kEllipsisMark = '.';

bool has(const Labels& labels, char label) { return labels.find(label) != kAbsent; }
bool is_letter(char label) { return label >= 'a' && label <= 'z'; }

// The labels that satisfy a condition, each once.
template <class Condition>
Labels those_of(const Labels& labels, const Condition& condition) {
  Labels kept;
  for (const char label : labels) {
    if (condition(label) && !has(kept, label)) kept += label;
  }
  return kept;
}

// Lower-case letters, and one mark for an ellipsis.
Labels parse_subscript(std::string_view text, std::string_view equation) {
  Labels labels;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text.substr(i, 3) == "...") {
      check(!has(labels, kEllipsisMark), kOp, "'{}' has two ellipses in '{}'", equation, text);
      labels += kEllipsisMark;
      i += 2;
    } else {
      const bool is_upper = text[i] >= 'A' && text[i] <= 'Z';
      check(is_upper || is_letter(text[i]), kOp,
            "'{}' has the subscript '{}', but only letters and one '...' are allowed there",
            equation, text);
      labels += is_upper ? static_cast<char>(text[i] - 'A' + 'a') : text[i];
    }
  }
  return labels;
}

Labels with_ellipsis_of(int axes, Labels labels) {
  Labels under;
  for (int back = axes; back > 0; --back) under += static_cast<char>(back);
  const size_t mark = labels.find(kEllipsisMark);
  return mark == kAbsent ? labels : labels.replace(mark, 1, under);
}

// A tensor whose axes have labels.
struct Term {
  Tensor value;
  Labels labels;

  int64_t axis_of(char label) const { return static_cast<int64_t>(labels.find(label)); }
  int64_t size_of(char label) const { return has(labels, label) ? value.shape(axis_of(label)) : 1; }

  // The axes in this order. Labels that the term lacks become axes of length 1.
  Tensor arranged(const Labels& order) const {
    Dims permutation;
    Dims missing;
    for (const char label : order) {
      if (has(labels, label)) {
        permutation.push_back(axis_of(label));
      } else {
        missing.push_back(permutation.size() + missing.size());
      }
    }
    const bool in_order = std::is_sorted(permutation.begin(), permutation.end());
    const Tensor permuted = in_order ? value : transpose(value, permutation);
    return missing.empty() ? permuted : unsqueeze(permuted, missing);
  }
};

class Equation {
 public:
  Equation(std::string_view equation, const std::vector<Tensor>& operands) : equation_(equation) {
    std::string text(equation);
    std::erase(text, ' ');
    const size_t arrow = text.find("->");
    const std::string inputs = text.substr(0, arrow);
    const size_t subscripts = std::count(inputs.begin(), inputs.end(), ',') + 1;
    check(subscripts == operands.size(), kOp, "'{}' names {} operands, but {} were given", equation,
          subscripts, operands.size());
    sizes.fill(1);
    size_t start = 0;
    for (const Tensor& operand : operands) {
      const size_t end = std::min(inputs.find(',', start), inputs.size());
      add_term(operand, inputs.substr(start, end - start));
      start = end + 1;
    }
    set_output(arrow == kAbsent ? implicit_output()
                                : parse_subscript(text.substr(arrow + 2), equation));
  }

  std::vector<Term> terms;
  Labels output;
  std::array<int64_t, 128> sizes{};  // By label, after broadcasting.

 private:
  void add_term(const Tensor& operand, const std::string& subscript) {
    const Labels parsed = parse_subscript(subscript, equation_);
    const bool has_ellipsis = has(parsed, kEllipsisMark);
    const int64_t unnamed = operand.ndim() - std::ssize(parsed) + has_ellipsis;
    check(has_ellipsis ? unnamed >= 0 : unnamed == 0, kOp,
          "the subscript '{}' of '{}' does not fit an operand of shape {}", subscript, equation_,
          operand.shape());
    ellipsis_axes_ = std::max(ellipsis_axes_, static_cast<int>(unnamed));
    const Term term{operand, with_ellipsis_of(static_cast<int>(unnamed), parsed)};
    for (int axis = 0; axis < operand.ndim(); ++axis) {
      const char label = term.labels[axis];
      const int64_t size = operand.shape(axis);
      int64_t& known = sizes[static_cast<uint8_t>(label)];
      check(size == term.size_of(label) && (size == known || size == 1 || known == 1), kOp,
            "in '{}', '{}' stands for axes of lengths {} and {}", equation_,
            is_letter(label) ? Labels{label} : "...", known, size);
      if (size != 1) known = size;
    }
    all_labels_ += term.labels;
    terms.push_back(term);
  }

  // The ellipsis, then the letters that occur once, alphabetically.
  Labels implicit_output() const {
    Labels labels{kEllipsisMark};
    for (char label = 'a'; label <= 'z'; ++label) {
      if (std::count(all_labels_.begin(), all_labels_.end(), label) == 1) labels += label;
    }
    return labels;
  }

  void set_output(const Labels& parsed) {
    check(ellipsis_axes_ == 0 || has(parsed, kEllipsisMark), kOp,
          "the output of '{}' needs a '...' for the operands' unnamed axes", equation_);
    output = with_ellipsis_of(ellipsis_axes_, parsed);
    check(output.size() <= kMaxRank, kOp, "the output of '{}' has more than {} axes", equation_,
          kMaxRank);
    for (const char label : output) {
      check(has(all_labels_, label), kOp,
            "the output of '{}' has the label '{}', which no operand has", equation_, label);
    }
  }

  std::string_view equation_;
  Labels all_labels_;
  int ellipsis_axes_ = 0;
};

// Keeps the elements where the axes that share a label agree.
Term take_diagonals(Term term) {
  for (size_t second = term.labels.size(); second-- > 0;) {
    const char label = term.labels[second];
    const int64_t first = term.axis_of(label);
    if (first == static_cast<int64_t>(second)) continue;
    const int64_t size = term.value.shape(first);
    const Tensor squares =
        moveaxis(moveaxis(term.value, static_cast<int64_t>(second), -1), first, -2);
    term.value = moveaxis(flatten(squares, -2)[{kEllipsis, Slice({}, {}, size + 1)}], -1, first);
    term.labels.erase(second, 1);
  }
  return term;
}

// Lays the term out along `labels`, with zeros where the axes that share a label disagree.
Tensor spread_diagonals(const Term& term, const Labels& labels) {
  Labels order = labels;
  for (size_t axis = 0; axis < order.size(); ++axis) {
    if (labels.find(labels[axis]) != axis) order[axis] = kEllipsisMark;
  }
  Tensor result = term.arranged(order);
  for (size_t axis = 0; axis < order.size(); ++axis) {
    if (order[axis] == labels[axis]) continue;
    const int64_t size = term.size_of(labels[axis]);
    Shape shape(labels.size(), 1);
    shape[static_cast<int64_t>(axis)] = size;
    shape[static_cast<int64_t>(labels.find(labels[axis]))] = size;
    result = where(reshape_exactly(cast(eye(size), kBool), shape), result, 0);
  }
  return result;
}

Term sum_all_but(const Term& term, const Labels& wanted) {
  Dims axes;
  for (const char label : term.labels) {
    if (!has(wanted, label)) axes.push_back(term.axis_of(label));
  }
  if (axes.empty()) return term;
  return {cast(sum(term.value, axes), term.value.dtype()),
          those_of(term.labels, [&](char label) { return has(wanted, label); })};
}

// Drops the axes that only broadcast, so that every label has one length.
Term drop_broadcast_axes(const Term& term, const Equation& equation) {
  return sum_all_but(term, those_of(term.labels, [&](char label) {
                       return term.size_of(label) == equation.sizes[static_cast<uint8_t>(label)];
                     }));
}

// The product of two terms, summed over the labels that are not `wanted`.
Term contract(Term x, Term y, const Labels& wanted) {
  x = sum_all_but(x, wanted + y.labels);
  y = sum_all_but(y, wanted + x.labels);
  const Labels summed = those_of(x.labels, [&](char label) { return !has(wanted, label); });
  const Labels rows = those_of(x.labels, [&](char label) { return !has(y.labels, label); });
  const Labels columns = those_of(y.labels, [&](char label) { return !has(x.labels, label); });
  const Labels batch = those_of(x.labels, [&](char label) { return !has(summed + rows, label); });
  const Labels labels = batch + rows + columns;
  if (summed.empty()) return {x.arranged(labels) * y.arranged(labels), labels};

  const auto as_matrices = [&](const Term& term, const Labels& down, const Labels& across) {
    const Tensor arranged = term.arranged(batch + down + across);
    const Shape& sizes = arranged.shape();
    const int64_t first = std::ssize(batch);
    Shape shape(sizes.begin(), sizes.begin() + first);
    shape.push_back(product(sizes, first, first + std::ssize(down)));
    shape.push_back(product(sizes, first + std::ssize(down), sizes.size()));
    return shape == sizes ? arranged : reshape_exactly(arranged, shape);
  };
  const Tensor result = matmul(as_matrices(x, rows, summed), as_matrices(y, summed, columns));
  Shape shape;
  for (const char label : labels) shape.push_back((has(x.labels, label) ? x : y).size_of(label));
  return {shape == result.shape() ? result : reshape_exactly(result, shape), labels};
}

// The label's bit in a set: letters take the upper half, and the axes under "..." the lower.
uint64_t bit_of(char label) { return uint64_t{1} << (is_letter(label) ? 32 + label - 'a' : label); }

// Contracts the terms pair by pair, greedily: next is the pair that shrinks the total size most,
// and pairs that share a label come first.
class Contraction {
 public:
  explicit Contraction(const Equation& equation) {
    count_uses(equation.output, 1);
    for (const Term& term : equation.terms) {
      count_uses(term.labels, 1);
      for (const char label : term.labels) {
        sizes_[std::countr_zero(bit_of(label))] = static_cast<double>(term.size_of(label));
      }
    }
    for (const Term& term : equation.terms) {
      if (candidates_.size() == kMostCandidates) contract_best_pair();
      candidates_.push_back({term, set_of(term.labels)});
    }
    while (candidates_.size() > 1) contract_best_pair();
  }

  const Term& result() const { return candidates_[0].term; }

 private:
  // Only a bounded number of terms are candidates at a time, so planning takes linear time.
  static constexpr size_t kMostCandidates = 64;

  struct Candidate {
    Term term;
    uint64_t labels;
  };

  static uint64_t set_of(const Labels& labels) {
    uint64_t set = 0;
    for (const char label : labels) set |= bit_of(label);
    return set;
  }

  void count_uses(const Labels& labels, int64_t change) {
    for (const char label : labels) uses_[std::countr_zero(bit_of(label))] += change;
  }

  // Whether the output or a third term has the label too.
  bool survives(int bit, const Candidate& x, const Candidate& y) const {
    return uses_[bit] > static_cast<int64_t>((x.labels >> bit & 1) + (y.labels >> bit & 1));
  }

  std::pair<bool, double> cost_of(const Candidate& x, const Candidate& y) const {
    double size = 1;
    for (uint64_t rest = x.labels | y.labels; rest != 0; rest &= rest - 1) {
      if (const int bit = std::countr_zero(rest); survives(bit, x, y)) size *= sizes_[bit];
    }
    return {(x.labels & y.labels) == 0, size - static_cast<double>(x.term.value.numel()) -
                                            static_cast<double>(y.term.value.numel())};
  }

  void contract_best_pair() {
    auto left = candidates_.begin();
    auto right = left + 1;
    std::pair least = cost_of(*left, *right);
    for (auto y = right + 1; y != candidates_.end(); ++y) {
      for (auto x = candidates_.begin(); x != y; ++x) {
        if (const std::pair cost = cost_of(*x, *y); cost < least) {
          least = cost;
          left = x;
          right = y;
        }
      }
    }
    const Labels both = left->term.labels + right->term.labels;
    const Labels wanted = those_of(
        both, [&](char label) { return survives(std::countr_zero(bit_of(label)), *left, *right); });
    const Term product = contract(left->term, right->term, wanted);
    count_uses(both, -1);
    count_uses(product.labels, 1);
    *left = {product, set_of(product.labels)};
    candidates_.erase(right);
  }

  std::vector<Candidate> candidates_;
  std::array<int64_t, 64> uses_{};  // By bit, as are the sizes.
  std::array<double, 64> sizes_{};
};

const Exports kExports{
    "tensor.einsum",
    {
        {"einsum", &einsum, "equation, *operands", kFunction,
         "Multiplies the operands along axes that share a label, and sums over labels not kept.\n\n"
         "The equation has one subscript per operand, and then optionally `->` and the result's, "
         "as in "
         "`'bij,bjk->bik'`. Labels are letters, and case is ignored. `...` stands for the "
         "remaining axes, "
         "which broadcast. A label repeated within an operand takes a diagonal, and within the "
         "result "
         "makes one. Without `->`, the result has the labels that occur once, in alphabetical "
         "order."},
    },
};

}  // namespace

const OpDef kEinsum = composite("einsum", {AmpClass::kHalf});

Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands) {
  return as_one_op(kEinsum, operands, [&](const std::vector<Tensor>& operands) {
    Equation parsed(equation, operands);
    const Tensor& first = operands[0];
    const bool is_identity = operands.size() == 1 && parsed.terms[0].labels == parsed.output;
    for (Term& term : parsed.terms) term = drop_broadcast_axes(take_diagonals(term), parsed);
    const Contraction contraction(parsed);
    Tensor result =
        spread_diagonals(sum_all_but(contraction.result(), parsed.output), parsed.output);
    if (result.impl().storage.get() != first.impl().storage.get()) return result;
    // As in Paddle, the only view is that of a row-major operand which stays as it is.
    return is_identity && logical_alias(first).is_contiguous()
               ? reshape_exactly(first, first.shape())
               : clone(result);
  });
}

}  // namespace oarlock
