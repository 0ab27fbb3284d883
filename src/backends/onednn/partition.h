// Cuts one pass of a convolution into smaller convolutions, which oneDNN runs on one thread each.
//
// A piece has some of the images, or a band of one image's rows, and some of the result's channels.
// Pieces with the same channels each reorder the same weights, and their weight gradients must be
// added. Pieces with only some channels need a dense copy of them. The cut with the least estimated
// time wins.
#pragma once

#include "backends/onednn/module.h"

namespace oarlock::onednn {

struct Piece {
  Convolution problem;
  int64_t region;  // Which of the sets of images or rows it has.
  int64_t first_input_pixel;
  int64_t first_output_pixel;
  int64_t first_channel;  // Of the input for its gradient, and else of the output.
};

class Partition {
 public:
  Partition(const Convolution& whole, int threads);

  int64_t size() const { return regions() * cut_.channels; }
  int64_t regions() const { return cut_.images * cut_.rows; }
  Piece operator[](int64_t index) const { return piece(cut_, index); }
  // For parallel_for.
  int64_t work_per_piece() const { return static_cast<int64_t>(work_of(cut_)); }

 private:
  // How many ranges each is cut into. Rows are cut only where each range of images has one.
  struct Cut {
    int64_t images = 1;
    int64_t rows = 1;
    int64_t channels = 1;
  };

  Piece piece(const Cut& cut, int64_t index) const;
  double work_of(const Cut& cut) const;
  int64_t most_bands() const;

  Convolution whole_;
  int row_axis_ = 0;  // The outermost axis of the window that is in use.
  Cut cut_;
};

// In all the images of `problem`.
int64_t input_pixels(const Convolution& problem);
int64_t output_pixels(const Convolution& problem);

}  // namespace oarlock::onednn
