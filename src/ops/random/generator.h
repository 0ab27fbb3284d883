#pragma once

#include <optional>
#include <vector>

#include "oarlock/tensor.h"
#include "op/attrs/random.h"

namespace oarlock {

// Advances the generator, and returns the RandomStream for one random op, as a host tensor.
Tensor next_random_stream();

// While it lives, it stands between this thread's random ops and the generator. Other threads draw
// from the generator too, so saving and restoring its state would not do.
class DrawSource {
 public:
  DrawSource();
  DrawSource(const DrawSource&) = delete;
  DrawSource& operator=(const DrawSource&) = delete;
  virtual ~DrawSource();

  virtual RandomStream next() = 0;
  // What names the next draw.
  virtual RandomStream state() const = 0;
  virtual void set_state(RandomStream state) = 0;

 protected:
  DrawSource* outer_;
};

class RecordDraws : public DrawSource {
 public:
  explicit RecordDraws(std::vector<RandomStream>& draws) : draws_(draws) {}
  RandomStream next() override;
  RandomStream state() const override;
  void set_state(RandomStream state) override;

 private:
  std::vector<RandomStream>& draws_;
};

// Leaves the generator as it is. A state that is set here can be read back, and does not advance,
// so code that switches between several states finds each as the first run left it.
class ReplayDraws : public DrawSource {
 public:
  explicit ReplayDraws(const std::vector<RandomStream>& draws) : draws_(draws) {}
  RandomStream next() override {
    return ++used_ <= draws_.size() ? draws_[used_ - 1] : RandomStream{};
  }
  RandomStream state() const override;
  void set_state(RandomStream state) override { state_ = state; }
  // Whether there were as many draws as were recorded.
  bool is_exact() const { return used_ == draws_.size(); }

 private:
  const std::vector<RandomStream>& draws_;
  size_t used_ = 0;
  std::optional<RandomStream> state_;
};

}  // namespace oarlock
