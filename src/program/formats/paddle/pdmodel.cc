#include "program/formats/paddle/pdmodel.h"

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "core/check.h"
#include "program/formats/paddle/old_names.h"
#include "program/formats/paddle/program_desc.h"
#include "program/formats/paddle/tensor_desc.h"
#include "program/formats/paddle/words.h"

namespace oarlock::program::paddle_format {
namespace {

using Names = std::vector<std::string_view>;

std::string lower_case(std::string_view name) {
  std::string lower(name);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

// Removes the star that marks a list.
bool take_star(std::string_view& name) {
  if (!name.ends_with('*')) return false;
  name.remove_suffix(1);
  return true;
}

Names take(Slots& slots, std::string_view name) {
  auto entry = slots.extract(name);
  return entry ? std::move(entry.mapped()) : Names();
}

// Gives dtypes their names, and an op's value its one attribute.
void modernize(Json& attributes) {
  if (attributes.contains("dtype")) {
    const auto code = attributes["dtype"].get<int64_t>();
    const std::optional<DType> dtype = dtype_of_code(code);
    attributes["dtype"] = code < 0 ? Json() : Json(dtype ? dtype_name(*dtype) : "unknown");
  }
  for (const char* typed : {"bool_values", "fp16_values", "fp32_values", "fp64_values",
                            "int32_values", "int64_values"}) {
    if (attributes.contains(typed) && !attributes[typed].empty()) {
      attributes["values"] = attributes[typed];
    }
    attributes.erase(typed);
  }
  // The number beside it is only a float.
  const std::string exact = attributes.value("str_value", "");
  attributes.erase("str_value");
  if (const Json number = Json::parse(exact, nullptr, false); number.is_number()) {
    attributes["value"] = number;
  } else if (!exact.empty()) {
    attributes["value"] = std::strtod(exact.c_str(), nullptr);  // "inf" and its kin.
  }
}

class Reader {
 public:
  explicit Reader(std::vector<BlockDesc> blocks)
      : blocks_(std::move(blocks)), is_read_(blocks_.size()) {}

  Model read() {
    model_.is_paddle2 = true;
    model_.body = region(0);
    std::ranges::sort(model_.weights, {}, &NamedVariable::name);
    for (auto& [column, input] : inputs_) model_.inputs.push_back(std::move(input));
    for (auto& [column, output] : outputs_) model_.outputs.push_back(std::move(output));
    return std::move(model_);
  }

 private:
  Region region(int64_t index) {
    check(index >= 0 && index < std::ssize(blocks_) && !is_read_[index], {},
          "block {} is missing, or used twice", index);
    check(scopes_.size() <= kDeepestRegion, {}, "control flow is nested more than {} deep",
          kDeepestRegion);
    is_read_[index] = true;
    scopes_.emplace_back();
    Region region;
    for (const VarDesc& variable : blocks_[index].variables) declare(variable, region);
    for (OpDesc& op : blocks_[index].ops) add(op, region);
    scopes_.pop_back();
    return region;
  }

  int new_variable(const Type& type) {
    model_.variables.push_back({type, static_cast<int>(scopes_.size()) - 1});
    return static_cast<int>(model_.variables.size()) - 1;
  }

  void declare(const VarDesc& desc, Region& region) {
    // An inner block may declare a weight again.
    if (!desc.type || (desc.persistable && scopes_[0].contains(desc.name))) return;
    const int variable = new_variable(*desc.type);
    model_.variables[variable].stop_gradient = desc.stop_gradient;
    if (desc.type->kind == Type::Kind::kArray) {
      region.operations.push_back({.name = "create_array", .results = {variable}});
    } else if (desc.persistable) {
      model_.variables[variable].depth = 0;
      scopes_[0][desc.name] = variable;
      model_.weights.push_back({std::string(desc.name), variable});
    }
    scopes_.back()[desc.name] = variable;
  }

  int find(std::string_view name) const {
    for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
      if (const auto found = scope->find(name); found != scope->end()) return found->second;
    }
    fail(ErrorKind::kInvalidArgument, {}, "there is no tensor '{}'", name);
  }

  std::vector<int> find_all(const Names& names) const {
    std::vector<int> variables;
    for (const std::string_view name : names) variables.push_back(find(name));
    return variables;
  }

  NamedVariable only(const Names& names) const {
    check(names.size() == 1, {}, "an op has {} tensors where one belongs", names.size());
    return {std::string(names[0]), find(names[0])};
  }

  int new_list(const Names& names) {
    return new_variable({.kind = Type::Kind::kList, .count = static_cast<int>(names.size())});
  }

  void add(OpDesc& desc, Region& region) {
    if (desc.type == "feed") {
      inputs_.emplace(desc.attributes.at("col").get<int64_t>(), only(desc.outputs["Out"]));
    } else if (desc.type == "fetch") {
      outputs_.emplace(desc.attributes.at("col").get<int64_t>(), only(desc.inputs["X"]));
    } else if (desc.type == "while" || desc.type == "conditional_block") {
      region.operations.push_back(control_flow(desc));
    } else {
      add_plain(desc, region);
    }
  }

  // Their blocks yield nothing, but assign to the variables around them.
  Operation control_flow(OpDesc& desc) {
    const bool is_loop = desc.type == "while";
    Operation op{is_loop ? "while" : "if", std::string(desc.type)};
    op.operands = {only(desc.inputs[is_loop ? "Condition" : "Cond"]).variable};
    op.regions.push_back(region(desc.attributes.at("sub_block").get<int64_t>()));
    if (is_loop) {
      op.regions[0].yields = op.operands;
    } else {
      op.regions.emplace_back();
      if (desc.attributes.at("is_scalar_condition") != true) op.name = "if_not_empty";
    }
    return op;
  }

  void add_plain(OpDesc& desc, Region& region) {
    const OldOp row = find_old_op(desc.type);
    Operation op{std::string(row.new_name), std::string(desc.type)};
    const auto add_input = [&](const std::string& name, const Names& names, bool is_list) {
      if (names.empty()) return;
      const int variable = op.named_operands[name] = is_list ? new_list(names) : find(names[0]);
      if (!is_list) return;
      region.operations.push_back(
          {.name = "builtin.combine", .operands = find_all(names), .results = {variable}});
    };
    if (desc.type == "write_to_array") add_input("array", desc.outputs["Out"], false);
    for (const std::string_view pair : words_of(row.renamed)) {
      std::string_view old = pair.substr(0, pair.find('='));
      const std::string name(pair.substr(old.size() + 1));
      const bool is_list = take_star(old);
      const Names names = take(desc.inputs, old);
      add_input(name, names, is_list || names.size() > 1);
      if (const auto found = desc.attributes.find(old); found != desc.attributes.end()) {
        op.attributes[name] = std::move(*found);
        desc.attributes.erase(found);
      }
    }
    for (const auto& [name, names] : desc.inputs) {
      add_input(lower_case(name), names, names.size() > 1);
    }
    for (const auto& [name, value] : desc.attributes.items()) {
      op.attributes[lower_case(name)] = std::move(value);
    }
    modernize(op.attributes);
    add_with_results(std::move(op), row, desc.outputs, region);
  }

  // Other outputs stay without a value, so that a use of one is refused.
  void add_with_results(Operation op, const OldOp& row, Slots& outputs, Region& region) {
    std::vector<Operation> splits;
    for (std::string_view slot : words_of(row.outputs)) {
      const bool is_list = take_star(slot);
      const Names names = take(outputs, slot);
      op.results.push_back(names.empty() ? kNoVariable
                           : is_list     ? new_list(names)
                                         : find(names[0]));
      if (!is_list || names.empty()) continue;
      splits.push_back(
          {.name = "builtin.split", .operands = {op.results.back()}, .results = find_all(names)});
    }
    region.operations.push_back(std::move(op));
    for (Operation& split : splits) region.operations.push_back(std::move(split));
  }

  std::vector<BlockDesc> blocks_;
  std::vector<bool> is_read_;
  std::vector<std::map<std::string_view, int>> scopes_;
  std::multimap<int64_t, NamedVariable> inputs_;
  std::multimap<int64_t, NamedVariable> outputs_;
  Model model_;
};

}  // namespace

Model read_pdmodel(std::string_view bytes) { return Reader(read_program_desc(bytes)).read(); }

}  // namespace oarlock::program::paddle_format
