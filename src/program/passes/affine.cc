// Folds batch norms, biases and scales into the weights of the layer before or after them.
#include <algorithm>
#include <set>

#include "oarlock/ops.h"
#include "program/passes/scaling.h"

namespace oarlock::program {
namespace {

using Kind = Argument::Kind;

// Their result has the dtype and the rank of their first operand, if that is of floats.
const std::set<std::string_view> kKeepType = {"adaptive_avg_pool2d",
                                              "avg_pool2d",
                                              "batch_norm",
                                              "gelu",
                                              "hardsigmoid",
                                              "hardswish",
                                              "interpolate",
                                              "leaky_relu",
                                              "relu",
                                              "relu6",
                                              "scale",
                                              "sigmoid",
                                              "silu",
                                              "swish"};

// Of a tensor of float32 or float64. Folding into 16 bits would round too much.
struct FloatType {
  DType dtype = kFloat32;
  int rank = 0;
};

// A convolution or a linear layer whose weight and bias are constants.
struct Layer {
  Step* step;
  Tensor weight;
  Tensor bias;      // Perhaps undefined.
  int weight_axis;  // That of the output channels.
  int from_end;     // The axes of its result behind the channels.

  int64_t channels() const { return weight.shape(weight_axis); }
};

// What is done to each channel. Undefined parts do nothing.
struct ChannelMap {
  Tensor factor;
  Tensor shift;
};

class Folder {
 public:
  explicit Folder(Editor& editor) : editor_(editor), types_(editor.graph.slot_count) {}

  void visit(Step& step) {
    if (step.results.size() != 1 || step.results[0] == Step::kIgnored) return;
    const std::string_view name = name_of(step);
    if (name == "add" || name == "subtract" || name == "multiply" || name == "divide") {
      make_constant_a_number(step);
    }
    fold_into_producer(step);
    merge_scalings(step);
    absorb_scaling(step);
    types_[step.results[0]] = type_of_result(step);
  }

 private:
  std::optional<FloatType> type_of(const Argument& value) const {
    return value.kind == Kind::kValue ? types_[value.index] : std::nullopt;
  }

  std::optional<FloatType> type_of_result(Step& step) const {
    const std::optional<Layer> layer = layer_of(&step);
    if (layer && name_of(step) != "linear")
      return FloatType{layer->weight.dtype(), layer->weight.ndim()};
    if (const std::optional<Scaling> scaling = scaling_of(&step)) return type_of(scaling->x);
    if (kKeepType.contains(name_of(step))) return type_of(step.arguments[0]);
    if (name_of(step) != "add" && name_of(step) != "multiply") return std::nullopt;
    const std::optional<FloatType> x = type_of(step.arguments[0]);
    const std::optional<FloatType> y = type_of(step.arguments[1]);
    if (!x || !y || x->dtype != y->dtype) return std::nullopt;
    return FloatType{x->dtype, std::max(x->rank, y->rank)};
  }

  void make_constant_a_number(Step& step) const {
    for (const int i : {0, 1}) {
      const Tensor constant = editor_.constant(step.arguments[i]);
      const std::optional<FloatType> other = type_of(step.arguments[1 - i]);
      if (constant.defined() && other && constant.numel() == 1 &&
          constant.dtype() == other->dtype && constant.ndim() <= other->rank) {
        step.arguments[i] = number(constant.item());
      }
    }
  }

  std::optional<Layer> layer_of(Step* step) const {
    if (step == nullptr) return std::nullopt;
    const std::string_view name = name_of(*step);
    const bool is_linear = name == "linear";
    const bool is_transposed =
        name == "conv2d_transpose" && number_in(argument(*step, "groups")) == 1;
    if (!is_linear && !is_transposed && name != "conv2d" && name != "conv3d") return std::nullopt;
    Layer layer{step, editor_.constant(step->arguments[1]), editor_.constant(step->arguments[2]),
                is_linear || is_transposed ? 1 : 0, 0};
    const int rank = is_linear ? 2 : name == "conv3d" ? 5 : 4;
    const Tensor& weight = layer.weight;
    if (!weight.defined() || weight.ndim() != rank || weight.numel() == 0 ||
        (weight.dtype() != kFloat32 && weight.dtype() != kFloat64)) {
      return std::nullopt;
    }
    if (!is_linear && !argument(*step, "data_format").text.ends_with('C'))
      layer.from_end = rank - 2;
    const bool has_bias = step->arguments[2].kind != Kind::kNone;
    return !has_bias || is_per_channel(layer.bias, layer) ? std::optional(layer) : std::nullopt;
  }

  static bool is_per_channel(const Tensor& x, const Layer& layer) {
    return x.defined() && x.dtype() == layer.weight.dtype() && x.shape() == Shape{layer.channels()};
  }

  // The constant as a vector, if it broadcasts along the channels of the layer's result alone.
  Tensor along_channels(const Argument& operand, const Layer& layer) const {
    const Tensor x = editor_.constant(operand);
    const int most_axes = name_of(*layer.step) == "linear" ? 1 : layer.weight.ndim();
    const bool fits = x.defined() && x.dtype() == layer.weight.dtype() && x.ndim() <= most_axes &&
                      x.ndim() > layer.from_end && x.numel() == layer.channels() &&
                      x.shape(-1 - layer.from_end) == layer.channels();
    return fits ? x.flatten() : Tensor();
  }

  std::optional<ChannelMap> batch_norm_map(Step& step, const Layer& layer) const {
    const auto given = [&](const char* name) { return editor_.constant(argument(step, name)); };
    const std::optional<double> epsilon = number_in(argument(step, "epsilon"));
    const bool is_last = argument(step, "data_format").text.ends_with('C');
    const bool fits =
        std::ranges::all_of(std::array{"running_mean", "running_var", "weight", "bias"},
                            [&](const char* name) { return is_per_channel(given(name), layer); });
    if (!fits || !epsilon || is_last != (layer.from_end == 0) || name_of(*layer.step) == "linear") {
      return std::nullopt;
    }
    const Tensor factor = given("weight") / sqrt(given("running_var") + *epsilon);
    return ChannelMap{factor, given("bias") - given("running_mean") * factor};
  }

  // What the step does to its operand `i`, the layer's result.
  std::optional<ChannelMap> map_of(Step& step, int i, const Layer& layer) const {
    const std::string_view name = name_of(step);
    if (name == "batch_norm") return i == 0 ? batch_norm_map(step, layer) : std::nullopt;
    if (const std::optional<Scaling> scaling = scaling_of(&step)) {
      const auto each = [&](double value) {
        return full({layer.channels()}, value, layer.weight.dtype());
      };
      return ChannelMap{scaling->factor == 1 ? Tensor() : each(scaling->factor),
                        each(scaling->shift)};
    }
    if (name != "add" && name != "multiply") return std::nullopt;
    const Tensor other = along_channels(step.arguments[1 - i], layer);
    if (!other.defined()) return std::nullopt;
    return name == "add" ? ChannelMap{{}, other} : ChannelMap{other, {}};
  }

  void fold_into_producer(Step& step) {
    for (int i = 0; i < std::min<int>(2, static_cast<int>(step.arguments.size())); ++i) {
      const std::optional<Layer> layer = layer_of(editor_.sole_producer(step.arguments[i]));
      const std::optional<ChannelMap> map = layer ? map_of(step, i, *layer) : std::nullopt;
      if (!map) continue;
      std::vector<Argument> arguments = layer->step->arguments;
      Tensor bias =
          layer->bias.defined() ? layer->bias : zeros({layer->channels()}, layer->weight.dtype());
      if (map->factor.defined()) {
        Shape shape(layer->weight.ndim(), 1);
        shape[layer->weight_axis] = layer->channels();
        editor_.replace_constant(arguments[1], layer->weight * map->factor.reshape(shape));
        bias = bias * map->factor;
      }
      editor_.replace_constant(arguments[2], map->shift.defined() ? bias + map->shift : bias);
      return replace_call(step, *layer->step->function, std::move(arguments));
    }
  }

  // The scaling of floats that makes this value and nothing else.
  std::optional<Scaling> scaling_before(const Argument& value) const {
    const std::optional<Scaling> scaling = scaling_of(editor_.sole_producer(value));
    return scaling && type_of(scaling->x) ? scaling : std::nullopt;
  }

  void merge_scalings(Step& step) const {
    const std::optional<Scaling> outer = scaling_of(&step);
    const std::optional<Scaling> inner = outer ? scaling_before(outer->x) : std::nullopt;
    if (!inner) return;
    replace_call(step, function_named("scale"),
                 {inner->x, number(inner->factor * outer->factor),
                  number(inner->shift * outer->factor + outer->shift)});
  }

  // A shift would also reach the padding, so it folds only where there is none.
  void absorb_scaling(Step& step) {
    const std::optional<Layer> layer = name_of(step) == "conv2d" ? layer_of(&step) : std::nullopt;
    const std::optional<Scaling> scaling = layer ? scaling_before(step.arguments[0]) : std::nullopt;
    if (!scaling) return;
    bool is_padded = false;
    for_each_leaf(argument(step, "padding"),
                  [&](const Argument& width) { is_padded |= number_in(width) != 0; });
    if (is_padded && scaling->shift != 0) return;
    const Tensor shift = layer->weight.sum({1, 2, 3}) * scaling->shift;
    editor_.replace_constant(step.arguments[2],
                             layer->bias.defined() ? layer->bias + shift : shift);
    editor_.replace_constant(step.arguments[1], layer->weight * scaling->factor);
    step.arguments[0] = scaling->x;
  }

  Editor& editor_;
  std::vector<std::optional<FloatType>> types_;  // By slot.
};

}  // namespace

void fold_affine_maps(Editor& editor) {
  Folder folder(editor);
  editor.rewrite([&](Step& step) { folder.visit(step); });
}

}  // namespace oarlock::program
