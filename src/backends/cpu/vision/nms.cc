// Non-maximum suppression. Results of varying length fill their tensors from the front, and zeros
// follow.
#include <numeric>

#include "backends/cpu/vision/images.h"
#include "backends/cpu/vision/suppression.h"
#include "op/attrs/detection.h"

namespace oarlock::cpu {
namespace {

template <class T>
void nms_mask(const OpCall& call) {
  const int64_t count = call.in(0).shape(0);
  const auto* groups = call.input<int64_t>(1);
  const auto group_of = [&](int64_t i) { return groups != nullptr ? groups[i] : 0; };
  std::vector<int64_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, group_of);
  std::vector<int64_t> starts;
  for (int64_t i = 0; i < count; ++i) {
    if (i == 0 || group_of(order[i]) != group_of(order[i - 1])) starts.push_back(i);
  }
  const int64_t group_count = std::ssize(starts);
  starts.push_back(count);
  bool* is_kept = call.output<bool>();
  std::fill_n(is_kept, count, false);
  const Suppression<T> rule{.threshold = static_cast<T>(call.attrs.as<NmsAttrs>().iou_threshold),
                            .nan_suppresses = false};
  const int64_t typical = count / std::max<int64_t>(group_count, 1);
  parallel_for(group_count, typical * typical, [&](int64_t begin, int64_t end) {
    for (int64_t group = begin; group < end; ++group) {
      std::vector<Box<T>> boxes;
      for (int64_t i = starts[group]; i < starts[group + 1]; ++i) {
        boxes.push_back(Box<T>::at(call.input<T>(0) + 4 * order[i]));
      }
      for (const int64_t i : suppress(boxes, rule)) is_kept[order[starts[group] + i]] = true;
    }
  });
}

// The operands of multiclass_nms and matrix_nms. A candidate's index counts all boxes of the batch.
template <class T>
class Detector {
 public:
  using Candidates = std::vector<Candidate<T>>;

  explicit Detector(const OpCall& call)
      : attrs(call.attrs.as<DetectionAttrs>()),
        has_box_per_class(call.in(1).ndim() == 2),
        call_(call),
        classes_(call.in(1).shape(1)),
        images_(call.out(2).numel()) {
    if (has_box_per_class) starts_ = image_starts(call.in(2), call.in(1).shape(0));
  }

  Box<T> box_of(const Candidate<T>& candidate) const {
    return Box<T>::at(call_.input<T>(0) + 4 * candidate.index);
  }

  // `select` thins out one class's candidates; `arrange` orders the best of an image's.
  template <class Select, class Arrange>
  void run(const Select& select, const Arrange& arrange) const {
    const int64_t lists = call_.in(1).numel() > 0 ? images_ * classes_ : 0;
    std::vector<Candidates> by_class(lists);
    parallel_for(lists, 16 * call_.in(1).numel() / std::max<int64_t>(lists, 1),
                 [&](int64_t begin, int64_t end) {
                   for (int64_t i = begin; i < end; ++i) {
                     if (i % classes_ == attrs.background_label) continue;
                     by_class[i] = select(candidates(i / classes_, i % classes_));
                   }
                 });
    T* rows = call_.output<T>(0);
    auto* index = call_.output<int32_t>(1);
    std::fill_n(rows, call_.out(0).numel(), 0);
    std::fill_n(index, call_.out(1).numel(), 0);
    for (int64_t image = 0; image < images_; ++image) {
      Candidates all;
      for (int64_t i = image * classes_; i < std::min(lists, (image + 1) * classes_); ++i) {
        all.insert(all.end(), by_class[i].begin(), by_class[i].end());
      }
      keep_best(all, attrs.keep_top_k);
      arrange(all);
      call_.output<int32_t>(2)[image] = static_cast<int32_t>(all.size());
      for (const Candidate<T>& candidate : all) {
        rows[0] = static_cast<T>(candidate.label);
        rows[1] = candidate.score;
        box_of(candidate).store(rows + 2);
        rows += 6;
        *index++ = static_cast<int32_t>(candidate.index);
      }
    }
  }

  const DetectionAttrs attrs;
  const bool has_box_per_class;

 private:
  Candidates candidates(int64_t image, int64_t label) const {
    const T* scores = call_.input<T>(1);
    const auto threshold = static_cast<T>(attrs.score_threshold);
    Candidates found;
    if (has_box_per_class) {
      for (int64_t row = starts_[image]; row < starts_[image + 1]; ++row) {
        const int64_t index = row * classes_ + label;
        if (scores[index] > threshold) found.push_back({scores[index], index, label});
      }
    } else {
      const int64_t boxes = call_.in(1).shape(2);
      scores += (image * classes_ + label) * boxes;
      for (int64_t i = 0; i < boxes; ++i) {
        if (scores[i] > threshold) found.push_back({scores[i], image * boxes + i, label});
      }
    }
    keep_best(found, attrs.nms_top_k);
    return found;
  }

  const OpCall& call_;
  int64_t classes_;
  int64_t images_;
  std::vector<int64_t> starts_;
};

template <class T>
void multiclass_nms(const OpCall& call) {
  const Detector<T> detector(call);
  const DetectionAttrs& attrs = detector.attrs;
  const Suppression<T> rule{static_cast<T>(attrs.threshold), static_cast<T>(attrs.pixel_offset),
                            static_cast<T>(attrs.eta), attrs.keep_top_k};
  const auto select = [&](const std::vector<Candidate<T>>& candidates) {
    std::vector<Box<T>> boxes;
    boxes.reserve(candidates.size());
    for (const Candidate<T>& candidate : candidates) boxes.push_back(detector.box_of(candidate));
    std::vector<Candidate<T>> kept;
    for (const int64_t i : suppress(boxes, rule)) kept.push_back(candidates[i]);
    return kept;
  };
  detector.run(select, [&](std::vector<Candidate<T>>& best) {
    std::ranges::stable_sort(best, {}, [&](const Candidate<T>& candidate) {
      return std::pair(candidate.label, detector.has_box_per_class ? candidate.index : 0);
    });
  });
}

template <class T>
void matrix_nms(const OpCall& call) {
  const Detector<T> detector(call);
  const DetectionAttrs& attrs = detector.attrs;
  const auto offset = static_cast<T>(attrs.pixel_offset);
  const auto sigma = static_cast<T>(attrs.gaussian_sigma);
  const auto select = [&](const std::vector<Candidate<T>>& candidates) {
    std::vector<Candidate<T>> kept;
    BoxColumns<T> better;
    std::vector<T> worst;  // For each box, its largest overlap with a better one.
    std::vector<T> ratios(candidates.size());
    for (Candidate<T> candidate : candidates) {
      const Box<T> box = detector.box_of(candidate);
      for (int64_t i = 0; i < better.size(); ++i) ratios[i] = overlap(box, better[i], offset);
      T largest = 0;
      T decay = attrs.use_gaussian != 0 ? 0 : 1;  // The Gaussian's is a logarithm.
      for (int64_t i = 0; i < better.size(); ++i) {
        largest = std::max(largest, ratios[i]);
        decay = std::min(decay, attrs.use_gaussian != 0
                                    ? (worst[i] * worst[i] - ratios[i] * ratios[i]) * sigma
                                    : (1 - ratios[i]) / (1 - worst[i]));
      }
      better.push_back(box);
      worst.push_back(largest);
      candidate.score *= attrs.use_gaussian != 0 ? std::exp(decay) : decay;
      if (candidate.score > static_cast<T>(attrs.threshold)) kept.push_back(candidate);
    }
    return kept;
  };
  detector.run(select, [](const std::vector<Candidate<T>>& /*best*/) {});
}

template <class T>
struct Proposal {
  Box<T> box;
  T score;
};

// The inputs are the scores, the deltas, the images' sizes, the anchors and the variances.
template <class T>
std::vector<Proposal<T>> propose(const OpCall& call, int64_t image) {
  const auto& attrs = call.attrs.as<ProposalAttrs>();
  const int64_t anchors = call.in(0).shape(1);
  const int64_t cells = product(call.in(0).shape(), 2, 4);
  const T* scores = call.input<T>(0) + image * anchors * cells;
  const T* deltas = call.input<T>(1) + image * 4 * anchors * cells;
  std::vector<Candidate<T>> candidates;
  candidates.reserve(anchors * cells);
  for (int64_t anchor = 0; anchor < anchors && cells > 0; ++anchor) {
    for (int64_t cell = 0; cell < cells; ++cell) {
      const T score = scores[anchor * cells + cell];
      if (!std::isnan(score)) candidates.push_back({score, cell * anchors + anchor});
    }
  }
  keep_best(candidates, attrs.pre_nms_top_n);

  const auto offset = static_cast<T>(attrs.pixel_offset);
  const T height = call.input<T>(2)[2 * image];
  const T width = call.input<T>(2)[2 * image + 1];
  const auto least = static_cast<T>(std::max(attrs.min_size, 1.0));
  const auto largest_log = static_cast<T>(std::log(1000.0 / 16));
  const auto clipped = [&](T at, T size) { return std::max<T>(std::min(at, size - offset), 0); };
  std::vector<Box<T>> boxes;
  std::vector<Proposal<T>> all;
  for (const auto& [score, index, label] : candidates) {
    std::array<T, 4> code;
    for (int i = 0; i < 4; ++i) {
      code[i] = call.input<T>(4)[4 * index + i] *
                deltas[(index % anchors * 4 + i) * cells + index / anchors];
    }
    Box<T> box = decoded(Box<T>::at(call.input<T>(3) + 4 * index), code, offset, largest_log);
    box = {clipped(box.x1, width), clipped(box.y1, height), clipped(box.x2, width),
           clipped(box.y2, height)};
    if (!(box.width(offset) >= least && box.height(offset) >= least)) continue;
    boxes.push_back(box);
    all.push_back({box, score});
  }
  if (all.empty()) return {Proposal<T>{}};
  if (attrs.nms_thresh <= 0) return all;
  const Suppression<T> rule{static_cast<T>(attrs.nms_thresh), offset, static_cast<T>(attrs.eta),
                            attrs.post_nms_top_n};
  std::vector<Proposal<T>> kept;
  for (const int64_t i : suppress(boxes, rule)) kept.push_back(all[i]);
  return kept;
}

template <class T>
void generate_proposals(const OpCall& call) {
  const int64_t images = call.in(0).shape(0);
  std::vector<std::vector<Proposal<T>>> by_image(images);
  parallel_for(images, 16 * call.in(3).numel(), [&](int64_t begin, int64_t end) {
    for (int64_t image = begin; image < end; ++image) by_image[image] = propose<T>(call, image);
  });
  for (int i = 0; i < 2; ++i) std::fill_n(call.output<T>(i), call.out(i).numel(), 0);
  int64_t row = 0;
  for (int64_t image = 0; image < images; ++image) {
    call.output<int32_t>(2)[image] = static_cast<int32_t>(by_image[image].size());
    for (const auto& [box, score] : by_image[image]) {
      box.store(call.output<T>(0) + 4 * row);
      call.output<T>(1)[row++] = score;
    }
  }
}

void check_counts(const OpCall& call) {
  if (call.in(2).defined()) image_starts(call.in(2), call.in(1).shape(0));
}

const RegisterKernels kKernels{
    {.op = "nms", .dtypes = kFloats, .run = OARLOCK_RUN_ON_FLOATS(nms_mask), .widens_halves = true},
    {.op = "multiclass_nms",
     .dtypes = kFloats,
     .run = OARLOCK_RUN_ON_FLOATS(multiclass_nms),
     .widens_halves = true,
     .check_values = check_counts,
     .checked = input(2)},
    {.op = "matrix_nms",
     .dtypes = kFloats,
     .run = OARLOCK_RUN_ON_FLOATS(matrix_nms),
     .widens_halves = true},
    {.op = "generate_proposals",
     .dtypes = kFloats,
     .run = OARLOCK_RUN_ON_FLOATS(generate_proposals),
     .widens_halves = true},
};

}  // namespace
}  // namespace oarlock::cpu
