#include "program/formats/paddle/translator.h"

#include <numeric>

#include "program/formats/paddle/op.h"
#include "program/formats/paddle/words.h"

namespace oarlock::program::paddle_format {
namespace {

// Keys cannot be the weights' own names, whose dots would stand for sublayers. Paddle's are these.
std::string key_of_weight(size_t position) { return fmt::format("param_{}", position); }

bool is_in_place(const Operation& op) {
  return op.name.ends_with('_') && !rules().contains(op.name) && !op.operands.empty();
}

// The variable that takes the op's first result too, if any.
int overwritten_by(const Operation& op) {
  if (op.name == "assign_out_" && op.operands.size() == 2) return op.operands[1];
  return is_in_place(op) ? op.operands[0] : kNoVariable;
}

// Variables become values in SSA form: control flow returns those that it assigns to.
class Translator {
 public:
  Translator(Builder& builder, const Model& model, std::set<std::string>& unsupported)
      : builder_(builder),
        model_(model),
        unsupported_(unsupported),
        values_(model_.variables.size()),
        roots_(model_.variables.size()) {
    std::iota(roots_.begin(), roots_.end(), 0);
    find_aliases(model_.body);
  }

  Json graph() {
    Json graph{{"inputs", Json::array()}, {"default_dtype", "float32"}};
    for (const NamedVariable& input : model_.inputs) {
      const Type& type = model_.variables[input.variable].type;
      if (!type.dtype) unsupported_.insert(fmt::format("the type of the input '{}'", input.name));
      graph["inputs"].push_back({{"name", input.name},
                                 {"shape", std::vector(type.shape.begin(), type.shape.end())},
                                 {"dtype", dtype_name(type.dtype.value_or(kFloat32))}});
    }
    graph["body"] = builder_.block(model_.inputs.size(), [&](const Values& inputs) {
      for (size_t i = 0; i < inputs.size(); ++i) assign(model_.inputs[i].variable, inputs[i]);
      const std::map<int, Value> written = read_weights();
      translate(model_.body, 0);
      for (const auto& [variable, weight] : written) {
        builder_.call("copy_", {weight, builder_.detached(read(variable))});
      }
      return outputs();
    });
    Json positions = Json::array();
    for (size_t i = 0; i < model_.outputs.size(); ++i) positions.push_back(i);
    graph["structure"] = positions.size() == 1 ? Json(0) : Json{{"list", positions}};
    return graph;
  }

 private:
  // The result of an in-place op is another name for its operand.
  void find_aliases(const Region& region) {
    for (const Operation& op : region.operations) {
      for (const Region& inner : op.regions) find_aliases(inner);
      const int target = overwritten_by(op);
      if (target == kNoVariable || op.results.empty() || op.results[0] == kNoVariable) continue;
      roots_[op.results[0]] = roots_[target];
    }
  }

  // Returns those that the program writes. It works on copies, which are stored at its end.
  std::map<int, Value> read_weights() {
    std::set<int> assigned;
    find_assigned(model_.body, 0, assigned);
    std::map<int, Value> written;
    for (size_t i = 0; i < model_.weights.size(); ++i) {
      const int variable = model_.weights[i].variable;
      const Value weight = Value::tensor({{"tensor", key_of_weight(i)}});
      if (assigned.contains(variable)) written[variable] = weight;
      assign(variable, assigned.contains(variable) ? builder_.call("clone", {weight}) : weight);
    }
    return written;
  }

  Values outputs() {
    check(!model_.outputs.empty(), {}, "it is cut, or has no outputs");
    Values outputs;
    for (const NamedVariable& output : model_.outputs) {
      const Value value = builder_.tensor_of(read(output.variable));
      if (!value.is_tensor() || value.type.kind != Type::Kind::kTensor) {
        unsupported_.insert(fmt::format("the output '{}', which is no tensor", output.name));
      }
      // The caller may write to it.
      outputs.push_back(value.json.contains("tensor") ? builder_.call("clone", {value}) : value);
    }
    return outputs;
  }

  const Value& read(int variable) const {
    check(variable != kNoVariable && !values_[roots_[variable]].is_absent(), {},
          "it reads a result of another op that only training needs, or that nothing computes");
    return values_[roots_[variable]];
  }

  void assign(int variable, Value value) {
    if (variable == kNoVariable || value.is_absent()) return;
    const bool has_free_rank = value.type.has_free_rank;
    if (value.is_tensor()) value.type = model_.variables[variable].type;
    value.type.has_free_rank = has_free_rank;
    values_[roots_[variable]] = std::move(value);
  }

  void translate(const Region& region, int depth) {
    for (const Operation& op : region.operations) {
      try {
        if (op.name == "if") {
          translate_if(op, depth);
        } else if (op.name == "while") {
          translate_while(op, depth);
        } else {
          translate_plain(op);
        }
      } catch (const Error& error) {
        if (error.kind() == ErrorKind::kResourceExhausted) throw;
        refuse(op, fmt::format(" ({})", cause_of(error)));
      } catch (const Json::exception&) {
        refuse(op, " (an attribute is missing, or of another type)");
      }
    }
  }

  // Its results get stand-ins, so that the search for more goes on.
  void refuse(const Operation& op, const std::string& reason) {
    unsupported_.insert((op.spelling.empty() ? op.name : op.spelling) + reason);
    const Value stand_in = Value::tensor({{"value", -1}});
    for (const int variable : op.results) {
      if (variable == kNoVariable) continue;
      const Type& type = model_.variables[variable].type;
      assign(variable, type.kind == Type::Kind::kList ? Values(type.count, stand_in) : stand_in);
    }
  }

  void translate_plain(const Operation& operation) {
    std::string_view name = operation.name;
    if (is_in_place(operation)) name.remove_suffix(1);
    const auto found = rules().find(name);
    if (found == rules().end()) return refuse(operation, "");
    const Rule& rule = found->second;
    const Op::Operands operands = operands_of(operation, words_of(rule.operands));
    Op op(builder_, model_, operation, operands);
    op.name = name;
    rule(op);
    op.check_nothing_skipped();
    const bool has_free_rank = gives_free_rank(op, operands);
    for (size_t i = 0; i < std::min(op.results.size(), operation.results.size()); ++i) {
      const int variable = operation.results[i];
      Value result =
          stops_gradient(operation, variable) ? builder_.detached(op.results[i]) : op.results[i];
      result.type.has_free_rank = has_free_rank && !result.is_numbers();
      assign(variable, std::move(result));
    }
  }

  static bool gives_free_rank(Op& op, const Op::Operands& operands) {
    if (op.name == "reshape" || op.name.starts_with("shape")) return false;
    if (std::ranges::any_of(operands,
                            [](const auto& entry) { return entry.second.type.has_free_rank; })) {
      return true;
    }
    if (op.name != "squeeze") return false;
    const Shape sizes = op["x"].type.shape;
    const Json axes = op["axis"].literal().value_or(Json());
    for (int axis = 0; axis < sizes.size(); ++axis) {
      const auto is_this = [&](const Json& item) {
        return item == axis || item == axis - sizes.size();
      };
      if (sizes[axis] < 0 && (axes.empty() || std::ranges::any_of(axes, is_this))) return true;
    }
    return false;
  }

  // Most results have the flag only because their operands do, which a user may change.
  bool stops_gradient(const Operation& op, int result) const {
    const auto is_float = [&](int variable, bool stops) {
      if (variable == kNoVariable) return false;
      const Variable& declared = model_.variables[variable];
      return declared.stop_gradient == stops && declared.type.dtype &&
             is_inexact(*declared.type.dtype);
    };
    const auto is_tracked = [&](int variable) { return is_float(variable, false); };
    return is_float(result, true) &&
           (std::ranges::any_of(op.operands, is_tracked) ||
            std::ranges::any_of(op.named_operands,
                                [&](const auto& entry) { return is_tracked(entry.second); }));
  }

  // The name "*" takes all operands, as a list.
  Op::Operands operands_of(const Operation& op, const std::vector<std::string_view>& names) const {
    Op::Operands operands;
    for (const auto& [name, variable] : op.named_operands) operands[name] = read(variable);
    if (!names.empty() && names[0] == "*") {
      operands["*"] = read_all(op.operands);
      return operands;
    }
    for (size_t i = 0; i < op.operands.size(); ++i) {
      if (op.operands[i] == kNoVariable) continue;
      operands[i < names.size() ? std::string(names[i]) : std::to_string(i)] = read(op.operands[i]);
    }
    return operands;
  }

  Values read_all(std::span<const int> variables) const {
    Values values;
    for (const int variable : variables) {
      values.push_back(read(variable));
      check(!values.back().is_list(), {}, "a list stands where a tensor belongs");
    }
    return values;
  }

  // Adds the variables of `depth` or less that the region assigns to.
  void find_assigned(const Region& region, int depth, std::set<int>& found) const {
    for (const Operation& op : region.operations) {
      for (const int variable : op.results) {
        if (variable != kNoVariable && model_.variables[roots_[variable]].depth <= depth) {
          found.insert(roots_[variable]);
        }
      }
      for (const Region& inner : op.regions) find_assigned(inner, depth, found);
    }
  }

  // One that has no value yet gets an empty tensor, as in Paddle.
  void append_values(const std::set<int>& variables, Values& values) {
    for (const int variable : variables) {
      const Value& value = values_[variable];
      values.push_back(value.is_absent() ? builder_.constant({}, {0}, kFloat32) : value);
    }
  }

  // Assigns the first values to `own`, and the rest to `assigned`.
  void assign_all(std::span<const int> own, const std::set<int>& assigned,
                  std::span<const Value> values) {
    check(own.size() + assigned.size() == values.size(), {}, "its blocks do not fit its results");
    size_t next = 0;
    for (const int variable : own) assign(variable, values[next++]);
    for (const int variable : assigned) assign(variable, values[next++]);
  }

  Values run_region(const Region& region, int depth, const std::set<int>& assigned) {
    translate(region, depth + 1);
    Values outputs = read_all(region.yields);
    append_values(assigned, outputs);
    return outputs;
  }

  void translate_if(const Operation& op, int depth) {
    check(op.operands.size() == 1 && op.regions.size() == 2, {}, "it is malformed");
    const Value condition = read(op.operands[0]);
    std::set<int> assigned;
    for (const Region& region : op.regions) find_assigned(region, depth, assigned);
    std::map<int, Value> before;
    for (const int variable : assigned) before[variable] = values_[variable];
    Json blocks = Json::array();
    for (const Region& region : op.regions) {
      blocks.push_back(
          builder_.block(0, [&](const Values&) { return run_region(region, depth, assigned); }));
      for (const auto& [variable, value] : before) values_[variable] = value;
    }
    const auto count = static_cast<int>(blocks[0]["outputs"].size());
    assign_all(op.results, assigned,
               builder_.call_for(count, "control.cond", {condition}, std::move(blocks)));
  }

  // The first operand says whether to start, and the body's first result whether to go on.
  void translate_while(const Operation& op, int depth) {
    check(!op.operands.empty() && op.regions.size() == 1, {}, "it is malformed");
    const Region& body = op.regions[0];
    std::set<int> assigned;
    find_assigned(body, depth, assigned);
    Values start = read_all(op.operands);
    append_values(assigned, start);
    Json blocks = Json::array();
    blocks.push_back(
        builder_.block(start.size(), [](const Values& all) { return Values{all[0]}; }));
    blocks.push_back(builder_.block(start.size(), [&](const Values& all) {
      assign_all(body.parameters, assigned, std::span(all).subspan(1));
      return run_region(body, depth, assigned);
    }));
    const Values results = builder_.call_for(static_cast<int>(start.size()), "control.while_loop",
                                             {start}, std::move(blocks));
    assign_all(op.results, assigned, std::span(results).subspan(1));
  }

  Builder& builder_;
  const Model& model_;
  std::set<std::string>& unsupported_;
  Values values_;           // By variable.
  std::vector<int> roots_;  // For each variable, the one whose value it shares.
};

// Older files do not mark batch norm's statistics as frozen.
void find_statistics(const Region& region, std::set<int>& found) {
  for (const Operation& op : region.operations) {
    for (const auto& [name, variable] : op.named_operands) {
      if (name == "mean" || name == "variance") found.insert(variable);
    }
    for (const Region& inner : op.regions) find_statistics(inner, found);
  }
}

Json entry(const std::string& key, const char* role, bool stop_gradient, const Shape& shape,
           DType dtype) {
  return {{"names", Json::array({key})},
          {"role", role},
          {"stop_gradient", stop_gradient || !is_inexact(dtype)},
          {"shape", std::vector(shape.begin(), shape.end())},
          {"dtype", dtype_name(dtype)}};
}

Json table_of(const Model& model, const std::vector<Tensor>& constants) {
  std::set<int> statistics;
  find_statistics(model.body, statistics);
  Json table = Json::array();
  for (const NamedVariable& weight : model.weights) {
    const Type& type = model.variables[weight.variable].type;
    table.push_back(entry(
        key_of_weight(table.size()), "parameter",
        model.variables[weight.variable].stop_gradient || statistics.contains(weight.variable),
        type.shape, type.dtype.value_or(kFloat32)));
  }
  for (size_t i = 0; i < constants.size(); ++i) {
    table.push_back(entry(fmt::format("constant_{}", i), "constant", true, constants[i].shape(),
                          constants[i].dtype()));
  }
  return table;
}

}  // namespace

Translation translate(const Model& model, Purpose purpose) {
  Translation translation;
  Builder builder(purpose == Purpose::kInference);
  Json program;
  program["eval"] = Translator(builder, model, translation.unsupported).graph();
  program["tensors"] = table_of(model, builder.constants());
  translation.text = program.dump(-1, ' ', false, Json::error_handler_t::replace);
  translation.constants = builder.constants();
  return translation;
}

}  // namespace oarlock::program::paddle_format
