#include "transforms/cast_policy.h"

#include <algorithm>
#include <array>
#include <set>

#include "core/check.h"
#include "core/locks.h"

namespace oarlock {
namespace {

using amp::Level;

constexpr std::array kWhite = {"matmul", "linear", "einsum", "conv", "conv_transpose", "attention"};

constexpr std::array kBlack = {"embedding", "interpolate", "scatter"};

// These overflow or lose too much in 16 bits.
constexpr std::array kBlackAtO1 = {
    "acos",          "asin",
    "atanh",         "cosh",
    "cross_entropy", "cumprod",
    "cumsum",        "exp",
    "expm1",         "group_norm",
    "layer_norm",    "log",
    "log10",         "log2",
    "log_loss",      "log_softmax",
    "logistic_loss", "mean",
    "nll_loss",      "norm",
    "pow",           "prod",
    "reciprocal",    "rsqrt",
    "sinh",          "smooth_l1_loss",
    "softmax",       "softplus",
    "square",        "sum",
    "tan",           "tanhshrink",
    "var",
};

// A name in Paddle, and an op that it stands for here beside any of the same name.
constexpr auto kPaddleNames = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"bce_loss", "binary_cross_entropy"},
    {"bicubic_interp_v2", "interpolate"},
    {"bilinear_interp_v2", "interpolate"},
    {"bmm", "matmul"},
    {"brelu", "hardtanh"},
    {"conv2d", "conv"},
    {"conv2d_transpose", "conv_transpose"},
    {"conv3d", "conv"},
    {"conv3d_transpose", "conv_transpose"},
    {"cross_entropy2", "cross_entropy"},
    {"cross_entropy_with_softmax", "cross_entropy"},
    {"depthwise_conv2d", "conv"},
    {"dist", "norm"},
    {"elementwise_add", "add"},
    {"elementwise_div", "divide"},
    {"elementwise_max", "maximum"},
    {"elementwise_min", "minimum"},
    {"elementwise_mod", "remainder"},
    {"elementwise_mul", "multiply"},
    {"elementwise_pow", "pow"},
    {"elementwise_sub", "subtract"},
    {"flash_attn", "attention"},
    {"frobenius_norm", "norm"},
    {"gather", "index"},
    {"gather_nd", "index"},
    {"gelu", "gelu_tanh"},
    {"hard_sigmoid", "hardsigmoid"},
    {"hard_swish", "hardswish"},
    {"huber_loss", "smooth_l1_loss"},
    {"index_select", "index"},
    {"kldiv_loss", "kl_div"},
    {"linear_interp_v2", "interpolate"},
    {"linear_v2", "linear"},
    {"lookup_table", "embedding"},
    {"lookup_table_v2", "embedding"},
    {"matmul", "linear"},
    {"matmul_v2", "linear"},
    {"matmul_v2", "matmul"},
    {"max_pool2d_with_index", "max_pool2d"},
    {"mul", "linear"},
    {"mul", "matmul"},
    {"nearest_interp_v2", "interpolate"},
    {"p_norm", "norm"},
    {"pnorm", "norm"},
    {"pool2d", "avg_pool2d"},
    {"pool2d", "max_pool2d"},
    {"reduce_max", "max"},
    {"reduce_mean", "mean"},
    {"reduce_min", "min"},
    {"reduce_prod", "prod"},
    {"reduce_sum", "sum"},
    {"relu6", "hardtanh"},
    {"sigmoid_cross_entropy_with_logits", "logistic_loss"},
    {"softmax_with_cross_entropy", "cross_entropy"},
    {"stack", "concat"},
    {"swish", "silu"},
    {"take_along_axis", "take_along"},
    {"tanh_shrink", "tanhshrink"},
    {"trilinear_interp_v2", "interpolate"},
});

// mutex_of() guards it.
std::set<CastPolicy>& policies = *new std::set<CastPolicy>;

}  // namespace

CastPolicy::CastPolicy(const amp::AutoCastOptions& options) : dtype_(options.dtype) {
  if (options.level == Level::kOD) unlisted_ = kFloat32;
  if (options.level == Level::kO2 && !options.use_promote) unlisted_ = dtype_;
  for (const char* op : kWhite) list(op, dtype_);
  for (const char* op : kBlack) list(op, kFloat32);
  if (options.level == Level::kO1) {
    for (const char* op : kBlackAtO1) list(op, kFloat32);
  }
  for (const std::string& name : options.white_list) list(name, dtype_);
  // Last, so that it wins where two of Paddle's ops are one here.
  for (const std::string& name : options.black_list) list(name, kFloat32);
}

void CastPolicy::list(std::string_view name, DType dtype) {
  listed_[std::string(name)] = dtype;
  for (const auto& [paddle_name, op] : kPaddleNames) {
    if (paddle_name == name) listed_[std::string(op)] = dtype;
  }
}

const CastPolicy* CastPolicy::of(const amp::AutoCastOptions& options) {
  for (const std::string& name : options.white_list) {
    check(std::ranges::count(options.black_list, name) == 0, "auto_cast",
          "'{}' is on both the white and the black list", name);
  }
  if (options.level == Level::kO0) return nullptr;
  check(is_half(options.dtype), "auto_cast", "dtype must be float16 or bfloat16, got {}",
        options.dtype);
  CastPolicy policy(options);
  const std::lock_guard lock(mutex_of(&policies));
  return &*policies.insert(std::move(policy)).first;
}

std::optional<DType> CastPolicy::dtype_for(std::string_view op) const {
  const auto found = listed_.find(op);
  return found != listed_.end() ? found->second : unlisted_;
}

}  // namespace oarlock
