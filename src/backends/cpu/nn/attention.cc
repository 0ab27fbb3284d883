// Attention in blocks, so that only one block of scores exists at a time. A block is transposed: a
// row is a key and a vector lane is a query. The softmax then needs no sums across lanes, and the
// keys and values need no transposing.
#include <algorithm>
#include <limits>

#include "backends/cpu/gemm/gemm.h"
#include "core/allocator.h"
#include "core/parallel.h"
#include "op/attrs/linalg.h"
#include "op/kernel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/nn/attention.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/simd-inl.h"
#include "backends/cpu/simd/transpose-inl.h"
#include "backends/cpu/simd/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kBlockKeys = 128;
constexpr int64_t kMaxBlockQueries = 64;
template <class T>
constexpr T kHidden = -std::numeric_limits<T>::infinity();

// exp(x) for x <= 0. Negligible weights become zero, since subnormal ones would slow the products.
template <class T>
HWY_INLINE Vec<T> weight_of(Vec<T> x) {
  const auto negligible = hn::Lt(x, splat<T>(sizeof(T) == 4 ? -60 : -600));
  return hn::IfThenZeroElse(negligible, moderate_exp(hn::IfThenZeroElse(negligible, x)));
}

// One head of a [batch, sequence, heads, dim] tensor, from the position `first` on.
template <class T>
MatrixView<T> head_of(const Tensor& x, int64_t batch, int64_t head, int64_t first) {
  const Dims& strides = x.strides();
  return {host_data<T>(x) + batch * strides[0] + first * strides[1] + head * strides[2], strides[1],
          strides[3]};
}

// The same of an output, whose rows are contiguous.
template <class T>
struct Rows {
  Rows(const Tensor& x, int64_t batch, int64_t head, int64_t first)
      : data(const_cast<T*>(head_of<T>(x, batch, head, first).data)), stride(x.strides()[1]) {}
  T* operator[](int64_t row) const { return data + row * stride; }

  T* data;
  int64_t stride;
};

struct Sizes {
  explicit Sizes(const OpCall& call)
      : batch(call.in(0).shape()[0]),
        queries(call.in(0).shape()[1]),
        heads(call.in(0).shape()[2]),
        dim(call.in(0).shape()[3]),
        keys(call.in(2).shape()[1]),
        key_heads(call.in(2).shape()[2]),
        value_dim(call.in(2).shape()[3]),
        is_causal(call.attrs.as<AttentionAttrs>().is_causal),
        // Narrow blocks follow the diagonal more closely, which matters for short sequences.
        block_queries(is_causal && queries <= 256 ? 2 * kLanes<float> : kMaxBlockQueries),
        blocks(ceil_div(queries, block_queries)) {}

  int64_t block_work() const {
    return 1024 +
           checked_multiply(std::min(queries, block_queries) * keys, 16 + dim + value_dim) / 32;
  }

  int64_t batch, queries, heads, dim, keys, key_heads, value_dim;
  bool is_causal;
  int64_t block_queries, blocks;
};

// One thread's view of a block of queries, and its scores against one block of keys after another.
template <class T>
class QueryBlock {
 public:
  QueryBlock(const OpCall& call, const Sizes& sizes)
      : call_(call),
        sizes_(sizes),
        scale_(static_cast<T>(call.attrs.as<AttentionAttrs>().scale)),
        transposed_(checked_multiply(sizes.dim + sizes.value_dim, sizes.block_queries)),
        scores_(2 * kBlockKeys * sizes.block_queries) {}

  void select(int64_t batch, int64_t head, int64_t block) {
    batch_ = batch;
    head_ = head;
    key_head_ = head / (sizes_.heads / sizes_.key_heads);
    first_ = block * sizes_.block_queries;
    count_ = std::min(sizes_.block_queries, sizes_.queries - first_);
    width_ = ceil_div(count_, kLanes<T>) * kLanes<T>;
    visible_keys_ = sizes_.is_causal ? std::min(sizes_.keys, first_ + count_) : sizes_.keys;
    T* queries = transposed_.data();
    pack_matrix(own(0).transposed(), sizes_.dim, count_, queries, width_);
    const Vec<T> scale = splat(scale_);
    for (int64_t i = 0; i < sizes_.dim * width_; i += kLanes<T>) {
      store<T>(hn::Mul(load(queries + i), scale), queries + i);
    }
  }

  void forward() {
    const Rows<T> out(call_.out(0), batch_, head_, first_);
    std::fill_n(peak_, width_, kHidden<T>);
    std::fill_n(factor_, width_, T{0});
    for (int64_t key = 0; key < visible_keys_; key += kBlockKeys) {
      const int64_t keys = compute_scores(key);
      alignas(64) T decay[kMaxBlockQueries];
      for (int64_t j = 0; j < width_; j += kLanes<T>) update_softmax(j, keys, decay);
      if (key > 0) scale_rows(out, decay);
      gemm(Gemm<T>{count_,
                   sizes_.value_dim,
                   keys,
                   {scores_.data(), 1, width_},
                   shared(2, key),
                   out.data,
                   out.stride,
                   key > 0});
    }
    for (int64_t j = 0; j < width_; j += kLanes<T>) {
      store<T>(hn::Div(splat(T{1}), load(factor_ + j)), factor_ + j);
    }
    scale_rows(out, factor_);
    T* statistics = statistics_in(call_.out(1));
    std::copy_n(peak_, count_, statistics);
    std::copy_n(factor_, count_, statistics + sizes_.queries);
  }

  // Writes the gradient of these queries, and adds to those of the keys and values.
  void backward() {
    const T* statistics = statistics_in(call_.in(5));
    pack_matrix<T>({statistics, 0, 1}, 1, count_, peak_, 0);
    pack_matrix<T>({statistics + sizes_.queries, 0, 1}, 1, count_, factor_, 0);
    const MatrixView<T> g = own(6);
    T* transposed_g = transposed_.data() + sizes_.dim * width_;
    pack_matrix(g.transposed(), sizes_.value_dim, count_, transposed_g, width_);
    alignas(64) T mean[kMaxBlockQueries];
    compute_mean_weight_grads(transposed_g, mean);

    const Rows<T> query_grad(call_.out(0), batch_, head_, first_);
    const MatrixView<T> weights{scores_.data(), width_, 1};
    const MatrixView<T> score_grads{spare(), width_, 1};
    for (int64_t key = 0; key < visible_keys_; key += kBlockKeys) {
      const int64_t keys = compute_scores(key);
      gemm(Gemm<T>{keys,
                   width_,
                   sizes_.value_dim,
                   shared(2, key),
                   {transposed_g, width_, 1},
                   spare(),
                   width_});
      for (int64_t j = 0; j < width_; j += kLanes<T>) differentiate_softmax(j, keys, mean);
      const Rows<T> key_grad(call_.out(1), batch_, key_head_, key);
      const Rows<T> value_grad(call_.out(2), batch_, key_head_, key);
      gemm(Gemm<T>{keys, sizes_.value_dim, count_, weights, g, value_grad.data, value_grad.stride,
                   true});
      gemm(Gemm<T>{keys, sizes_.dim, count_, score_grads, own(0), key_grad.data, key_grad.stride,
                   true});
      gemm(Gemm<T>{count_, sizes_.dim, keys, score_grads.transposed(), shared(1, key),
                   query_grad.data, query_grad.stride, key > 0});
    }
  }

 private:
  // The rows of an input that belong to these queries, or to the keys from `key` on.
  MatrixView<T> own(int input) const { return head_of<T>(call_.in(input), batch_, head_, first_); }
  MatrixView<T> shared(int input, int64_t key) const {
    return head_of<T>(call_.in(input), batch_, key_head_, key);
  }
  T* statistics_in(const Tensor& x) const {
    return host_data<T>(x) + (batch_ * sizes_.heads + head_) * 2 * sizes_.queries + first_;
  }
  // A second block as large as that of the scores.
  T* spare() const { return scores_.data() + kBlockKeys * width_; }

  // Returns the number of keys in the block that starts at `key`.
  int64_t compute_scores(int64_t key) {
    const int64_t keys = std::min(kBlockKeys, visible_keys_ - key);
    const int64_t width = width_;
    T* scores = scores_.data();
    gemm(Gemm<T>{
        keys, width, sizes_.dim, shared(1, key), {transposed_.data(), width, 1}, scores, width});
    if (const Tensor& mask = call_.in(3); mask.defined()) {
      const Dims& strides = mask.strides();
      const MatrixView<T> all{host_data<T>(mask) + batch_ * strides[0] + head_ * strides[1],
                              strides[3], strides[2]};
      T* added = spare();
      pack_matrix(all.from(key, first_), keys, count_, added, width);
      for (int64_t i = 0; i < keys * width; i += kLanes<T>) {
        store<T>(hn::Add(load(scores + i), load(added + i)), scores + i);
      }
    }
    if (sizes_.is_causal) {
      const int64_t diagonal = first_ - key;
      for (int64_t row = std::max<int64_t>(diagonal + 1, 0); row < keys; ++row) {
        for (int64_t j = 0; j < row - diagonal; j += kLanes<T>) {
          T* at = scores + row * width + j;
          const auto earlier = hn::FirstN(Tag<T>(), row - diagonal - j);
          store<T>(hn::IfThenElse(earlier, splat(kHidden<T>), load(at)), at);
        }
      }
    }
    return keys;
  }

  // Turns a vector of queries' scores into weights, relative to the largest score so far. `decay`
  // gets the factor that brings the sums of earlier blocks to that level.
  void update_softmax(int64_t j, int64_t keys, T* decay) {
    const int64_t width = width_;
    T* scores = scores_.data() + j;
    const Vec<T> old_peak = load(peak_ + j);
    Vec<T> even = old_peak;
    Vec<T> odd = load(scores + (keys - 1) * width);
    for (int64_t row = 0; row + 1 < keys; row += 2) {
      even = hn::Max(even, load(scores + row * width));
      odd = hn::Max(odd, load(scores + (row + 1) * width));
    }
    const Vec<T> peak = hn::Max(even, odd);
    // While every key so far is hidden, the weights are zero rather than NaN.
    const Vec<T> level = hn::IfThenZeroElse(hn::Eq(peak, splat(kHidden<T>)), peak);
    Vec<T> total = splat(T{0});
    for (int64_t row = 0; row < keys; ++row) {
      const Vec<T> weight = weight_of<T>(hn::Sub(load(scores + row * width), level));
      store<T>(weight, scores + row * width);
      total = hn::Add(total, weight);
    }
    const Vec<T> kept = weight_of<T>(hn::Sub(old_peak, level));
    store<T>(kept, decay + j);
    store<T>(peak, peak_ + j);
    store<T>(hn::MulAdd(load(factor_ + j), kept, total), factor_ + j);
  }

  void scale_rows(const Rows<T>& out, const T* factors) const {
    for (int64_t row = 0; row < count_; ++row) {
      const Vec<T> factor = splat(factors[row]);
      const auto scaled = [&](Vec<T> x) HWY_ATTR { return hn::Mul(x, factor); };
      map_vectors(out[row], sizes_.value_dim, scaled, out[row]);
    }
  }

  // The weighted mean of the gradients of a query's weights is its output times that one's
  // gradient.
  void compute_mean_weight_grads(const T* transposed_g, T* mean) {
    std::fill_n(mean, width_, T{0});
    for (int64_t first = 0; first < sizes_.value_dim; first += kBlockKeys) {
      const int64_t rows = std::min(kBlockKeys, sizes_.value_dim - first);
      pack_matrix(own(4).transposed().from(first, 0), rows, count_, spare(), width_);
      for (int64_t j = 0; j < width_; j += kLanes<T>) {
        Vec<T> total = load(mean + j);
        for (int64_t i = j; i < rows * width_; i += width_) {
          total = hn::MulAdd(load(spare() + i), load(transposed_g + first * width_ + i), total);
        }
        store<T>(total, mean + j);
      }
    }
  }

  // Turns scores into weights, and the weights' gradients into those of the unscaled scores.
  void differentiate_softmax(int64_t j, int64_t keys, const T* means) {
    const int64_t width = width_;
    T* scores = scores_.data();
    T* grads = spare();
    const Vec<T> peak = load(peak_ + j);
    const Vec<T> factor = load(factor_ + j);
    const Vec<T> mean = load(means + j);
    const Vec<T> scale = splat(scale_);
    for (int64_t i = j; i < keys * width; i += width) {
      const Vec<T> weight = hn::Mul(weight_of<T>(hn::Sub(load(scores + i), peak)), factor);
      store<T>(weight, scores + i);
      store<T>(hn::Mul(weight, hn::Mul(hn::Sub(load(grads + i), mean), scale)), grads + i);
    }
  }

  // For each query, the largest score, and the sum of the weights or, at the end, its reciprocal.
  alignas(64) T peak_[kMaxBlockQueries] = {};
  alignas(64) T factor_[kMaxBlockQueries] = {};
  const OpCall& call_;
  const Sizes& sizes_;
  T scale_;
  Scratch<T> transposed_;  // The scaled queries, then the output's gradient.
  Scratch<T> scores_;
  int64_t batch_ = 0, head_ = 0, key_head_ = 0;
  int64_t first_ = 0, count_ = 0;
  int64_t width_ = 0;  // `count_`, rounded up to whole vectors.
  int64_t visible_keys_ = 0;
};

template <class T>
void forward_blocks(const OpCall& call, const Sizes& sizes, int64_t begin, int64_t end) {
  QueryBlock<T> block(call, sizes);
  for (int64_t i = begin; i < end; ++i) {
    // Late causal blocks see more keys. Taking them from both ends in turn evens out the threads.
    const int64_t turn = i % sizes.blocks;
    const int64_t head = i / sizes.blocks;
    block.select(head / sizes.heads, head % sizes.heads,
                 turn % 2 == 0 ? turn / 2 : sizes.blocks - 1 - turn / 2);
    block.forward();
  }
}

// One thread has all the queries of a key head, since they add to the same gradients.
template <class T>
void backward_heads(const OpCall& call, const Sizes& sizes, int64_t begin, int64_t end) {
  QueryBlock<T> block(call, sizes);
  const int64_t group = sizes.heads / sizes.key_heads;
  for (int64_t i = begin; i < end; ++i) {
    const int64_t batch = i / sizes.key_heads;
    const int64_t key_head = i % sizes.key_heads;
    for (const int output : {1, 2}) {
      const Rows<T> grad(call.out(output), batch, key_head, 0);
      const int64_t dim = call.out(output).shape()[3];
      const auto zero = []() HWY_ATTR { return splat(T{0}); };
      for (int64_t key = 0; key < sizes.keys; ++key) map_vectors(grad[key], dim, zero);
    }
    for (int64_t turn = 0; turn < group * sizes.blocks; ++turn) {
      block.select(batch, key_head * group + turn / sizes.blocks, turn % sizes.blocks);
      block.backward();
    }
  }
}

}  // namespace

void attention(const OpCall& call) {
  const Sizes sizes(call);
  const auto run = call.out().dtype() == kFloat32 ? forward_blocks<float> : forward_blocks<double>;
  parallel_for(sizes.batch * sizes.heads * sizes.blocks, sizes.block_work(),
               [&](int64_t begin, int64_t end) { run(call, sizes, begin, end); });
}

void attention_grad(const OpCall& call) {
  const Sizes sizes(call);
  const auto run = call.out().dtype() == kFloat32 ? backward_heads<float> : backward_heads<double>;
  const int64_t blocks = sizes.heads / sizes.key_heads * sizes.blocks;
  parallel_for(sizes.batch * sizes.key_heads, checked_multiply(2 * blocks, sizes.block_work()),
               [&](int64_t begin, int64_t end) { run(call, sizes, begin, end); });
}

}  // namespace oarlock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock::cpu {
namespace {

HWY_EXPORT(attention);
HWY_EXPORT(attention_grad);

const RegisterKernels kKernels{
    {"attention", kFloats,
     [](const OpCall& call) {
       HWY_DYNAMIC_DISPATCH(attention)
       (call);
     },
     kAllInputs, true},
    {"attention_grad", kFloats,
     [](const OpCall& call) {
       HWY_DYNAMIC_DISPATCH(attention_grad)
       (call);
     },
     kAllInputs & ~input(5), true},
};

}  // namespace
}  // namespace oarlock::cpu
#endif
