// Averages a model's gradients over the ranks, while backward goes on.
//
// Ranks may reach different parameters, in different orders. So buckets start in a fixed order,
// each once it is full, and the rest when the pass ends. The ranks then compare what they met, and
// average what the buckets missed. The first pass has no buckets yet, and shows how to fill them.
#pragma once

#include "distributed/buckets.h"
#include "oarlock/autograd/hooks.h"

namespace oarlock::distributed {

class Reducer : public std::enable_shared_from_this<Reducer> {
 public:
  // `channel` has the ranks of the options' group, and serves nothing else.
  Reducer(const DataParallelOptions& options, const Group& channel);
  Reducer(const Reducer&) = delete;
  Reducer& operator=(const Reducer&) = delete;
  ~Reducer();

  // Does nothing if it has these already.
  void watch(const DataParallel::Named& parameters);

  void mark_forward(const std::vector<Tensor>& outputs);

  std::span<const Tensor> parameters() const { return parameters_; }

  bool syncs = true;

 private:
  struct Entry {
    std::string name;
    HookHandle hook;
    int bucket = -1;
    int64_t arrival = 0;      // Its place among those reached since the last average, from 1.
    bool is_awaited = false;  // By its bucket, in this pass.
    bool is_late = false;     // It changed after its bucket had started.
  };
  // What any rank says of a parameter.
  enum Finding : uint8_t { kArrival, kIsDense, kIsLate, kMissedBy, kFindings };

  void open_pass_if_due();
  void on_gradient(int index);
  void start_buckets(bool even_unfilled);
  std::vector<int64_t> own_findings(bool has_failed) const;
  void close_pass();
  void give_up_pass() noexcept;
  void replan(const std::vector<int64_t>& findings);

  DataParallelOptions options_;
  Group channel_;
  std::vector<Tensor> parameters_;
  std::vector<Entry> entries_;
  std::vector<Bucket> buckets_;
  int64_t arrivals_ = 0;
  bool is_marked_ = false;     // The next pass belongs to a forward call that was to be averaged.
  bool is_explained_ = false;  // The program has marked a call, or was told that it should.

  bool is_in_pass_ = false;
  std::vector<int> awaited_counts_;  // By bucket.
  size_t started_count_ = 0;
};

}  // namespace oarlock::distributed
