#include "program/formats/paddle/builder.h"

#include <algorithm>
#include <cmath>

#include "core/check.h"
#include "core/device.h"
#include "core/shape.h"
#include "oarlock/ops/creation/from_host.h"
#include "program/formats/oarlock/vocabulary.h"
#include "program/functions.h"

namespace oarlock::program::paddle_format {
namespace {

Json encode_plain(const Value& value, ValueType type) {
  const Json& json = value.json;
  if (!json.is_number_float()) return json;
  const auto real = json.get<double>();
  if (!std::isfinite(real))
    return {{"float", std::isnan(real) ? "nan" : real > 0 ? "inf" : "-inf"}};
  const bool wants_integer = type == ValueType::kInt || type == ValueType::kInts;
  return wants_integer && real == std::trunc(real) ? rounded(value, kInt64).json : json;
}

bool takes_list(ValueType type) {
  return type == ValueType::kInts || type == ValueType::kIntOrList || type == ValueType::kFloats ||
         type == ValueType::kLiteral;
}

// The parameters of builtins have no types.
bool takes_tensor(ValueType type) {
  return type == ValueType::kTensor || type == ValueType::kTensors || type == ValueType::kOperand ||
         type == ValueType::kNone;
}

template <class T>
Tensor tensor_from(const Values& literals, const Shape& shape) {
  std::vector<T> numbers;
  for (const Value& item : literals)
    numbers.push_back(rounded(item, dtype_of<T>()).json.template get<T>());
  return from_host(numbers.data(), shape, dtype_of<T>());
}

}  // namespace

Values Builder::call_for(int results, std::string_view function, const Arguments& arguments,
                         Json blocks) {
  const std::vector<Parameter>& parameters = functions().at(std::string(function)).parameters;
  Json args = Json::object();
  for (size_t i = 0; i < arguments.size(); ++i) {
    const auto& [name, value] = arguments[i];
    if (value.is_absent()) continue;
    const Parameter& parameter = parameters.at(
        name.empty() ? i
                     : std::ranges::find(parameters, name, &Parameter::name) - parameters.begin());
    args[std::string(parameter.name)] = encode(value, parameter.type);
  }
  Json step{{"call", oarlock_format::stored_name(function)}, {"results", Json::array()}};
  step["args"] = std::move(args);
  if (!blocks.is_null()) step["blocks"] = std::move(blocks);
  Values made(results);
  for (Value& value : made) value = new_value(step["results"]);
  open_blocks_.back().push_back(std::move(step));
  return made;
}

Value Builder::call(std::string_view function, const Arguments& arguments) {
  return call_for(1, function, arguments)[0];
}

Value Builder::copy_of(const Value& x) {
  return is_for_inference_ || !x.is_tensor() ? x : call("clone", {x});
}

Value Builder::detached(const Value& x) {
  return is_for_inference_ || !x.is_tensor() ? x : call("detach", {x});
}

Value Builder::calculate(const Value& x, std::string_view symbol, const Value& y) {
  Value result = call("size.calculate", {symbol, x.scalar(), y.scalar()});
  result.kind = Value::Kind::kPlain;
  return result;
}

Value Builder::size(const Value& x, int64_t axis) {
  Value result = call("size.read", {x, axis});
  result.kind = Value::Kind::kPlain;
  return result;
}

Value Builder::tensor_of(const Value& value) {
  if (!value.is_numbers()) return value;
  const DType dtype = *value.type.dtype;
  if (value.literal()) return constant(value.items, value.type.shape, dtype);
  Values parts;
  for (const Value& item : value.items) parts.push_back(call("full", {Values(), item, dtype}));
  return value.rank() == 0 ? parts[0] : call("stack", {parts});
}

Value Builder::constant(const Values& literals, const Shape& shape, DType dtype) {
  check(checked_numel(shape) == std::ssize(literals), {}, "{} values do not fill the shape {}",
        literals.size(), shape);
  const PlaceScope on_host{Place()};
  const Tensor wide = is_integer(dtype) ? tensor_from<int64_t>(literals, shape)
                                        : tensor_from<double>(literals, shape);
  std::string key = fmt::format("{} {}", dtype, shape);
  key.resize(key.size() + literals.size() * sizeof(double));
  wide.copy_to_host(&key[key.size() - literals.size() * sizeof(double)], wide.dtype());
  const auto [entry, is_new] = constant_numbers_.emplace(std::move(key), constants_.size());
  if (is_new) constants_.push_back(wide.astype(dtype));
  return Value::tensor({{"tensor", fmt::format("constant_{}", entry->second)}});
}

Json Builder::block(size_t parameters, FunctionRef<Values(const Values&)> body) {
  Json block{{"parameters", Json::array()}};
  Values given(parameters);
  for (Value& value : given) value = new_value(block["parameters"]);
  open_blocks_.push_back(Json::array());
  try {
    block["outputs"] = encode(body(given), ValueType::kTensors);
  } catch (...) {
    open_blocks_.pop_back();
    throw;
  }
  block["steps"] = std::move(open_blocks_.back());
  open_blocks_.pop_back();
  return block;
}

Json Builder::encode(const Value& value, ValueType type) {
  if (value.is_numbers() && takes_tensor(type)) return tensor_of(value).json;
  if (!value.is_list() && !value.is_numbers()) return encode_plain(value, type);
  if (value.is_numbers() && !takes_list(type)) {
    check(value.items.size() == 1, {}, "{} numbers stand where one belongs", value.items.size());
    return encode(value.items[0], type);
  }
  Json list = Json::array();
  for (const Value& item : value.items) {
    list.push_back(encode(takes_list(type) ? item.scalar() : item, type));
  }
  return list;
}

Value Builder::new_value(Json& ids) {
  ids.push_back(next_id_);
  return Value::tensor({{"value", next_id_++}});
}

}  // namespace oarlock::program::paddle_format
