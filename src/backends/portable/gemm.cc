// Matrix products go to the plug-in's "gemm" if it takes them. The portable kernel serves small
// ones, which it finishes in one launch, integers, and devices with no library.
#include "backends/portable/gemm.h"

#include "backends/portable/elementwise.h"

namespace oarlock::portable {
namespace {

// A group computes a square of 16 x 16 lanes, with REACH x REACH elements for each.
constexpr Source kGemm{"gemm", R"(
#define SIDE (16 * REACH)
#define DEPTH (64 / REACH / (REACH > 1 ? 1 : 2))
SHARED T left[DEPTH][SIDE + 1], right[DEPTH][SIDE + 1];
const I64 across = (n + SIDE - 1) / SIDE, down = (m + SIDE - 1) / SIDE;
const I64 strip = over(GROUP, across), batch = over(strip, down);
const I64 top = (strip - batch * down) * SIDE, edge = (GROUP - strip * across) * SIDE;
I64 at[4] = {0};
batches(batch, at);
// Neighbouring lanes fetch along whichever axis is contiguous.
#define FETCH(tile, x, origin, first, size, x_side, x_term) \
  for (int e = LANE; e < DEPTH * SIDE; e += LANES) { \
    const int d = x_term == 1 ? e % DEPTH : e / SIDE, s = x_term == 1 ? e / DEPTH : e % SIDE; \
    tile[d][s] = first + s < size && done + d < terms \
                     ? (T)x(origin + (first + s) * x_side + (done + d) * x_term) : 0; \
  }
#define EACH_OWN for (int r = 0; r < REACH; ++r) for (int q = 0; q < REACH; ++q)
T totals[REACH][REACH] = {{0}};
for (I64 done = 0; done < terms; done += DEPTH) {
  FETCH(left, a, at[1], top, m, a_row, a_column)
  FETCH(right, b, at[2], edge, n, b_column, b_row)
  BARRIER;
  T sums[REACH][REACH] = {{0}};
  for (int d = 0; d < DEPTH; ++d) {
    EACH_OWN sums[r][q] = MULTIPLY_ADD(left[d][LANE / 16 + 16 * r], right[d][LANE % 16 + 16 * q], sums[r][q]);
  }
  EACH_OWN totals[r][q] += sums[r][q];
  BARRIER;
}
EACH_OWN {
  const I64 row = top + LANE / 16 + 16 * r, column = edge + LANE % 16 + 16 * q;
  if (row < m && column < n) {
    set_c(at[0] + row * c_row + column * c_column,
          totals[r][q] + (T)addend(at[3] + row * addend_row + column * addend_column));
  }
}
)",
                       "#define wrapping_fma(x, y, z) ((x) * (y) + (z))\n"};

const OpDef kVendorGemm{.name = "gemm", .vjp = NoRule::kOutsideGraph};

// The strides of each operand, broadcast to the rank of c.
struct Layout {
  Layout(const Tensor& c, const Tensor& a, const Tensor& b, const Tensor& addend)
      : rank(c.ndim()),
        strides{c.strides(), broadcast_strides(a, rank), broadcast_strides(b, rank),
                broadcast_strides(addend, rank)} {}

  int64_t row(int operand) const { return strides[operand][rank - 2]; }
  int64_t column(int operand) const { return strides[operand][rank - 1]; }

  int rank;
  std::array<Dims, 4> strides;
};

void run_portable(const Tensor& c, const Tensor& a, const Tensor& b, const Tensor& addend) {
  const Layout layout(c, a, b, addend);
  const Axes batches(c.shape(), layout.strides, Axes::Order::kRowMajor,
                     axes_between(0, layout.rank - 2));
  const int64_t m = c.shape(-2);
  const int64_t n = c.shape(-1);
  const int64_t reach = std::min(m, n) >= 64 && c.numel() >= 1 << 19 ? 4 : 1;
  const bool is_real = is_floating(c.dtype());
  Launch launch(c.place(), kGemm);
  launch.tensor("c", c).tensor("a", a).tensor("b", b).tensor("addend", addend);
  launch.text("T", is_real ? register_type(c.dtype()) : "U64").constant("REACH", reach);
  launch.text("MULTIPLY_ADD", is_real ? "fma" : "wrapping_fma").axes("batches", batches);
  launch.integer("m", m).integer("n", n).integer("terms", a.shape(-1));
  launch.integer("c_row", layout.row(0)).integer("c_column", layout.column(0));
  launch.integer("a_row", layout.row(1)).integer("a_column", layout.column(1));
  launch.integer("b_row", layout.row(2)).integer("b_column", layout.column(2));
  launch.integer("addend_row", layout.row(3)).integer("addend_column", layout.column(3));
  launch.run(batches.count * ceil_div(m, 16 * reach) * ceil_div(n, 16 * reach));
}

// `x` as the [batch, rows, columns] that BLAS takes: a view if there is one, else a tensor that has
// no memory yet.
Tensor for_blas(const Tensor& x, const Tensor& c, bool may_be_transposed) {
  const int rank = c.ndim();
  const std::array strides = {broadcast_strides(x, rank)};
  const Axes batch(c.shape(), strides, Axes::Order::kRowMajor, axes_between(0, rank - 2));
  const Shape shape = {batch.count, x.shape(-2), x.shape(-1)};
  const int64_t row = x.strides()[x.ndim() - 2];
  const int64_t column = x.strides()[x.ndim() - 1];
  const int64_t pitch = batch.rank() == 0 ? 0 : batch.stride(0, 0);
  const auto view = [&](int64_t rows, int64_t columns) {
    return make_alias(x, {shape, {pitch, rows, columns}, x.impl().offset});
  };
  if (batch.rank() <= 1 && pitch >= 0 && !x.place().is_cpu()) {
    if ((column == 1 || shape[2] == 1) && (row >= shape[2] || shape[1] == 1)) {
      return view(shape[1] == 1 ? shape[2] : row, 1);
    }
    if (may_be_transposed && (row == 1 || shape[1] == 1) &&
        column >= std::max<int64_t>(shape[1], 2)) {
      return view(1, column);
    }
  }
  return make_meta(shape, x.dtype());
}

bool run_vendor(const Tensor& c, const Tensor& a, const Tensor& b, const Tensor& addend) {
  const Tensor left = for_blas(a, c, true);
  const Tensor right = for_blas(b, c, true);
  const Tensor result = for_blas(c, c, false);
  const TensorRefs inputs = {left, right};
  const Dims adds = {addend.defined() ? 1 : 0};
  OpCall call(kVendorGemm, inputs, adds);
  call.add_output(result);
  call.place = c.place();
  plugin::Kernels& kernels = plugin::PluginDevice::at(call.place).kernels;
  if (!kernels.vendor_accepts(call)) return false;

  // The stand-in's memory, with the batch axes of c. Undefined if it is a view.
  const auto give_own_memory = [&](const Tensor& stand_in) {
    if (stand_in.impl().storage) return Tensor();
    allocate(stand_in, call.place);
    Shape shape = c.shape();
    std::copy_n(stand_in.shape().end() - 2, 2, shape.end() - 2);
    return viewed_as(stand_in, shape);
  };
  if (const Tensor copy = give_own_memory(left); copy.defined()) copy_into(copy, a);
  if (const Tensor copy = give_own_memory(right); copy.defined()) copy_into(copy, b);
  const Tensor apart = give_own_memory(result);
  const Tensor& target = apart.defined() ? apart : c;
  if (addend.defined() && !addend.is_same(target)) copy_into(target, addend);
  kernels.run_vendor(call);
  if (apart.defined()) copy_into(c, apart);
  return true;
}

}  // namespace

void gemm(const Tensor& c, const Tensor& a, const Tensor& b, const Tensor& addend) {
  if (c.numel() == 0) return;
  if (a.shape(-1) == 0 || !run_vendor(c, a, b, addend)) run_portable(c, a, b, addend);
}

Tensor transposed(const Tensor& x) {
  Geometry geometry = geometry_of(x);
  const int last = x.ndim() - 1;
  std::swap(geometry.shape[last - 1], geometry.shape[last]);
  std::swap(geometry.strides[last - 1], geometry.strides[last]);
  return make_alias(x, geometry);
}

Tensor viewed_as(const Tensor& dense, const Shape& shape) {
  return make_alias(dense, {shape, contiguous_strides(shape), dense.impl().offset});
}

}  // namespace oarlock::portable
