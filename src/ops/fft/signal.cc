// Frames and the short-time Fourier transform. Cutting frames and adding them up are each other's
// adjoints, so the two ops give derivatives of any order.
#include "oarlock/ops/signal.h"

#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/fft.h"
#include "oarlock/ops/shape/broadcast.h"
#include "oarlock/ops/shape/slicing.h"
#include "oarlock/ops/shape/transpose.h"
#include "op/attrs/fourier.h"
#include "ops/autocast/one_op.h"
#include "ops/common.h"
#include "ops/elementwise/promotion.h"
#include "ops/fft/operands.h"
#include "ops/shape/pad.h"

namespace oarlock {
namespace {

void infer_frame(OpCall& call) {
  const auto& [axis, hop, length] = call.attrs.as<FrameAttrs>();
  Shape shape = call.in(0).shape();
  shape[axis] = (shape[axis] - length) / hop + 1;
  shape.insert_at(axis + 1, length);
  call.add_output(shape, call.in(0).dtype());
}

void infer_overlap_add(OpCall& call) {
  const auto& attrs = call.attrs.as<FrameAttrs>();
  Shape shape = call.in(0).shape();
  shape.erase_at(attrs.axis);
  shape[attrs.axis] = attrs.length;
  call.add_output(shape, call.in(0).dtype());
}

void overlap_add_rule(Vjp& c);

const OpDef kOverlapAdd{
    .name = "overlap_add",
    .infer = infer_overlap_add,
    .linear_in = {input(0)},
    .axes = {.indices = cell(0)},
    .vjp = overlap_add_rule,
};

const OpDef kFrame{
    .name = "frame",
    .infer = infer_frame,
    .linear_in = {input(0)},
    .axes = {.indices = cell(0)},
    .vjp =
        [](Vjp& c) {
          FrameAttrs attrs = c.attrs.as<FrameAttrs>();
          attrs.length = c.shape(0)[attrs.axis];
          c.set(0, apply(kOverlapAdd, {c.g()}, attrs));
        },
};

void overlap_add_rule(Vjp& c) {
  FrameAttrs attrs = c.attrs.as<FrameAttrs>();
  attrs.length = c.shape(0)[attrs.axis + 1];
  c.set(0, apply(kFrame, {c.g()}, attrs));
}

// Passes on the sums of the squared windows, and refuses a zero without a read on the host.
const OpDef kCheckedEnvelope{
    .name = "checked_envelope",
    .infer = infer_like_input,
    .vjp = [](Vjp& c) { c.set(0, c.g()); },
};

const OpDef kStft = composite("stft", {AmpClass::kFloat32});
const OpDef kIstft = composite("istft", {AmpClass::kFloat32});

// `axis` counts the frames, and the next one their samples.
Tensor add_frames(const Tensor& frames, int axis, int64_t hop) {
  const int64_t last_start = checked_multiply(frames.shape(axis) - 1, hop, "overlap_add");
  const int64_t length = checked_add(last_start, frames.shape(axis + 1), "overlap_add");
  return apply(kOverlapAdd, {frames}, FrameAttrs{axis, hop, length});
}

// Paddle asserts what it needs of the arguments of stft and istft.
template <class... Args>
void require(bool condition, std::string_view op, fmt::format_string<const Args&...> format,
             const Args&... args) {
  if (!condition) fail<Args...>(ErrorKind::kAssertion, op, format, args...);
}

struct Lengths {
  int64_t hop;
  int64_t window;
};

Lengths checked_lengths(std::string_view op, int64_t n_fft, const StftOptions& options) {
  const Lengths lengths{options.hop_length.value_or(n_fft / 4), options.win_length.value_or(n_fft)};
  require(lengths.hop > 0, op, "hop_length must be positive, got {}; its default is n_fft // 4",
          lengths.hop);
  require(lengths.window > 0 && lengths.window <= n_fft, op,
          "win_length must be from 1 to n_fft={}, got {}", n_fft, lengths.window);
  if (options.window.defined()) {
    require(options.window.shape() == Shape{lengths.window}, op,
            "the window must be a vector of win_length={} weights, got the shape {}",
            lengths.window, options.window.shape());
  }
  return lengths;
}

// The window, or ones, in the middle of n_fft zeros.
Tensor centred(const Tensor& window, int64_t length, int64_t n_fft, DType dtype) {
  const Tensor weights =
      window.defined() ? without_integers(window) : ones({length}, real_dtype(dtype));
  const int64_t before = (n_fft - length) / 2;
  return length == n_fft ? weights : pad(weights, Dims{before}, Dims{n_fft - length - before}, 0);
}

bool is_complex_window(const Tensor& window) {
  return window.defined() && is_complex(window.dtype());
}

FftNorm norm_of(const StftOptions& options) {
  return options.normalized ? FftNorm::kOrtho : FftNorm::kBackward;
}

// Both ends of the last axis.
Tensor extended(const Tensor& x, int64_t width, PadMode mode) {
  Shape shape = x.shape();
  const Tensor rows = reshape_exactly(x, {1, product(shape, 0, x.ndim() - 1), shape.back()});
  shape.back() += 2 * width;
  return reshape_exactly(pad_axes(rows, {0, 0, 0, 0, width, width}, mode, 0), shape);
}

const Exports kExports{
    "signal",
    {
        {"frame", &frame, "x, frame_length, hop_length, axis=-1, name=None", kFunction,
         "Copies of the frames of a signal, which start `hop_length` apart.\n\n"
         "With axis -1, [..., samples] gives [..., frame_length, frames]. With axis 0,\n"
         "[samples, ...] gives [frames, frame_length, ...]."},
        {"overlap_add", &overlap_add, "x, hop_length, axis=-1, name=None", kFunction,
         "The sum of frames that start `hop_length` apart, laid out as `frame` gives them."},
        {"stft",
         +[](const Tensor& x, int64_t n_fft, std::optional<int64_t> hop_length,
             std::optional<int64_t> win_length, const Tensor& window, bool center,
             std::string_view pad_mode, bool normalized, std::optional<bool> onesided) {
           return stft(x, n_fft, {hop_length, win_length, window, center, normalized, onesided},
                       center ? parse_pad_mode(pad_mode) : PadMode::kConstant);
         },
         "x, n_fft, hop_length=None, win_length=None, window=None, center=True, "
         "pad_mode='reflect', normalized=False, onesided=None, name=None",
         kFunction | kMethod,
         "The spectra of windowed frames: [batch, samples] gives [batch, bins, frames].\n\n"
         "The batch is optional. Frames have `n_fft` samples and start `hop_length` apart, by\n"
         "default n_fft // 4. With `center`, the signal first gains n_fft // 2 samples at each\n"
         "end, by 'reflect' or 'constant'. `onesided`, the default for real operands, keeps\n"
         "n_fft // 2 + 1 bins. `normalized` divides by sqrt(n_fft)."},
        {"istft",
         +[](const Tensor& x, int64_t n_fft, std::optional<int64_t> hop_length,
             std::optional<int64_t> win_length, const Tensor& window, bool center, bool normalized,
             bool onesided, std::optional<int64_t> length, bool return_complex) {
           return istft(x, n_fft, {hop_length, win_length, window, center, normalized, onesided},
                        length, return_complex);
         },
         "x, n_fft, hop_length=None, win_length=None, window=None, center=True, normalized=False, "
         "onesided=True, length=None, return_complex=False, name=None",
         kFunction | kMethod,
         "The signal whose stft, with the same settings, is x.\n\n"
         "It is cut or padded with zeros to `length`. A sample that no window covers is an error."},
    }};

}  // namespace

Tensor frame(const Tensor& x, int64_t frame_length, int64_t hop_length, int64_t axis) {
  check(axis == 0 || axis == -1, "frame", "the axis must be 0 or -1, got {}", axis);
  check(hop_length > 0, "frame", "hop_length must be positive, got {}", hop_length);
  check(x.ndim() > 0 && frame_length > 0 && frame_length <= x.shape(static_cast<int>(axis)),
        "frame", "axis {} of the shape {} has no frames of {} samples", axis, x.shape(),
        frame_length);
  const FrameAttrs attrs{axis == 0 ? 0 : x.ndim() - 1, hop_length, frame_length};
  const Tensor frames = apply(kFrame, {x}, attrs);
  return axis == 0 ? frames : swapaxes(frames, -2, -1);
}

Tensor overlap_add(const Tensor& x, int64_t hop_length, int64_t axis) {
  constexpr std::string_view kOp = "overlap_add";
  check(axis == 0 || axis == -1, kOp, "the axis must be 0 or -1, got {}", axis);
  check(x.ndim() >= 2, kOp, "frames need two axes, got the shape {}", x.shape());
  const Tensor frames = axis == 0 ? x : swapaxes(x, -2, -1);
  const int along = axis == 0 ? 0 : x.ndim() - 2;
  check(hop_length > 0 && hop_length <= frames.shape(along + 1), kOp,
        "hop_length must be from 1 to the frames' length of {}, got {}", frames.shape(along + 1),
        hop_length);
  check(frames.shape(along) > 0, kOp, "the shape {} holds no frames", x.shape());
  return add_frames(frames, along, hop_length);
}

Tensor stft(const Tensor& x, int64_t n_fft, const StftOptions& options, PadMode pad_mode) {
  constexpr std::string_view kOp = "stft";
  require(x.ndim() == 1 || x.ndim() == 2, kOp, "x must be [samples] or [batch, samples], got {}",
          x.shape());
  const Lengths lengths = checked_lengths(kOp, n_fft, options);
  require(n_fft <= x.shape(-1), kOp, "n_fft={} exceeds the {} samples of x", n_fft, x.shape(-1));
  require(!options.center || pad_mode == PadMode::kReflect || pad_mode == PadMode::kConstant, kOp,
          "pad_mode must be 'reflect' or 'constant'");
  const bool is_real = !is_complex(x.dtype()) && !is_complex_window(options.window);
  const bool onesided = options.onesided.value_or(is_real);
  require(is_real || !onesided, kOp, "a complex signal or window needs onesided=False");

  return as_one_op(kStft, x, options.window, [&](const Tensor& x, const Tensor& window) {
    Tensor signal = without_integers(x);
    if (options.center) signal = extended(signal, n_fft / 2, pad_mode);
    Tensor frames = apply(kFrame, {signal}, FrameAttrs{x.ndim() - 1, lengths.hop, n_fft});
    if (window.defined() || lengths.window < n_fft) {
      frames = frames * centred(window, lengths.window, n_fft, signal.dtype());
    }
    return swapaxes((onesided ? rfft : fft)(frames, {}, -1, norm_of(options)), -2, -1);
  });
}

Tensor istft(const Tensor& x, int64_t n_fft, const StftOptions& options,
             std::optional<int64_t> length, bool return_complex) {
  constexpr std::string_view kOp = "istft";
  require((x.ndim() == 2 || x.ndim() == 3) && x.numel() > 0, kOp,
          "x must be [bins, frames] or [batch, bins, frames], and not empty; got {}", x.shape());
  const Lengths lengths = checked_lengths(kOp, n_fft, options);
  require(lengths.hop <= lengths.window, kOp, "hop_length={} exceeds win_length={}", lengths.hop,
          lengths.window);
  const bool onesided = options.onesided.value_or(true);
  const int64_t bins = onesided ? n_fft / 2 + 1 : n_fft;
  require(x.shape(-2) == bins, kOp, "n_fft={} with onesided={} needs {} bins, got the shape {}",
          n_fft, onesided ? "True" : "False", bins, x.shape());
  require(!return_complex || !onesided, kOp, "return_complex=True needs onesided=False");
  require(return_complex || !is_complex_window(options.window), kOp,
          "a complex window needs return_complex=True");
  check(length.value_or(1) > 0, kOp, "length must be positive, got {}", length.value_or(1));

  return as_one_op(kIstft, x, options.window, [&](const Tensor& x, const Tensor& window) {
    const Tensor frames =
        (return_complex ? ifft : irfft)(swapaxes(x, -2, -1), n_fft, -1, norm_of(options));
    const Tensor weights = centred(window, lengths.window, n_fft, frames.dtype());
    const Tensor sum = add_frames(frames * weights, x.ndim() - 2, lengths.hop);
    const Tensor envelope =
        add_frames(expand(weights * weights, {x.shape(-1), n_fft}), 0, lengths.hop);

    const int64_t margin = options.center ? n_fft / 2 : 0;
    const int64_t covered = sum.shape(-1) - margin;
    const int64_t kept = length ? std::min(*length, covered) : covered - margin;
    Tensor signal = narrow(sum, -1, margin, kept) /
                    apply(kCheckedEnvelope, {narrow(envelope, 0, margin, kept)});
    if (length.value_or(kept) == kept) return signal;
    Dims after(signal.ndim(), 0);
    after.back() = *length - kept;
    return pad(signal, Dims(signal.ndim(), 0), after, 0);
  });
}

}  // namespace oarlock
