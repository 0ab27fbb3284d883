// The ops of layers: products, windows, norms and recurrences.
#include "core/shape.h"
#include "program/formats/paddle/op.h"

namespace oarlock::program::paddle_format {
namespace {

// Ops of every rank may say "NCHW" or "NHWC".
std::string_view format_of(Op& op, int axes) {
  constexpr std::array<std::string_view, 3> kFirst = {"NCL", "NCHW", "NCDHW"};
  constexpr std::array<std::string_view, 3> kLast = {"NLC", "NHWC", "NDHWC"};
  return (op.text("data_format").ends_with('C') ? kLast : kFirst)[std::clamp(axes, 1, 3) - 1];
}

int spatial_axes(const Op& op) { return op.name.find("3d") == std::string_view::npos ? 2 : 3; }

Value padding_of(Op& op) {
  const Value widths = op["paddings"];
  const std::string algorithm = op.text("padding_algorithm", "EXPLICIT");
  return algorithm == "EXPLICIT" ? widths : algorithm;
}

void matmul(Op& op) {
  const Value product = op.call("matmul", {op["x"], op["y"], op["transpose_x"], op["transpose_y"]});
  const double alpha = op.real("alpha", 1);
  op.give_scalar(alpha == 1 ? product : op.call("scale", {product, alpha}));
}

void convolution(Op& op) {
  std::string_view function = op.name;
  if (function.starts_with("depthwise_")) function.remove_prefix(function.find('_') + 1);
  Arguments arguments{op["x"],
                      op["filter"],
                      op["bias"],
                      op["strides"],
                      padding_of(op),
                      {"dilation", op["dilations"]},
                      {"groups", op["groups"]},
                      {"data_format", format_of(op, spatial_axes(op))}};
  if (function.ends_with("transpose")) {
    const Value size = op.get("output_size", {});
    const Value extra = op.get("output_padding", {});
    arguments.push_back(size.is_absent() ? Given("output_padding", extra)
                                         : Given("output_size", size));
  }
  op.give(function, arguments);
}

void pool(Op& op) {
  const int axes = spatial_axes(op);
  const bool has_mask = op.name.ends_with("with_index");
  const std::string kind = has_mask ? "max" : op.text("pooling_type");
  check(kind == "max" || kind == "avg", {}, "pooling_type=\"{}\"", kind);
  const bool is_global = op.flag("global_pooling");
  const bool is_adaptive = op.flag("adaptive") || is_global;
  const std::string_view format = format_of(op, axes);
  const Value kernel = op["kernel_size"];
  const Value exclusive = op["exclusive"];
  const Arguments window{
      {"stride", op["strides"]}, {"padding", padding_of(op)}, {"ceil_mode", op["ceil_mode"]}};
  Arguments arguments{op["x"], is_global ? 1 : kernel};
  if (!is_adaptive) arguments.insert(arguments.end(), window.begin(), window.end());
  if (!is_adaptive && kind == "avg") arguments.emplace_back("exclusive", exclusive);
  if (has_mask) arguments.emplace_back("return_mask", true);
  if (is_adaptive && kind == "max") {
    check(!format.ends_with('C'), {}, "data_format=\"{}\"", format);
  } else {
    arguments.emplace_back("data_format", format);
  }
  op.give(fmt::format("{}{}_pool{}d", is_adaptive ? "adaptive_" : "", kind, axes), arguments,
          has_mask ? 2 : 1);
}

void unpool(Op& op) {
  op.require("unpooling_type", "max");
  op.give("max_unpool2d", {op["x"], op["indices"], op["ksize"], op["strides"], op["padding"],
                           op["data_format"], op.get("output_size", {})});
}

void batch_norm(Op& op) {
  const Value x = op["x"];
  const bool always_updates = op.flag("trainable_statistics");
  const bool updates = !op.flag("use_global_stats") && (op.is_training() || always_updates);
  op.give("batch_norm", {x, op["mean"], op["variance"], op["scale"], op["bias"], updates,
                         op["momentum"], op["epsilon"], format_of(op, x.rank() - 2)});
}

void layer_norm(Op& op) {
  const Value x = op["x"];
  Values sizes;
  for (int axis = normalize_axis(op.integer("begin_norm_axis", 1), x.rank(), {}); axis < x.rank();
       ++axis) {
    sizes.push_back(op.builder().size(x, axis));
  }
  op.give("layer_norm", {x, sizes, op["scale"], op["bias"], op["epsilon"]});
}

void group_norm(Op& op) {
  op.give("group_norm", {op["x"], op["groups"], op["epsilon"], op["scale"], op["bias"],
                         format_of(op, op["x"].rank() - 2)});
}

void instance_norm(Op& op) {
  op.give("instance_norm",
          {op["x"], {"weight", op["scale"]}, {"bias", op["bias"]}, {"eps", op["epsilon"]}});
}

void softmax(Op& op) {
  op.ignore("data_format");
  const int64_t axis = op.integer("axis", -1);
  op.give(op.name, {op["x"], op["x"].is_last_axis(axis) ? -1 : axis});
}

void dropout(Op& op) {
  const bool is_training = op.is_training();
  op.ignore("seed");
  if (is_training) {
    op.require("fix_seed", false);
  } else {
    op.ignore("fix_seed");
    op.ignore("seed_tensor");
  }
  const bool scales_up = op.text("mode") == "upscale_in_train";
  const Value p = op["p"];
  if (scales_up && !is_training) return op.give(op.builder().copy_of(op["x"]));
  op.give("dropout", {op["x"],
                      p,
                      {"training", is_training},
                      {"mode", scales_up ? "upscale_in_train" : "downscale_in_infer"}});
}

void recurrence(Op& op) {
  // The weights show the sizes, and the state serves only cuDNN's dropout.
  for (const char* key : {"input_size", "hidden_size", "num_layers", "dropout_state"})
    op.ignore(key);
  op.require("seed", 0);
  // Paddle lists the two matrices of every cell, and then their two biases.
  const Values given = op["weights"].items;
  const size_t half = given.size() / 2;
  check(given.size() % 4 == 0, {}, "it has {} weights", given.size());
  Values weights;
  for (size_t i = 0; i < half; i += 2) {
    for (const size_t k : {i, i + 1, half + i, half + i + 1}) weights.push_back(given[k]);
  }
  const std::string mode = op.text("mode");
  const Values states = op["states"].items;
  const bool is_lstm = mode == "LSTM";
  check(states.size() == (is_lstm ? 2 : 1), {}, "it has {} states", states.size());
  const double dropout = op.real("dropout_prob", 0);
  Arguments arguments{op["x"],
                      weights,
                      {"initial_h", states[0]},
                      {"sequence_length", op["sequence_length"]},
                      {"bidirectional", op["is_bidirec"]},
                      {"time_major", true},
                      {"dropout", op.is_training() ? dropout : 0.0}};
  if (is_lstm) {
    arguments.emplace_back("initial_c", states[1]);
  } else {
    check(mode == "GRU" || mode == "RNN_RELU" || mode == "RNN_TANH", {}, "mode=\"{}\"", mode);
    arguments.emplace_back("kind", mode == "GRU" ? "gru" : mode == "RNN_RELU" ? "relu" : "tanh");
  }
  const Values results =
      op.builder().call_for(is_lstm ? 3 : 2, is_lstm ? "lstm" : "rnn", arguments);
  op.results = {results[0], Value(), Values(results.begin() + 1, results.end())};
}

}  // namespace

std::vector<Rule> layer_rules() {
  return {
      {"matmul", "x y", matmul},
      {"bmm", "x y"},
      {"dot", "x y",
       [](Op& op) {
         op.give_scalar(op.call("dot", {op["x"], op["y"]}));
       }},
      {"addmm", "input x y", "addmm input x y beta alpha"},
      {"einsum", "x", "einsum equation x"},
      {"conv2d conv3d depthwise_conv2d conv2d_transpose conv3d_transpose "
       "depthwise_conv2d_transpose",
       "x filter output_size", convolution},
      {"pool2d pool3d max_pool2d_with_index", "x kernel_size", pool},
      {"unpool", "x indices output_size", unpool},
      {"batch_norm_ sync_batch_norm_", "x mean variance scale bias", batch_norm},
      {"layer_norm", "x scale bias", layer_norm},
      {"group_norm", "x scale bias", group_norm},
      {"instance_norm", "x scale bias", instance_norm},
      {"softmax log_softmax", "x", softmax},
      {"dropout", "x seed_tensor p", dropout},
      {"rnn", "x states weights sequence_length dropout_state", recurrence},
  };
}

}  // namespace oarlock::program::paddle_format
