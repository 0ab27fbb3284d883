#include "backends/onednn/partition.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/parallel.h"
#include "core/shape.h"

namespace oarlock::onednn {
namespace {

constexpr int64_t kChannelBlock = 32;  // oneDNN's kernels are slower on fewer.

// Of `count` nearly equal ranges of [0, size). The first is among the longest.
std::pair<int64_t, int64_t> range_of(int64_t size, int64_t count, int64_t index) {
  return {ceil_div(size * index, count), ceil_div(size * (index + 1), count)};
}

// The product of `size` over the window's axes, from `first_axis` on.
int64_t volume(const Window& window, int64_t WindowAxis::*size, int first_axis = 0) {
  int64_t result = 1;
  for (int i = first_axis; i < kWindowAxes; ++i) result *= window[i].*size;
  return result;
}

int64_t Convolution::*cut_channels(Pass pass) {
  return pass == Pass::kInputGradient ? &Convolution::input_channels
                                      : &Convolution::output_channels;
}

// Narrows `axis` to a band of the rows that the pass writes or sums over, and to the rows on the
// other side that it reads for them. Returns the first input row and the first output row.
std::pair<int64_t, int64_t> narrow(WindowAxis& axis, Pass pass, int64_t bands, int64_t band) {
  auto [first_input, input_end] = range_of(axis.input, bands, band);
  auto [first_output, output_end] = range_of(axis.output, bands, band);
  if (pass == Pass::kInputGradient) {
    const int64_t first_start = std::max<int64_t>(first_input + axis.before - axis.span(1) + 1, 0);
    first_output = ceil_div(first_start, axis.stride);
    output_end = std::min(axis.output, ceil_div(input_end + axis.before, axis.stride));
  } else {
    first_input = std::max<int64_t>(first_output * axis.stride - axis.before, 0);
    input_end = std::min(axis.input, axis.span(output_end) - axis.before);
  }
  axis.before += first_input - first_output * axis.stride;
  axis.input = input_end - first_input;
  axis.output = output_end - first_output;
  return {first_input, first_output};
}

}  // namespace

int64_t input_pixels(const Convolution& problem) {
  return problem.batch * volume(problem.window, &WindowAxis::input);
}

int64_t output_pixels(const Convolution& problem) {
  return problem.batch * volume(problem.window, &WindowAxis::output);
}

Partition::Partition(const Convolution& whole, int threads) : whole_(whole) {
  while (row_axis_ + 1 < kWindowAxes && whole.window[row_axis_] == WindowAxis{}) ++row_axis_;
  double least = work_of(cut_);
  threads = static_cast<int>(std::min<double>(threads, least / kWorkPerThread));
  const auto consider = [&](const Cut& cut) {
    const int64_t rounds = ceil_div(cut.images * cut.rows * cut.channels, threads);
    if (const double time = static_cast<double>(rounds) * work_of(cut); time < least) {
      least = time;
      cut_ = cut;
    }
  };
  const int64_t blocks =
      whole.groups > 1 ? 1 : ceil_div(whole.*cut_channels(whole.pass), kChannelBlock);
  for (int64_t channels = 1; channels <= std::min<int64_t>(threads, blocks); ++channels) {
    const int64_t regions = threads / channels;
    consider({std::min(regions, whole.batch), 1, channels});
    // One band for each thread, or as many as leave no thread idle in the last round.
    for (const int64_t bands : {regions / whole.batch, regions / std::gcd(regions, whole.batch)}) {
      const int64_t rows = std::min(bands, most_bands());
      if (rows > 1) consider({whole.batch, rows, channels});
    }
  }
}

// Every band must reach rows on the other side, and must not start between two windows.
int64_t Partition::most_bands() const {
  const WindowAxis& axis = whole_.window[row_axis_];
  const int64_t window = axis.span(1);
  const int64_t after = axis.span(axis.output) - axis.input - axis.before;
  if (axis.stride > window || std::max(axis.before, after) >= window) return 1;
  return std::min(axis.input, axis.output) / window;
}

Piece Partition::piece(const Cut& cut, int64_t index) const {
  Piece piece{whole_, index / cut.channels};
  const auto [first_image, image_end] = range_of(whole_.batch, cut.images, piece.region / cut.rows);
  piece.problem.batch = image_end - first_image;
  const Window& window = whole_.window;
  piece.first_input_pixel = first_image * volume(window, &WindowAxis::input);
  piece.first_output_pixel = first_image * volume(window, &WindowAxis::output);
  if (cut.rows > 1) {
    const auto [input_row, output_row] =
        narrow(piece.problem.window[row_axis_], whole_.pass, cut.rows, piece.region % cut.rows);
    piece.first_input_pixel += input_row * volume(window, &WindowAxis::input, row_axis_ + 1);
    piece.first_output_pixel += output_row * volume(window, &WindowAxis::output, row_axis_ + 1);
  }
  int64_t& channels = piece.problem.*cut_channels(whole_.pass);
  const auto [first_block, block_end] =
      range_of(ceil_div(channels, kChannelBlock), cut.channels, index % cut.channels);
  piece.first_channel = first_block * kChannelBlock;
  channels = std::min(channels, block_end * kChannelBlock) - piece.first_channel;
  return piece;
}

// That of the first piece, which is about the largest.
double Partition::work_of(const Cut& cut) const {
  constexpr double kProductsPerUnit = 12;
  constexpr double kReorderPerWeight = 4;
  constexpr double kAdditionPerWeight = 2;
  constexpr double kCopyPerElement = 2;
  const Convolution p = piece(cut, 0).problem;
  const int64_t weights =
      p.input_channels / p.groups * p.output_channels * volume(p.window, &WindowAxis::kernel);
  const int64_t inputs = input_pixels(p) * p.input_channels;
  const int64_t outputs = output_pixels(p) * p.output_channels;
  double work =
      inputs + outputs + weights * (output_pixels(p) / kProductsPerUnit + kReorderPerWeight);
  if (p.pass == Pass::kWeightGradient && cut.images * cut.rows > 1) {
    work += kAdditionPerWeight * weights;
  }
  if (cut.channels > 1)
    work += kCopyPerElement * (p.pass == Pass::kInputGradient ? inputs : outputs);
  return work;
}

}  // namespace oarlock::onednn
