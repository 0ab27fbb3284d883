#include "oarlock/c_api.h"

#include <gtest/gtest.h>

#include <array>
#include <string>

#include "oarlock/ops/creation/filled.h"
#include "oarlock/program.h"

namespace oarlock {
namespace {

// tests/data/README.md shows the model.
constexpr const char* kStored = OARLOCK_TEST_DATA "/program_v1";

class CApi : public testing::Test {
 protected:
  void SetUp() override { ASSERT_EQ(oarlock_load(kStored, &program_), OARLOCK_OK); }
  void TearDown() override { oarlock_free(program_); }

  oarlock_status run() { return oarlock_run(program_, &input_, 1, &output_, 1, 1); }
  static bool last_error_has(const char* text) {
    return std::string(oarlock_last_error()).find(text) != std::string::npos;
  }

  oarlock_program* program_ = nullptr;
  std::array<float, 8> x_{1, 1, 1, 1, 1, 1, 1, 1};
  std::array<float, 6> y_{};
  oarlock_buffer input_{x_.data(), sizeof x_, 0, OARLOCK_FLOAT32, 2, {2, 4}};
  oarlock_buffer output_{y_.data(), sizeof y_};
};

TEST_F(CApi, GivesWhatTheLayerGives) {
  ASSERT_EQ(run(), OARLOCK_OK);
  EXPECT_EQ(std::vector(y_.begin(), y_.end()),
            Program::load(kStored)(ones({2, 4})).to_vector<float>());
  EXPECT_EQ(std::vector(output_.shape, output_.shape + output_.rank), (std::vector<int64_t>{2, 3}));
}

TEST_F(CApi, DescribesItsInputs) {
  EXPECT_STREQ(oarlock_input_name(program_, 0), "x");
  EXPECT_EQ(oarlock_input_name(program_, 1), nullptr);
  ASSERT_EQ(oarlock_describe_input(program_, 0, &input_), OARLOCK_OK);
  EXPECT_EQ(input_.shape[0], -1);
  EXPECT_EQ(oarlock_describe_input(program_, 1, &input_), OARLOCK_INVALID);
}

TEST_F(CApi, WritesNothingToASmallBuffer) {
  output_.capacity = 23;
  EXPECT_EQ(run(), OARLOCK_TOO_SMALL);
  EXPECT_EQ(output_.size, 24);
  EXPECT_EQ(y_, (std::array<float, 6>{}));
}

TEST_F(CApi, RefusesBadInputs) {
  const oarlock_buffer good = input_;
  input_.shape[0] = 3;
  EXPECT_EQ(run(), OARLOCK_INVALID);
  EXPECT_TRUE(last_error_has("needs 48 bytes"));
  input_ = good;
  input_.dtype = OARLOCK_INT32;
  EXPECT_EQ(run(), OARLOCK_INVALID);
  EXPECT_TRUE(last_error_has("must be float32"));
  input_ = good;
  input_.rank = 17;
  EXPECT_EQ(run(), OARLOCK_INVALID);
  input_ = good;
  input_.data = nullptr;
  EXPECT_EQ(run(), OARLOCK_INVALID);
  EXPECT_EQ(oarlock_run(nullptr, &good, 1, &output_, 1, 0), OARLOCK_INVALID);
  EXPECT_EQ(oarlock_run(program_, &good, 1, &output_, 2, 0), OARLOCK_INVALID);
}

TEST_F(CApi, AFailedLoadLeavesNoProgram) {
  oarlock_program* other = program_;
  EXPECT_EQ(oarlock_load(OARLOCK_TEST_DATA "/absent", &other), OARLOCK_IO_ERROR);
  EXPECT_EQ(other, nullptr);
  EXPECT_EQ(oarlock_load_from_memory("{}", 2, nullptr, 0, &other), OARLOCK_INVALID);
  EXPECT_TRUE(last_error_has("no program of Paddle's"));
}

}  // namespace
}  // namespace oarlock
