// Writes steps and blocks, as the JSON of docs/programs.md.
#pragma once

#include "core/function_ref.h"
#include "op/function_def.h"
#include "program/formats/paddle/value.h"

namespace oarlock::program::paddle_format {

// Arguments go by position, until one has a name. An absent one takes its default.
struct Given {
  template <class T, std::enable_if_t<std::is_convertible_v<const T&, Value>, int> = 0>
  Given(const T& value) : value(value) {}  // NOLINT(google-explicit-constructor)
  Given(std::string_view name, Value value) : name(name), value(std::move(value)) {}

  std::string_view name;
  Value value;
};
using Arguments = std::vector<Given>;

class Builder {
 public:
  explicit Builder(bool is_for_inference) : is_for_inference_(is_for_inference) {}

  // No step writes to a tensor that another made, and a predictor copies results that share memory.
  // So for inference, these two give x itself.
  Value copy_of(const Value& x);
  Value detached(const Value& x);

  // `function` is one of program/functions.h.
  Values call_for(int results, std::string_view function, const Arguments& arguments,
                  Json blocks = {});
  Value call(std::string_view function, const Arguments& arguments);
  // Python's `x symbol y`, on numbers or on tensors of one element.
  Value calculate(const Value& x, std::string_view symbol, const Value& y);
  Value size(const Value& x, int64_t axis);
  // Makes a tensor of numbers.
  Value tensor_of(const Value& value);
  // A stored tensor, in row-major order.
  Value constant(const Values& literals, const Shape& shape, DType dtype);

  // `body` gets the block's parameters, and returns its outputs.
  Json block(size_t parameters, FunctionRef<Values(const Values&)> body);

  // "constant_0" and so on.
  const std::vector<Tensor>& constants() const { return constants_; }

 private:
  Json encode(const Value& value, ValueType type);
  Value new_value(Json& ids);

  bool is_for_inference_;
  std::vector<Json> open_blocks_;  // Their steps.
  int64_t next_id_ = 0;
  std::vector<Tensor> constants_;
  std::map<std::string, size_t> constant_numbers_;
};

}  // namespace oarlock::program::paddle_format
