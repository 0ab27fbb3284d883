#include "program/call.h"

#include <algorithm>

#include "core/check.h"
#include "dispatch/host_read.h"
#include "oarlock/autograd.h"
#include "program/functions.h"

namespace oarlock::program {

using Kind = Argument::Kind;

bool Call::is_none(int i) {
  const std::optional<Literal>& fallback = step.function->parameters[i].default_value;
  return step.arguments[i].kind == Kind::kNone && fallback && fallback->is_none();
}

const Tensor& Call::get(int i, std::type_identity<Tensor> /*type*/) {
  if (const Tensor* tensor = operand(i)) return *tensor;
  if (!is_none(i)) refuse(i, "a tensor");
  return absent_;
}

std::vector<Tensor> Call::get(int i, std::type_identity<std::vector<Tensor>> /*type*/) {
  if (is_none(i)) return {};
  std::vector<Tensor> tensors = read_optional_tensors(i);
  if (!std::ranges::all_of(tensors, &Tensor::defined)) refuse(i, "a list of tensors");
  return tensors;
}

Operand Call::get(int i, std::type_identity<Operand> /*type*/) {
  if (const Tensor* tensor = operand(i)) return *tensor;
  return number(step.arguments[i], i);
}

Scalar Call::get(int i, std::type_identity<Scalar> /*type*/) {
  return number(step.arguments[i], i);
}

int64_t Call::get(int i, std::type_identity<int64_t> /*type*/) {
  return integer(step.arguments[i], i);
}

double Call::get(int i, std::type_identity<double> /*type*/) {
  const Scalar value = number(step.arguments[i], i);
  if (is_complex(value.dtype())) refuse(i, "a real number");
  return value.to_double();
}

bool Call::get(int i, std::type_identity<bool> /*type*/) {
  return integer(step.arguments[i], i) != 0;
}

std::string_view Call::get(int i, std::type_identity<std::string_view> /*type*/) {
  if (step.arguments[i].kind != Kind::kText) refuse(i, "a string");
  return step.arguments[i].text;
}

DType Call::get(int i, std::type_identity<DType> /*type*/) {
  return dtype_from_name(read<std::string_view>(i));
}

Dims Call::get(int i, std::type_identity<Dims> /*type*/) {
  const Argument& argument = step.arguments[i];
  Dims values;
  if (argument.kind == Kind::kList) {
    for (const Argument& item : argument.items) values.push_back(integer(item, i));
  } else if (const Tensor* tensor = operand(i)) {
    if ((tensor->ndim() > 1 && tensor->numel() != 1) ||
        (is_inexact(tensor->dtype()) && tensor->numel() > 0)) {
      refuse(i, "a list of integers");
    }
    for (const int64_t value : tensor->to_vector<int64_t>()) values.push_back(value);
  } else if (!is_none(i)) {
    values.push_back(integer(argument, i));
  }
  return values;
}

IntOrList Call::get(int i, std::type_identity<IntOrList> /*type*/) {
  Dims values = read<Dims>(i);
  return {values.size() != 1 || step.arguments[i].kind == Kind::kList, std::move(values)};
}

Literal Call::get(int i, std::type_identity<Literal> /*type*/) {
  LiteralBudget budget(step.function->parameters[i].name);
  return literal(step.arguments[i], i, budget);
}

void Call::give(std::vector<Tensor> tensors) {
  for (Tensor& tensor : tensors) give(std::move(tensor));
}

std::vector<Tensor> Call::read_optional_tensors(int i) const {
  if (step.arguments[i].kind != Kind::kList) refuse(i, "a list of tensors");
  std::vector<Tensor> tensors;
  for (const Argument& item : step.arguments[i].items) {
    const Tensor* tensor = frame.find_tensor(item);
    if (tensor == nullptr && item.kind != Kind::kNone) refuse(i, "a list of tensors");
    tensors.push_back(tensor != nullptr ? *tensor : Tensor());
  }
  return tensors;
}

std::vector<Index> Call::read_subscript(int i) const {
  if (step.arguments[i].kind != Kind::kList) refuse(i, "a list");
  std::vector<Index> indices;
  for (const Argument& entry : step.arguments[i].items) indices.push_back(index(entry, i));
  return indices;
}

void Call::copy_operands_in(const Tensor& target) {
  const auto is_tracked = [&](const Argument& argument) {
    const Tensor* tensor = frame.find_tensor(argument);
    return tensor != nullptr && !tensor->stop_gradient();
  };
  if (!is_grad_enabled() || std::ranges::none_of(step.arguments, is_tracked)) return;
  for (int i = 0; i < std::ssize(step.arguments); ++i) {
    const Tensor* tensor = operand(i);
    if (tensor != nullptr && tensor->impl().storage.get() == target.impl().storage.get()) {
      copies_.emplace(i, tensor->clone());
    }
  }
}

const Tensor* Call::operand(int i) const {
  const auto copy = copies_.find(i);
  return copy != copies_.end() ? &copy->second : frame.find_tensor(step.arguments[i]);
}

Scalar Call::number(const Argument& argument, int i) const {
  if (argument.kind == Kind::kNumber) return argument.number;
  if (const Tensor* tensor = frame.find_tensor(argument)) return read_scalar(*tensor);
  if (argument.kind != Kind::kValue || frame.find_array(argument) != nullptr) refuse(i, "a number");
  return std::get<Scalar>(frame.values[argument.index]);
}

int64_t Call::integer(const Argument& argument, int i) const {
  const Scalar value = number(argument, i);
  if (is_inexact(value.dtype())) refuse(i, "an integer");
  return value.to_int();
}

Literal Call::literal(const Argument& argument, int i, LiteralBudget& budget) const {
  if (argument.kind == Kind::kNone) return {};
  if (argument.kind == Kind::kText) return {.kind = Literal::Kind::kText, .text = argument.text};
  if (const Tensor* tensor = frame.find_tensor(argument)) return budget.read(*tensor);
  if (argument.kind != Kind::kList) {
    return {.kind = Literal::Kind::kNumber, .number = number(argument, i)};
  }
  budget.spend(std::ssize(argument.items));
  Literal list{.kind = Literal::Kind::kList};
  for (const Argument& item : argument.items) list.items.push_back(literal(item, i, budget));
  return list;
}

Index Call::index(const Argument& entry, int i) const {
  if (entry.kind == Kind::kNone) return kNewAxis;
  if (entry.kind == Kind::kText && entry.text == "...") return kEllipsis;
  if (entry.kind == Kind::kSlice) {
    const auto bound = [&](int k) -> std::optional<int64_t> {
      if (entry.items[k].kind == Kind::kNone) return std::nullopt;
      return integer(entry.items[k], i);
    };
    return Slice(bound(0), bound(1), bound(2).value_or(1));
  }
  // A 0-d integer tensor gives a view, as a plain integer does.
  const Tensor* tensor = frame.find_tensor(entry);
  if (tensor != nullptr && (tensor->ndim() > 0 || !is_integer(tensor->dtype()))) return *tensor;
  return integer(entry, i);
}

void Call::refuse(int i, const char* wanted) const {
  fail(ErrorKind::kInvalidType, {}, "'{}' must be {}", step.function->parameters[i].name, wanted);
}

}  // namespace oarlock::program
