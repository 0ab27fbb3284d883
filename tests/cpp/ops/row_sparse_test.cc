#include <gtest/gtest.h>

#include <sstream>
#include <thread>

#include "oarlock/autograd.h"
#include "oarlock/jit.h"
#include "oarlock/nn.h"
#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/creation/from_host.h"
#include "oarlock/ops/creation/patterns.h"
#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/elementwise/math.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/ops/operators.h"
#include "oarlock/ops/shape/slicing.h"
#include "oarlock/optim.h"
#include "oarlock/row_sparse.h"
#include "oarlock/runtime.h"
#include "support/opaque_device.h"

namespace oarlock {
namespace {

using Floats = std::vector<float>;
using Integers = std::vector<int64_t>;

Tensor ids(std::initializer_list<int64_t> values) { return to_tensor(values); }
Tensor table() { return arange(8.0).reshape({4, 2}).clone().set_stop_gradient(false); }
Tensor look_up(const Tensor& weight, const Tensor& rows) {
  return embedding(rows, weight, {}, /*sparse=*/true);
}

TEST(RowSparse, HoldsRowsAndHasTheShapeOfTheTable) {
  const Tensor x = selected_rows(ids({2, 0, 2}), arange(1.0, 4.0).unsqueeze(1), 4);
  EXPECT_TRUE(x.is_selected_rows());
  EXPECT_EQ(x.shape(), (Shape{4, 1}));
  EXPECT_EQ(to_dense(x).to_vector<float>(), (Floats{2, 0, 4, 0}));
  EXPECT_EQ(rows_of(merge_rows(x)).to_vector<int64_t>(), (Integers{0, 2}));
  EXPECT_EQ(values_of(merge_rows(x)).to_vector<float>(), (Floats{2, 4}));
  std::ostringstream text;
  text << x;
  EXPECT_EQ(text.str(), "Tensor(shape=[4, 1], dtype=float32, rows=[2, 0, 2], [[1], [2], [3]])");
  EXPECT_THROW(x.to_vector<float>(), Error);
  EXPECT_THROW(exp(x), Error);
}

TEST(RowSparse, RefusesPartsThatDoNotFit) {
  EXPECT_THROW(selected_rows(ids({4}), ones({1, 2}), 4), Error);
  EXPECT_THROW(selected_rows(ids({-1}), ones({1, 2}), 4), Error);
  EXPECT_THROW(selected_rows(ids({0, 1}), ones({1, 2}), 4), Error);
  EXPECT_THROW(selected_rows(ones({1}), ones({1, 2}), 4), Error);
  EXPECT_THROW(selected_rows(ids({0}), ones({1, 2}, kInt64), 4), Error);
}

TEST(RowSparse, IsOwnedAloneOnlyWhileNobodySeesItsBlock) {
  const Tensor x = selected_rows(ids({1}), ones({1, 2}), 4);
  EXPECT_TRUE(is_sole_owner(x));
  for (const auto share : {+[](const Tensor& y) { return y.detach(); }, values_of}) {
    const Tensor other = share(x);
    EXPECT_FALSE(is_sole_owner(x));
  }
  const Tensor copy = x.clone();
  EXPECT_TRUE(is_sole_owner(x) && is_sole_owner(copy));
}

TEST(RowSparse, ALayerTrainsOnlyTheRowsThatItLookedUp) {
  nn::Embedding layer(4, 1, {}, /*sparse=*/true);
  layer.weight.set_value(zeros({4, 1}));
  optim::SGD sgd(layer.parameters(), {.learning_rate = 1});
  sgd.set_clip_each([](const Tensor& gradient) { return optim::clip_by_value(gradient, -2, 2); });
  layer.forward(ids({3, 1, 3, 3})).sum().backward();
  EXPECT_EQ(rows_of(layer.weight.grad()).to_vector<int64_t>(), (Integers{3, 1, 3, 3}));
  sgd.step();
  sgd.clear_grad();
  EXPECT_EQ(layer.weight.to_vector<float>(), (Floats{0, -1, 0, -2}));
  EXPECT_FALSE(layer.weight.grad().defined());
}

TEST(RowSparse, ClippingInPlaceMeasuresTheSummedRows) {
  const Tensor x = selected_rows(ids({1, 1}), to_tensor({1.0F, 3.0F}, {2, 1}), 2);
  optim::clip_by_global_norm({x}, 2);
  EXPECT_EQ(values_of(x).to_vector<float>(), (Floats{0.5, 1.5}));
}

TEST(RowSparse, ARecordedPassAddsToStoredRows) {
  const Tensor weight = table();
  look_up(weight, ids({0})).sum().backward();
  backward({square(look_up(weight, ids({1}))).sum()}, {.create_graph = true});
  EXPECT_EQ(weight.grad().to_vector<float>(), (Floats{1, 1, 4, 6, 0, 0, 0, 0}));
  EXPECT_EQ(to_dense(grad({weight.grad().sum()}, {weight})[0]).to_vector<float>(),
            (Floats{0, 0, 2, 2, 0, 0, 0, 0}));
}

// A step that merges two lookups, clips, and updates lazily.
struct Training {
  explicit Training(Place place = {})
      : weight(table().to(place).detach().set_stop_gradient(false)),
        adam({weight}, {.learning_rate = 0.1, .clip_norm = 1, .lazy_mode = true}) {}

  std::vector<Tensor> step(const std::vector<Tensor>& batch) {
    square(look_up(weight, concat(batch, 0))).sum().backward();
    adam.step();
    adam.clear_grad();
    return {};
  }

  Tensor weight;
  optim::AdamW adam;
};

TEST(RowSparse, AReplayFollowsIdsThatRepeatDifferently) {
  const std::vector<std::vector<Tensor>> batches = {{ids({0, 1}), ids({2})},
                                                    {ids({1, 1}), ids({1})},
                                                    {ids({3, 0}), ids({2})},
                                                    {ids({3, 2}), ids({3})}};
  Training eager;
  for (const std::vector<Tensor>& batch : batches) eager.step(batch);
  Training traced;
  const jit::StaticFunction step(
      [&](const std::vector<Tensor>& batch) { return traced.step(batch); }, {.full_graph = true});
  for (const std::vector<Tensor>& batch : batches) step(batch);
  EXPECT_EQ(traced.weight.to_vector<float>(), eager.weight.to_vector<float>());
  EXPECT_EQ(step.explain().skips, 2);
}

TEST(RowSparse, WorksOnADeviceAndReturnsToThePlaceOfTheLeaf) {
  const Place device = OpaqueDevice::instance().place;
  Training host;
  Training remote(device);
  host.step({ids({3, 0}), ids({3})});
  remote.step({ids({3, 0}), ids({3})});
  EXPECT_EQ(remote.weight.to_vector<float>(), host.weight.to_vector<float>());

  look_up(host.weight, ids({2}).to(device)).sum().backward();
  EXPECT_TRUE(host.weight.grad().place().is_cpu());
  EXPECT_TRUE(rows_of(host.weight.grad()).place().is_cpu());
}

TEST(RowSparse, ThreadsLoseNoRows) {
  const Tensor weight = table();
  const auto work = [&](int64_t row) {
    for (int i = 0; i < 500; ++i) look_up(weight, ids({row, 3})).sum().backward();
  };
  std::thread other(work, 0);
  work(1);
  other.join();
  EXPECT_EQ(rows_of(weight.grad()).to_vector<int64_t>(), (Integers{0, 1, 3}));
  EXPECT_EQ(values_of(weight.grad()).to_vector<float>(), (Floats{500, 500, 500, 500, 1000, 1000}));
}

}  // namespace
}  // namespace oarlock
