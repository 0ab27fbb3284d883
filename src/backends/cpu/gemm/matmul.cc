// The kernels of matmul and linear: they find the matrices in strided batches, for gemm().
#include "backends/cpu/gemm/matmul.h"

#include <algorithm>
#include <complex>

#include "backends/cpu/elementwise/strided_copy.h"
#include "backends/cpu/gemm/complex.h"
#include "backends/cpu/gemm/halves.h"
#include "backends/cpu/gemm/library.h"
#include "core/allocator.h"
#include "core/packed_weights.h"
#include "core/parallel.h"
#include "op/attrs/linalg.h"
#include "op/kernel.h"

namespace oarlock::cpu {
namespace {

void multiply(const Gemm<float>& problem) { gemm(problem); }
void multiply(const Gemm<double>& problem) { gemm(problem); }
void multiply(const Gemm<Float16>& problem) { gemm(problem); }
void multiply(const Gemm<BFloat16>& problem) { gemm(problem); }
template <class T>
void multiply(const Gemm<std::complex<T>>& problem) {
  gemm(problem);
}

// Integers are multiplied as unsigned ones, which wrap around.
template <class T>
void multiply(const Gemm<T>& problem) {
  parallel_for(problem.m, checked_multiply(problem.n, problem.k), [&](int64_t begin, int64_t end) {
    const Gemm<T> p = problem;
    for (int64_t i = begin; i < end; ++i) {
      T* c = p.c + i * p.c_row_stride;
      for (int64_t j = 0; j < p.n; ++j) c[j] = (p.accumulate ? c[j] : 0) + (p.bias ? p.bias[j] : 0);
      for (int64_t term = 0; term < p.k; ++term) {
        const T a = *p.a.from(i, term).data;
        const T* b = p.b.from(term, 0).data;
        for (int64_t j = 0; j < p.n; ++j) c[j] += a * b[j * p.b.column_stride];
      }
    }
  });
}

// An operand as a batch of matrices, each with the summed axis last. A vector is one row.
class Batch {
 public:
  Batch(const Tensor& x, bool summed_axis_last)
      : tensor_(&x), rank_(std::max(x.ndim() - 2, 0)), summed_axis_last_(summed_axis_last) {
    const int last = x.ndim() - 1;
    const int summed = summed_axis_last || last == 0 ? last : last - 1;
    terms = {x.shape()[summed], x.strides()[summed]};
    if (last > 0) rows = {x.shape()[2 * last - 1 - summed], x.strides()[2 * last - 1 - summed]};
  }

  struct Axis {
    int64_t size = 1;
    int64_t stride = 0;
  };
  Axis rows;
  Axis terms;

  int64_t count() const { return product(tensor_->shape(), 0, rank_); }

  template <class T>
  MatrixView<T> matrix(int64_t offset = 0) const {
    return {host_data<T>(*tensor_) + offset, rows.stride, terms.stride};
  }

  // Where the matrix lies that is number `index` once the batch is broadcast to `shape`.
  int64_t offset_of(int64_t index, const Shape& shape) const {
    int64_t offset = 0;
    for (int axis = rank_ - 1, outer = shape.size() - 1; axis >= 0; --axis, --outer) {
      const int64_t position = take_coordinate(index, shape[outer]);
      if (tensor_->shape()[axis] != 1) offset += position * tensor_->strides()[axis];
    }
    return offset;
  }

  // Makes one matrix of the batch, by lengthening `axis`, if the strides allow.
  bool fold_into(Axis Batch::*axis) {
    Axis folded = this->*axis;
    for (int i = rank_ - 1; i >= 0; --i) {
      const Axis outer{tensor_->shape()[i], tensor_->strides()[i]};
      if (folded.size == 1) folded.stride = outer.stride;
      if (outer.size != 1 && outer.stride != folded.size * folded.stride) return false;
      folded.size *= outer.size;
    }
    this->*axis = folded;
    rank_ = 0;
    return true;
  }

  // The length that fold_or_copy_into() would leave `axis` with.
  int64_t folded_size(Axis Batch::*axis) const {
    const int64_t size = (this->*axis).size;
    return size < kShortSide || Batch(*this).fold_into(axis) ? size * count() : size;
  }

  // Like fold_into(), but matrices that are too short to multiply well one by one are copied to
  // `copy`.
  bool fold_or_copy_into(Axis Batch::*axis, Tensor& copy) {
    if (fold_into(axis)) return true;
    if ((this->*axis).size >= kShortSide) return false;
    Shape order = tensor_->shape();
    const bool swapped = summed_axis_last_ == (axis == &Batch::terms);
    if (swapped) std::swap(order[rank_], order[rank_ + 1]);
    Dims strides = contiguous_strides(order);
    if (swapped) std::swap(strides[rank_], strides[rank_ + 1]);
    copy = with_layout(*tensor_, strides, tensor_->dtype());
    *this = Batch(copy, summed_axis_last_);
    return fold_into(axis);
  }

 private:
  static constexpr int64_t kShortSide = 32;

  const Tensor* tensor_;
  int rank_;
  bool summed_axis_last_;
};

template <class T>
Gemm<T> product_of(const Batch& x, const Batch& y, T* out, const T* bias) {
  return {x.rows.size, y.rows.size, x.terms.size, x.matrix<T>(), y.matrix<T>().transposed(),
          out,         y.rows.size, false,        bias};
}

// In a batch that lies innermost, as einsum leaves the modes of a spectrum, each element of a
// matrix has a cache line of its own. One transposition in tiles costs less than those reads.
Tensor with_matrices_innermost(const Tensor& x) {
  constexpr int64_t kFewestElements = 1 << 12;
  const int rank = x.ndim();
  if (rank < 3 || x.numel() < kFewestElements) return x;
  const int64_t step = std::min(x.strides()[rank - 2], x.strides()[rank - 1]);
  if (step * item_size(x.dtype()) < 64 || may_overlap_itself(x.shape(), x.strides())) return x;
  return with_layout(x, contiguous_strides(x.shape()), x.dtype());
}

// Every product of two batches broadcast to `shape`, either side by side or summed.
template <class T, class Run>
void multiply_each(const Batch& x, const Batch& y, const Shape& shape, bool sum, Gemm<T> first,
                   const Run& run_one) {
  const int64_t count = product(shape, 0, shape.size());
  const auto run = [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      Gemm<T> p = first;
      p.a.data += x.offset_of(i, shape);
      p.b.data += y.offset_of(i, shape);
      p.accumulate = sum && i > 0;
      if (!sum) p.c += i * p.m * p.n;
      run_one(p);
    }
  };
  // Threads share out the batch, unless it divides unevenly and each product is worth splitting.
  const int64_t work = 128 + checked_multiply(first.m * first.n, first.k + 8) / 32;
  const int threads = available_threads();
  if (sum || (work > 4 * kWorkPerThread && count < int64_t{8} * threads && count % threads != 0)) {
    run(0, count);
  } else {
    parallel_for(count, work, run);
  }
}

// Packing is a large share of a product with few rows, and a weight beyond the caches arrives
// sooner in the order in which it is read.
Ref<Storage> use_kept_panels(Gemm<float>& p, const Tensor& weight) {
  if (p.m <= 16 || p.m > 256 || p.n < 128 || p.n * p.k < 1 << 18) return {};
  const Dims layout = {reinterpret_cast<intptr_t>(p.b.data), p.k, p.n, p.b.row_stride,
                       p.b.column_stride};
  Ref<Storage> kept =
      kept_packing(weight, p.b.column_stride == 1 ? WeightUse::kForward : WeightUse::kTransposed,
                   layout, packed_size(p) * int64_t{sizeof(float)},
                   [&](void* to) { pack_panels(p, static_cast<float*>(to)); });
  if (kept) p.panels = static_cast<const float*>(kept->handle);
  p.panel_depth = p.k;
  return kept;
}

template <class T, class Run>
void run_product_with(const OpCall& call, const Run& run_one, bool reads_panels = true) {
  const MatmulAttrs attrs = product_attrs(call.attrs);
  const T* bias = call.inputs.size() > 2 ? call.input<T>(2) : nullptr;
  Batch x(call.in(0), !attrs.transpose_x);
  Batch y(call.in(1), attrs.transpose_y);
  T* out = call.output<T>();
  const auto batch_of = [](const Tensor& t) {
    return Shape(t.shape().begin(), t.shape().begin() + std::max(t.ndim() - 2, 0));
  };
  const auto multiply_batches = [&] {
    const Shape shape = broadcast_shapes(batch_of(call.in(0)), batch_of(call.in(1)));
    multiply_each(x, y, shape, attrs.sum_batch, product_of(x, y, out, bias), run_one);
  };
  Tensor x_copy;
  Tensor y_copy;
  if (call.in(0).numel() == 0) {
    const int64_t n = y.rows.size;
    run_one(Gemm<T>{call.out().numel() / n, n, 0, {out, 0, 0}, {out, 0, 0}, out, n, false, bias});
  } else if (attrs.sum_batch) {
    Batch long_x = x;
    Batch long_y = y;
    if (!long_x.fold_or_copy_into(&Batch::terms, x_copy) ||
        !long_y.fold_or_copy_into(&Batch::terms, y_copy)) {
      return multiply_batches();
    }
    run_one(product_of(long_x, long_y, out, bias));
  } else if (y.count() == 1 && x.fold_or_copy_into(&Batch::rows, x_copy)) {
    Gemm<T> product = product_of(x, y, out, bias);
    Ref<Storage> panels;
    if constexpr (std::is_same_v<T, float>) {
      if (reads_panels && !attrs.transpose_x) panels = use_kept_panels(product, call.in(1));
    }
    run_one(product);
  } else {
    multiply_batches();
  }
}

template <class T>
void run_product(const OpCall& call) {
  run_product_with<T>(call, [](const Gemm<T>& problem) { multiply(problem); });
}

template <class T>
void run_library_product(const OpCall& call) {
  run_product_with<T>(
      call, [](const Gemm<T>& problem) { gemm_by_library(problem); }, false);
}

template <class T>
void run_complex_product(const OpCall& call) {
  const Tensor x = with_matrices_innermost(call.in(0));
  const Tensor y = with_matrices_innermost(call.in(1));
  TensorRefs operands = {x, y};
  if (call.inputs.size() > 2) operands.push_back(call.in(2));
  OpCall arranged(call.op, operands, call.attrs);
  arranged.outputs = call.outputs;
  run_product<std::complex<T>>(arranged);
}

void run_plain_product(const OpCall& call) {
  if (call.out().numel() == 0) return;
  switch (call.out().dtype()) {
    case kFloat32:
      return run_product<float>(call);
    case kFloat64:
      return run_product<double>(call);
    case kComplex64:
      return run_complex_product<float>(call);
    case kComplex128:
      return run_complex_product<double>(call);
    case kInt32:
      return run_product<uint32_t>(call);
    default:
      return run_product<uint64_t>(call);
  }
}

// The sides of each product that run_product() makes.
std::array<int64_t, 3> sides_of(const OpCall& call) {
  const MatmulAttrs attrs = product_attrs(call.attrs);
  const Batch x(call.in(0), !attrs.transpose_x);
  const Batch y(call.in(1), attrs.transpose_y);
  if (attrs.sum_batch) {
    const int64_t terms = std::min(x.folded_size(&Batch::terms), y.folded_size(&Batch::terms));
    return {x.rows.size, y.rows.size, terms};
  }
  return {y.count() == 1 ? x.folded_size(&Batch::rows) : x.rows.size, y.rows.size, x.terms.size};
}

// On shorter sides, gemm() is level with the libraries, and has less overhead.
bool has_long_sides(const OpCall& call) {
  constexpr int64_t kSide = 1024;
  return !(call.dtype == kBFloat16 && multiplies_pairs()) && call.in(0).numel() >= kSide * kSide &&
         std::ranges::min(sides_of(call)) >= kSide;
}

template <bool (*kHasLibrary)()>
bool library_accepts(const OpCall& call) {
  return call.in(0).numel() > 0 && call.out().numel() > 0 &&
         std::ranges::max(sides_of(call)) <= INT32_MAX && kHasLibrary();
}

// Other products of 16-bit floats are widened.
bool suits_halves(const OpCall& call) {
  constexpr int64_t kSmallest = 1 << 10;
  if (call.in(0).numel() == 0 || call.out().numel() == 0) return false;
  const auto [m, n, k] = sides_of(call);
  const MatmulAttrs attrs = product_attrs(call.attrs);
  const Batch y(call.in(1), attrs.transpose_y);
  if (n * k < kSmallest || (attrs.sum_batch && k != y.count() * y.terms.size)) return false;
  if (m > kFewRows) return call.dtype == kBFloat16 && multiplies_pairs();
  return !attrs.sum_batch && (y.rows.stride == 1 || y.terms.stride == 1);
}

void run_half_product(const OpCall& call) {
  (call.dtype == kFloat16 ? run_product<Float16> : run_product<BFloat16>)(call);
}

constexpr DTypeSet kProductDTypes = kFloats | kComplexes | dtypes(kInt32, kInt64);
constexpr ValueSet kFactors = input(0) | input(1);

Kernel by_onednn(const char* op) {
  return {op,
          dtypes(kFloat32),
          run_library_product<float>,
          kFactors,
          true,
          Library::kOneDnn,
          library_accepts<has_float_gemm_library>,
          has_long_sides};
}

Kernel by_openblas(const char* op) {
  return {op,
          dtypes(kFloat64),
          run_library_product<double>,
          kFactors,
          false,
          Library::kOpenBlas,
          library_accepts<has_double_gemm_library>,
          has_long_sides};
}

const RegisterKernels kKernels{
    {"matmul", kHalves, run_half_product, kFactors, false, Library::kPlain, suits_halves},
    {"linear", kHalves, run_half_product, kFactors, false, Library::kPlain, suits_halves},
    {"matmul", kProductDTypes, run_plain_product, kFactors, true},
    {"linear", kProductDTypes, run_plain_product, kFactors, true},
    by_onednn("matmul"),
    by_onednn("linear"),
    by_openblas("matmul"),
    by_openblas("linear"),
};

}  // namespace

void multiply_and_finish(const OpCall& call, FinishBlock finish) {
  visit_float(call.dtype, [&]<class T>(T /*type*/) {
    run_product_with<T>(call, [&](const Gemm<T>& problem) { gemm(problem, finish); });
  });
}

}  // namespace oarlock::cpu
