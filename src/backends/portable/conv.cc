// Convolution goes to the plug-in's "dense_conv" and its kin if they take it. Otherwise the windows
// are unfolded into the rows of a matrix, a few images at a time, for a matrix product.
#include <algorithm>

#include "backends/portable/elementwise.h"
#include "backends/portable/gemm.h"
#include "op/attrs/window.h"

namespace oarlock::portable {
namespace {

// The matrix is [image, result position, channel, tap], and images are channels-last.
constexpr const char* kHelpers = R"(
#define TAKE(name, size) const I64 name = rest - over(rest, size) * size; rest = over(rest, size)
#define TAPS (size0 * size1 * size2)
)";

constexpr Source kUnfold{"unfold", R"(
I64 rest = i;
TAKE(k2, size2); TAKE(k1, size1); TAKE(k0, size0); TAKE(channel, channels);
TAKE(o2, output2); TAKE(o1, output1); TAKE(o0, output0);
#define POSITION(a) const I64 p##a = o##a * stride##a + k##a * dilation##a - before##a
#define INSIDE(a) (p##a >= 0 && p##a < input##a)
POSITION(0); POSITION(1); POSITION(2);
const I64 pixel = ((rest * input0 + p0) * input1 + p1) * input2 + p2;
set_matrix(i, INSIDE(0) && INSIDE(1) && INSIDE(2) ? x(pixel * channels + channel) : 0);
)",
                         kHelpers};

constexpr Source kRefold{"refold", R"(
I64 rest = i;
TAKE(channel, channels); TAKE(p2, input2); TAKE(p1, input1); TAKE(p0, input0);
// The taps k that reach position p, each from one window o.
#define REACHING(a) \
  for (I64 k##a = 0, o##a, from; k##a < size##a; ++k##a) \
    if ((from = p##a + before##a - k##a * dilation##a) >= 0 && \
        (o##a = over(from, stride##a)) * stride##a == from && o##a < output##a)
x_t total = 0;
REACHING(0) REACHING(1) REACHING(2) {
  const I64 window = ((rest * output0 + o0) * output1 + o1) * output2 + o2;
  total += matrix((window * channels + channel) * TAPS + (k0 * size1 + k1) * size2 + k2);
}
set_x(i, total);
)",
                         kHelpers};

constexpr std::array<std::array<const char*, 6>, kWindowAxes> kAxisNames = {{
    {"input0", "output0", "size0", "stride0", "dilation0", "before0"},
    {"input1", "output1", "size1", "stride1", "dilation1", "before1"},
    {"input2", "output2", "size2", "stride2", "dilation2", "before2"},
}};

const OpDef kDenseConv{.name = "dense_conv", .vjp = NoRule::kOutsideGraph};
const OpDef kDenseInputGrad{.name = "dense_conv_input_grad", .vjp = NoRule::kOutsideGraph};
const OpDef kDenseWeightGrad{.name = "dense_conv_weight_grad", .vjp = NoRule::kOutsideGraph};

Tensor channels_last(Place place, const Tensor& x) {
  return with_strides(place, x, channels_last_strides(x.shape()));
}

// The plug-in gets both operands and the result channels-last.
bool run_vendor(const OpDef& op, const OpCall& call) {
  if (call.in(0).numel() == 0 || call.in(1).numel() == 0) return false;
  const auto meta = [](const Tensor& x) {
    return make_meta(Geometry{x.shape(), channels_last_strides(x.shape())}, x.dtype());
  };
  Tensor first = meta(call.in(0));
  Tensor second = meta(call.in(1));
  const TensorRefs inputs = {first, second};
  OpCall dense(op, inputs, call.attrs);
  dense.add_output(meta(call.out()));
  dense.place = call.place;
  plugin::Kernels& kernels = plugin::PluginDevice::at(call.place).kernels;
  if (!kernels.vendor_accepts(dense)) return false;
  const auto arranged = [&](const Tensor& x, const Tensor& model) {
    const Tensor placed = channels_last(call.place, x);
    return make_alias(placed, {model.shape(), model.strides(), placed.impl().offset});
  };
  first = arranged(call.in(0), first);
  second = arranged(call.in(1), second);
  const bool is_in_place = is_channels_last(call.out());
  if (is_in_place) {
    dense.outputs[0] = arranged(call.out(), dense.out());
  } else {
    allocate(dense.out(), call.place);
  }
  kernels.run_vendor(dense);
  if (!is_in_place) copy_into(call.out(), dense.out());
  return true;
}

// Some images of x and of the result y, both channels-last, and the matrix that x unfolds into.
class Images {
 public:
  template <class Body>
  static void for_each(const OpCall& call, const Tensor& x, const Tensor& y, const Body& body) {
    constexpr int64_t kMostElements = 1 << 26;
    const auto& attrs = call.attrs.as<ConvAttrs>();
    int64_t taps = 1;
    for (const WindowAxis& axis : attrs.window) taps *= axis.kernel;
    const int64_t positions = product(y.shape(), 2, y.ndim());
    const int64_t width = taps * x.shape(1);
    const int64_t step =
        std::max<int64_t>(kMostElements / std::max<int64_t>(positions * width, 1), 1);
    // An empty batch has one turn too, in which a weight's gradient becomes zero.
    for (int64_t first = 0; first < std::max<int64_t>(x.shape(0), 1); first += step) {
      const int64_t count = std::min(step, x.shape(0) - first);
      body(Images(attrs, part_of(x, first, count), part_of(y, first, count),
                  scratch(call.place, {count * positions, width}, x.dtype())),
           first == 0);
    }
  }

  // These three are [groups, rows, columns].
  Tensor unfolded() const { return by_group(matrix_, matrix_.shape(1)); }
  Tensor results() const { return by_group(y_, y_.shape(1)); }
  Tensor filters(const Tensor& weight) const {
    const int64_t groups = attrs_.groups;
    return viewed_as(weight, {groups, weight.shape(0) / groups, matrix_.shape(1) / groups});
  }

  void unfold() const { launch(kUnfold).for_each(matrix_.numel()); }
  void refold() const { launch(kRefold).for_each(x_.numel()); }

 private:
  Images(const ConvAttrs& attrs, Tensor x, Tensor y, Tensor matrix)
      : attrs_(attrs), x_(std::move(x)), y_(std::move(y)), matrix_(std::move(matrix)) {}

  static Tensor part_of(const Tensor& x, int64_t first, int64_t count) {
    Geometry part = geometry_of(x);
    part.shape[0] = count;
    part.offset += first * product(x.shape(), 1, x.ndim());
    return make_alias(x, part);
  }

  Tensor by_group(const Tensor& rows, int64_t width) const {
    const int64_t columns = width / attrs_.groups;
    return make_alias(
        rows,
        {{attrs_.groups, matrix_.shape(0), columns}, {columns, width, 1}, rows.impl().offset});
  }

  Launch launch(const Source& source) const {
    Launch launch(matrix_.place(), source);
    launch.tensor("x", x_).tensor("matrix", matrix_).integer("channels", x_.shape(1));
    for (int a = 0; a < kWindowAxes; ++a) {
      const auto numbers = std::bit_cast<std::array<int64_t, 6>>(attrs_.window[a]);
      for (size_t k = 0; k < numbers.size(); ++k) launch.integer(kAxisNames[a][k], numbers[k]);
    }
    return launch;
  }

  const ConvAttrs& attrs_;
  Tensor x_;
  Tensor y_;
  Tensor matrix_;
};

Tensor row_major(Place place, const Tensor& x) {
  return with_strides(place, x, contiguous_strides(x.shape()));
}

void conv_kernel(const OpCall& call) {
  const Tensor& y = call.out();
  const Tensor& bias = call.in(2);
  if (y.numel() == 0) return;
  const auto bias_as = [&](const Shape& shape) {
    return bias.defined() ? viewed_as(bias, shape) : bias;
  };
  if (run_vendor(kDenseConv, call)) {
    Shape column(y.ndim() - 1, 1);
    column[0] = y.shape(1);
    if (bias.defined()) compute_into(y, "add", {y, bias_as(column)});
    return;
  }
  const int64_t groups = call.attrs.as<ConvAttrs>().groups;
  const Tensor weight = row_major(call.place, call.in(1));
  Images::for_each(call, channels_last(call.place, call.in(0)), y, [&](const Images& images, bool) {
    images.unfold();
    gemm(images.results(), images.unfolded(), transposed(images.filters(weight)),
         bias_as({groups, 1, y.shape(1) / groups}));
  });
}

void input_gradient_kernel(const OpCall& call) {
  if (call.out().numel() == 0 || run_vendor(kDenseInputGrad, call)) return;
  const Tensor weight = row_major(call.place, call.in(1));
  Images::for_each(call, call.out(), channels_last(call.place, call.in(0)),
                   [&](const Images& images, bool) {
                     gemm(images.unfolded(), images.results(), images.filters(weight));
                     images.refold();
                   });
}

void weight_gradient_kernel(const OpCall& call) {
  if (call.out().numel() == 0 || run_vendor(kDenseWeightGrad, call)) return;
  Images::for_each(call, channels_last(call.place, call.in(0)),
                   channels_last(call.place, call.in(1)), [&](const Images& images, bool is_first) {
                     images.unfold();
                     const Tensor totals = images.filters(call.out());
                     gemm(totals, transposed(images.results()), images.unfolded(),
                          is_first ? Tensor() : totals);
                   });
}

const RegisterPortable kKernels{
    {"conv", kAnyFloats, conv_kernel, input(0) | input(1)},
    {"conv_input_grad", kAnyFloats, input_gradient_kernel, kAllInputs},
    {"conv_weight_grad", kAnyFloats, weight_gradient_kernel, kAllInputs},
};

}  // namespace
}  // namespace oarlock::portable
