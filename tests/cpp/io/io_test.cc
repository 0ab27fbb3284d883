#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <string>

#include "oarlock/io.h"
#include "oarlock/nn.h"
#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/operators.h"

namespace oarlock {
namespace {

namespace fs = std::filesystem;

class Safetensors : public testing::Test {
 protected:
  void TearDown() override { fs::remove_all(directory_); }

  const fs::path directory_ = fs::temp_directory_path() / ("oarlock-" + std::to_string(getpid()));
  const fs::path path_ = directory_ / "net.safetensors";
};

TEST_F(Safetensors, CarriesALayersState) {
  nn::Linear saved(3, 2);
  nn::Linear loaded(3, 2);
  save_safetensors(saved.state_dict(), path_);
  loaded.set_state_dict(load_safetensors(path_));
  EXPECT_EQ(loaded.weight.to_vector<float>(), saved.weight.to_vector<float>());
}

TEST_F(Safetensors, KeepsTheOldFileWhenASaveIsRefused) {
  save_safetensors({{"x", full({1}, 7)}}, path_);
  EXPECT_THROW(save_safetensors({{"x", Tensor()}}, path_), Error);
  EXPECT_THROW(save_safetensors({{"\xff", ones({1})}}, path_), Error);
  EXPECT_EQ(load_safetensors(path_).at("x").item(), 7);
}

}  // namespace
}  // namespace oarlock
