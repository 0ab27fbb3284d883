// Decoding YOLOv3's predictions, and matching them with the true boxes.
#include <tuple>

#include "backends/cpu/vision/box.h"
#include "backends/cpu/vision/images.h"
#include "op/attrs/detection.h"

namespace oarlock::cpu {
namespace {

template <class T>
T sigmoid(T x) {
  return 1 / (1 + std::exp(-x));
}

// The predictions, which are input 0 and may have any strides. They are counted by image, anchor,
// row and column.
template <class T>
class Head {
 public:
  struct Cell {
    int64_t image, anchor, row, column;
  };

  Head(const OpCall& call, int64_t anchors)
      : attrs(call.attrs.as<YoloAttrs>()),
        anchors(anchors),
        rows(call.in(0).shape(2)),
        columns(call.in(0).shape(3)),
        count(call.in(0).shape(0) * anchors * rows * columns),
        data_(call.input<T>(0)),
        strides_(call.in(0).strides()) {}

  Cell cell(int64_t index) const {
    const int64_t column = take_coordinate(index, columns);
    const int64_t row = take_coordinate(index, rows);
    const int64_t anchor = take_coordinate(index, anchors);
    return {index, anchor, row, column};
  }
  T channel(const Cell& cell, int64_t c) const {
    return data_[cell.image * strides_[0] + c * strides_[1] + cell.row * strides_[2] +
                 cell.column * strides_[3]];
  }
  // One of the 5 + classes numbers of a prediction.
  T entry(const Cell& cell, int64_t i) const {
    return channel(cell, attrs.iou_aware * anchors + cell.anchor * (5 + attrs.classes) + i);
  }

  // In units in which a cell is `across` by `down`. `anchor` is a width and a height in pixels.
  Box<T> box(const Cell& cell, const int64_t* anchor, T across, T down) const {
    const auto scale = static_cast<T>(attrs.scale_x_y);
    const auto centre = [&](int64_t first, int i) {
      return static_cast<T>(first) + sigmoid(entry(cell, i)) * scale - (scale - 1) / 2;
    };
    const auto size = [&](int i) {
      return std::exp(entry(cell, 2 + i)) * static_cast<T>(anchor[i]) /
             static_cast<T>(attrs.downsample_ratio);
    };
    return Box<T>::around(centre(cell.column, 0) * across, centre(cell.row, 1) * down,
                          size(0) * across, size(1) * down);
  }

  const YoloAttrs attrs;
  const int64_t anchors, rows, columns, count;

 private:
  const T* data_;
  Dims strides_;
};

// The inputs are the predictions, the images' sizes and the anchors.
template <class T>
void yolo_box(const OpCall& call) {
  const Head<T> head(call, call.in(2).numel() / 2);
  const YoloAttrs& attrs = head.attrs;
  const auto decode = [&](const typename Head<T>::Cell& cell, T* corners, T* scores) {
    T confidence = sigmoid(head.entry(cell, 4));
    if (attrs.iou_aware != 0) {
      const auto share = static_cast<T>(attrs.iou_aware_factor);
      confidence = std::pow(confidence, 1 - share) *
                   std::pow(sigmoid(head.channel(cell, cell.anchor)), share);
    }
    if (confidence < static_cast<T>(attrs.threshold)) {
      std::fill_n(corners, 4, 0);
      std::fill_n(scores, attrs.classes, 0);
      return;
    }
    const auto height = static_cast<T>(call.input<int64_t>(1)[2 * cell.image]);
    const auto width = static_cast<T>(call.input<int64_t>(1)[2 * cell.image + 1]);
    Box<T> box = head.box(cell, call.input<int64_t>(2) + 2 * cell.anchor,
                          width / static_cast<T>(head.columns), height / static_cast<T>(head.rows));
    if (attrs.clips != 0) {
      box = {std::max<T>(box.x1, 0), std::max<T>(box.y1, 0), std::min(box.x2, width - 1),
             std::min(box.y2, height - 1)};
    }
    box.store(corners);
    for (int64_t c = 0; c < attrs.classes; ++c) {
      scores[c] = confidence * sigmoid(head.entry(cell, 5 + c));
    }
  };
  parallel_for(head.count, 20 * (5 + attrs.classes), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      decode(head.cell(i), call.output<T>(0) + 4 * i, call.output<T>(1) + attrs.classes * i);
    }
  });
}

// See kYoloTargets for the operands and results. As in Paddle, the rows set the scale of both axes.
template <class T>
void yolo_targets(const OpCall& call) {
  const std::span mask(call.input<int64_t>(4), call.in(4).numel());
  const Head<T> head(call, std::ssize(mask));
  const int64_t truths = call.in(1).shape(1);
  const auto* anchors = call.input<int64_t>(3);
  const T* boxes = call.input<T>(1);
  const auto has_area = [](const T* box) { return box[2] >= 1e-6 && box[3] >= 1e-6; };
  const auto rows = static_cast<T>(head.rows);

  T* objectness = call.output<T>(0);
  parallel_for(head.count, 100 + 10 * truths, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const auto cell = head.cell(i);
      const Box<T> predicted = head.box(cell, anchors + 2 * mask[cell.anchor], 1 / rows, 1 / rows);
      T best = 0;
      for (int64_t t = cell.image * truths; t < (cell.image + 1) * truths; ++t) {
        const T* box = boxes + 4 * t;
        if (!has_area(box)) continue;
        best = std::max(best,
                        overlap<T>(predicted, Box<T>::around(box[0], box[1], box[2], box[3]), 0));
      }
      objectness[i] = best > static_cast<T>(head.attrs.threshold) ? -1 : 0;
    }
  });

  const T pixels = rows * static_cast<T>(head.attrs.downsample_ratio);
  std::fill_n(call.output<int64_t>(1), call.out(1).numel(), 0);
  std::fill_n(call.output<T>(2), call.out(2).numel(), 0);
  for (int64_t t = 0; t < call.in(2).numel(); ++t) {
    const T* box = boxes + 4 * t;
    if (!has_area(box)) continue;
    int64_t best = 0;
    T best_overlap = 0;
    for (int64_t a = 0; a < call.in(3).numel() / 2; ++a) {
      const Box<T> anchor = Box<T>::around(0, 0, static_cast<T>(anchors[2 * a]) / pixels,
                                           static_cast<T>(anchors[2 * a + 1]) / pixels);
      const T ratio = overlap<T>(anchor, Box<T>::around(0, 0, box[2], box[3]), 0);
      if (ratio > best_overlap) std::tie(best, best_overlap) = std::pair(a, ratio);
    }
    const int64_t own = std::ranges::find(mask, best) - mask.begin();
    if (own == head.anchors) continue;
    const int64_t image = t / truths;
    const int64_t column = clamped(box[0] * static_cast<T>(head.columns), head.columns - 1);
    const int64_t row = clamped(box[1] * rows, head.rows - 1);
    const T score = call.input<T>(2)[t];
    objectness[((image * head.anchors + own) * head.rows + row) * head.columns + column] = score;
    std::ranges::copy(std::array{image, own, row, column}, call.output<int64_t>(1) + 4 * t);
    const auto log_size = [&](int i) {
      return std::log(box[2 + i] * pixels / static_cast<T>(anchors[2 * best + i]));
    };
    std::ranges::copy(
        std::array{box[0] * rows - static_cast<T>(column), box[1] * rows - static_cast<T>(row),
                   log_size(0), log_size(1), (2 - box[2] * box[3]) * score, score},
        call.output<T>(2) + 6 * t);
  }
}

const RegisterKernels kKernels{
    {.op = "yolo_box",
     .dtypes = kFloats,
     .run = OARLOCK_RUN_ON_FLOATS(yolo_box),
     .strided = input(0),
     .widens_halves = true},
    {.op = "yolo_targets",
     .dtypes = kFloats,
     .run = OARLOCK_RUN_ON_FLOATS(yolo_targets),
     .strided = input(0)},
};

}  // namespace
}  // namespace oarlock::cpu
