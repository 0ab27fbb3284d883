// Convolution through oneDNN 2 or 3. Images stay channels-last; only the weight is reordered.
#include "backends/onednn/module/convolution.h"

#include <algorithm>
#include <dnnl.hpp>
#include <list>
#include <memory>
#include <mutex>
#include <string_view>
#include <utility>

namespace oarlock::onednn {
namespace {

using dnnl::memory;
using Tag = memory::format_tag;

constexpr size_t kCachedPlans = 512;
constexpr int64_t kAlignment = 4096;

// Never destroyed, as threads may still be at work when the process exits.
const dnnl::engine& engine() {
  static const auto* const kEngine = new dnnl::engine(dnnl::engine::kind::cpu, 0);
  return *kEngine;
}

// With memory from the caller, one primitive may run on several threads at once.
dnnl::primitive_attr with_own_scratch() {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return attributes;
}

// The two versions differ in how a primitive is described.
template <class Primitive, class... Hint, class... Args>
typename Primitive::primitive_desc describe(const std::tuple<Hint...>& hint, const Args&... args) {
  using Description = typename Primitive::primitive_desc;
#if DNNL_VERSION_MAJOR >= 3
  return Description(engine(), args..., std::get<Hint>(hint)..., with_own_scratch());
#else
  return Description({args...}, with_own_scratch(), engine(), std::get<Hint>(hint)...);
#endif
}

struct Layouts {
  explicit Layouts(const Convolution& problem) {
    const bool has_depth = problem.window[0] != WindowAxis{};
    memory::dims input_sizes{problem.batch, problem.input_channels};
    memory::dims output_sizes{problem.batch, problem.output_channels};
    memory::dims weight_sizes{problem.output_channels / problem.groups,
                              problem.input_channels / problem.groups};
    if (problem.groups > 1) weight_sizes.insert(weight_sizes.begin(), problem.groups);
    for (int i = has_depth ? 0 : 1; i < kWindowAxes; ++i) {
      const WindowAxis& axis = problem.window[i];
      input_sizes.push_back(axis.input);
      output_sizes.push_back(axis.output);
      weight_sizes.push_back(axis.kernel);
      strides.push_back(axis.stride);
      gaps.push_back(axis.dilation - 1);
      before.push_back(axis.before);
      after.push_back(std::max<int64_t>(axis.span(axis.output) - axis.input - axis.before, 0));
    }
    constexpr auto kFloat = memory::data_type::f32;
    memory::dims weight_strides(weight_sizes.size(), 1);
    const size_t filter_axis = problem.groups > 1 ? 1 : 0;
    for (size_t i = weight_sizes.size() - 1; i-- > 0;) {
      weight_strides[i] =
          i == filter_axis ? problem.filter_stride : weight_strides[i + 1] * weight_sizes[i + 1];
    }
    input = {input_sizes, kFloat, has_depth ? Tag::ndhwc : Tag::nhwc};
    output = {output_sizes, kFloat, has_depth ? Tag::ndhwc : Tag::nhwc};
    weight = {weight_sizes, kFloat, weight_strides};
    any_weight = {weight_sizes, kFloat, Tag::any};
    if (problem.has_bias) bias = {{problem.output_channels}, kFloat, Tag::a};
  }

  memory::desc input, output, weight, any_weight, bias;
  memory::dims strides, gaps, before, after;
};

class Plan {
 public:
  explicit Plan(const Convolution& problem) : pass_(problem.pass), layouts_(problem) {
    constexpr auto kDirect = dnnl::algorithm::convolution_direct;
    const Layouts& l = layouts_;
    const auto forward = describe<dnnl::convolution_forward>(
        std::tuple(), dnnl::prop_kind::forward_training, kDirect, l.input, l.any_weight, l.bias,
        l.output, l.strides, l.gaps, l.before, l.after);
    if (pass_ == Pass::kForward) {
      adopt(forward, forward.weights_desc());
    } else if (pass_ == Pass::kInputGradient) {
      const auto backward = describe<dnnl::convolution_backward_data>(
          std::tuple(forward), kDirect, l.input, l.any_weight, l.output, l.strides, l.gaps,
          l.before, l.after);
      adopt(backward, backward.weights_desc());
    } else {
      const auto backward = describe<dnnl::convolution_backward_weights>(
          std::tuple(forward), kDirect, l.input, l.any_weight, l.output, l.strides, l.gaps,
          l.before, l.after);
      adopt(backward, backward.diff_weights_desc());
    }
  }

  bool is_fast() const { return static_cast<bool>(primitive_); }
  int64_t scratch_bytes() const {
    return blocked_bytes() + static_cast<int64_t>(scratch_.get_size());
  }

  void run(const ConvolutionBuffers& buffers) const {
    const dnnl::stream stream(engine());
    const auto wrap = [](const memory::desc& layout, void* data) {
      return memory(layout, engine(), data);
    };
    const memory input = wrap(layouts_.input, buffers.input);
    const memory output = wrap(layouts_.output, buffers.output);
    memory weight = wrap(layouts_.weight, buffers.weight);
    memory blocked = wrap(blocked_, buffers.scratch);
    std::unordered_map<int, memory> arguments{
        {DNNL_ARG_SCRATCHPAD,
         wrap(scratch_, static_cast<char*>(buffers.scratch) + blocked_bytes())},
        {pass_ == Pass::kInputGradient ? DNNL_ARG_DIFF_SRC : DNNL_ARG_SRC, input},
        {pass_ == Pass::kWeightGradient ? DNNL_ARG_DIFF_WEIGHTS : DNNL_ARG_WEIGHTS, blocked},
        {pass_ == Pass::kForward ? DNNL_ARG_DST : DNNL_ARG_DIFF_DST, output}};
    if (buffers.bias != nullptr) arguments[DNNL_ARG_BIAS] = wrap(layouts_.bias, buffers.bias);
    if (pass_ != Pass::kWeightGradient) reorder_.execute(stream, weight, blocked);
    primitive_.execute(stream, arguments);
    if (pass_ == Pass::kWeightGradient) reorder_.execute(stream, blocked, weight);
  }

 private:
  void adopt(const dnnl::primitive_desc& description, const memory::desc& blocked) {
    // Its reference and unfolding fallbacks are slower than the plain kernels.
    const std::string_view name = description.impl_info_str();
    if (name.starts_with("ref") || name.find("gemm:") != std::string_view::npos) return;
    blocked_ = blocked;
    scratch_ = description.scratchpad_desc();
    const bool inwards = pass_ != Pass::kWeightGradient;
    reorder_ = dnnl::reorder(
        dnnl::reorder::primitive_desc(engine(), inwards ? layouts_.weight : blocked, engine(),
                                      inwards ? blocked : layouts_.weight, with_own_scratch()));
    primitive_ = dnnl::primitive(description);
  }

  int64_t blocked_bytes() const {
    return (static_cast<int64_t>(blocked_.get_size()) / kAlignment + 1) * kAlignment;
  }

  Pass pass_;
  Layouts layouts_;
  memory::desc blocked_;
  memory::desc scratch_;
  dnnl::reorder reorder_;
  dnnl::primitive primitive_;
};

// The most recently used plans. Null stands for a problem with no fast plan.
class PlanCache {
 public:
  std::shared_ptr<const Plan> get(const Convolution& problem) {
    const std::lock_guard lock(mutex_);
    const auto found = std::find_if(entries_.begin(), entries_.end(),
                                    [&](const auto& entry) { return entry.first == problem; });
    if (found != entries_.end()) {
      entries_.splice(entries_.begin(), entries_, found);
    } else {
      entries_.emplace_front(problem, make_plan(problem));
      if (entries_.size() > kCachedPlans) entries_.pop_back();
    }
    return entries_.front().second;
  }

 private:
  static std::shared_ptr<const Plan> make_plan(const Convolution& problem) {
    try {
      auto plan = std::make_shared<const Plan>(problem);
      return plan->is_fast() ? plan : nullptr;
    } catch (const dnnl::error&) {
      return nullptr;
    }
  }

  std::mutex mutex_;
  std::list<std::pair<Convolution, std::shared_ptr<const Plan>>> entries_;
};

PlanCache& plans() {
  static auto* const kCache = new PlanCache;
  return *kCache;
}

}  // namespace

int64_t plan_convolution(const Convolution& problem) try {
  const std::shared_ptr<const Plan> plan = plans().get(problem);
  return plan ? plan->scratch_bytes() : -1;
} catch (const std::exception&) {
  return -1;
}

bool convolve(const Convolution& problem, const ConvolutionBuffers& buffers) try {
  const std::shared_ptr<const Plan> plan = plans().get(problem);
  if (plan) plan->run(buffers);
  return plan != nullptr;
} catch (const std::exception&) {
  return false;
}

}  // namespace oarlock::onednn
