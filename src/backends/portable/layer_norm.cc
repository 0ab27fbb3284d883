#include "backends/portable/fold.h"
#include "backends/portable/lines.h"
#include "op/attrs/normalization.h"

namespace oarlock::portable {
namespace {

constexpr Source kLayerNorm{"layer_norm", R"(
ON_LINES;
double sum = 0, squares = 0;
if (centres) {
  EACH sum += x(at);
  TOTAL(sum);
}
const x_t mean = (x_t)(sum / size);
EACH squares += (x(at) - mean) * (x(at) - mean);
TOTAL(squares);
const x_t scale = (x_t)(1 / sqrt(squares / size + epsilon));
if (is_live && lane == 0) {
  set_means(line, mean);
  set_scales(line, scale);
}
EACH set_y(at, (x(at) - mean) * scale * (has_weight ? weight(k) : 1) + bias(k));
)",
                            kLineHelpers};

constexpr Source kInputGradient{"layer_norm_grad", R"(
ON_LINES;
const x_t mean = is_live ? means(line) : 0, scale = is_live ? scales(line) : 0;
#define NORMALIZED ((x(at) - mean) * scale)
#define WEIGHTED (g(at) * (has_weight ? weight(k) : 1))
double sum = 0, products = 0;
EACH sum += WEIGHTED, products += WEIGHTED * NORMALIZED;
TOTAL(sum);
TOTAL(products);
const x_t offset = centres ? (x_t)(sum / size) : 0, slope = (x_t)(products / size);
EACH set_dx(at, (WEIGHTED - offset - NORMALIZED * slope) * scale);
)",
                                kLineHelpers};

// The offsets are those of the element, its line and its column.
constexpr Fold kParameterGradients{
    2, kFromZero, "t[0] = g(at[0]) * ((x(at[0]) - means(at[1])) * scales(at[1])), t[1] = g(at[0]);",
    kAddStates, "set_dweight(base[2], s[0]); set_dbias(base[2], s[1]);"};

Lines lines_of(const OpCall& call) {
  return {call.in(0).shape(), call.attrs.as<LayerNormAttrs>().first_axis, call.in(0).ndim()};
}

void layer_norm_kernel(const OpCall& call) {
  Launch launch(call.place, kLayerNorm);
  launch.tensor("x", call.in(0)).tensor("weight", call.in(1)).tensor("bias", call.in(2));
  launch.tensor("y", call.out()).tensor("means", call.out(1)).tensor("scales", call.out(2));
  const auto& attrs = call.attrs.as<LayerNormAttrs>();
  lines_of(call).run(launch.real("epsilon", attrs.epsilon).constant("centres", attrs.centres));
}

void layer_norm_grad_kernel(const OpCall& call) {
  const Lines lines = lines_of(call);
  const auto with_saved = [&](Launch launch) {
    launch.tensor("x", call.in(0)).tensor("g", call.in(1));
    launch.tensor("means", call.in(3)).tensor("scales", call.in(4));
    return launch;
  };
  if (call.out().defined()) {
    lines.run(with_saved({call.place, kInputGradient})
                  .tensor("weight", call.in(2))
                  .tensor("dx", call.out())
                  .constant("centres", call.attrs.as<LayerNormAttrs>().centres));
  }
  if (!call.out(1).defined()) return;
  const std::array strides = {Dims{lines.size, 1}, Dims{1, 0}, Dims{0, 1}};
  run_fold(with_saved(fold_launch(call.place))
               .tensor("dweight", call.out(1))
               .tensor("dbias", call.out(2)),
           kParameterGradients, kFloat64, {lines.count, lines.size}, strides, axes_between(0, 1));
}

const RegisterPortable kKernels{
    {"layer_norm", kAnyFloats, layer_norm_kernel},
    {"rms_norm", kAnyFloats, layer_norm_kernel},
    {"layer_norm_grad", kAnyFloats, layer_norm_grad_kernel},
};

}  // namespace
}  // namespace oarlock::portable
