#include "op/attrs/batch_norm.h"

#include "backends/portable/fold.h"

namespace oarlock::portable {
namespace {

constexpr uint64_t kBesideChannels = ~axes_between(1, 2);

// Values are centred on the channel's first before they are squared.
constexpr Fold kMoments{2, kFromZero, "t[0] = (double)x(at[0]) - x(base[0]), t[1] = t[0] * t[0];",
                        kAddStates, R"(
    const double shift = s[0] / terms, spread = s[1] / terms - shift * shift;
    set_mean(base[1], (terms > 0 ? x(base[0]) : 0) + shift);
    set_variance(base[1], spread < 0 ? 0 : spread);)"};

constexpr Fold kParameterGradients{
    2, kFromZero, "t[0] = g(at[2]), t[1] = t[0] * (x(at[0]) - mean(at[1]));", kAddStates,
    "set_dbias(base[1], s[0]); set_dweight(base[1], s[1] / sqrt(variance(base[1]) + epsilon));"};

constexpr const char* kHelpers = R"(
#define ON_CHANNEL \
  I64 at[4] = {0}; \
  walk(i, at); \
  const I64 c = at[2]; \
  const x_t inverse = 1 / sqrt((x_t)variance(c) + (x_t)epsilon); \
  const x_t scale = (has_weight ? weight(c) : 1) * inverse, centred = x(at[1]) - mean(c)
)";

constexpr Source kNormalise{"batch_norm", "ON_CHANNEL;\nset_y(at[0], centred * scale + bias(c));",
                            kHelpers};

constexpr Source kInputGradient{"batch_norm_grad", R"(
ON_CHANNEL;
const x_t through_moments = from_batch ? (dbias(c) + centred * dweight(c) * inverse) * (x_t)share : 0;
set_y(at[0], (g(at[3]) - through_moments) * scale);
)",
                                kHelpers};

Dims channel_strides(const Tensor& x) { return reduced_strides(x.shape(), kBesideChannels); }

Launch& with_statistics(Launch& launch, const OpCall& call) {
  launch.tensor("x", call.in(0)).tensor("mean", call.in(3)).tensor("variance", call.in(4));
  return launch.real("epsilon", call.attrs.as<BatchNormAttrs>().epsilon);
}

// `other` is walked as the fourth operand.
void map_channels(Launch& launch, const OpCall& call, const Tensor& other) {
  const Tensor& y = call.out();
  const std::array strides = {y.strides(), call.in(0).strides(), channel_strides(y),
                              other.strides()};
  with_statistics(launch, call).tensor("weight", call.in(1)).tensor("y", y);
  launch.axes("walk", {y.shape(), strides, Axes::Order::kOfFirstOperand}).for_each(y.numel());
}

void moments_kernel(const OpCall& call) {
  const Tensor& x = call.in(0);
  const std::array strides = {x.strides(), channel_strides(x)};
  run_fold(fold_launch(call.place)
               .tensor("x", x)
               .tensor("mean", call.out(0))
               .tensor("variance", call.out(1)),
           kMoments, kFloat64, x.shape(), strides, kBesideChannels);
}

void normalise_kernel(const OpCall& call) {
  map_channels(Launch(call.place, kNormalise).tensor("bias", call.in(2)), call, call.in(0));
}

void gradients_kernel(const OpCall& call) {
  const Tensor& x = call.in(0);
  const Tensor& g = call.in(2);
  const auto with_gradients = [&](Launch launch) {
    launch.tensor("g", g).tensor("dweight", call.out(1)).tensor("dbias", call.out(2));
    return launch;
  };
  Launch sums = with_gradients(fold_launch(call.place));
  const std::array strides = {x.strides(), channel_strides(x), g.strides()};
  run_fold(with_statistics(sums, call), kParameterGradients, kFloat64, x.shape(), strides,
           kBesideChannels);
  map_channels(with_gradients({call.place, kInputGradient})
                   .integer("from_batch", call.attrs.as<BatchNormAttrs>().from_batch)
                   .real("share", static_cast<double>(x.shape(1)) / static_cast<double>(x.numel())),
               call, g);
}

const RegisterPortable kKernels{
    {"batch_norm_moments", kAnyFloats, moments_kernel, input(0)},
    {"batch_norm", kAnyFloats, normalise_kernel, input(0)},
    {"batch_norm_grad", kAnyFloats, gradients_kernel, input(0) | input(2)},
};

}  // namespace
}  // namespace oarlock::portable
