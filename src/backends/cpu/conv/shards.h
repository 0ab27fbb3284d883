// A weight's gradient is a sum over pixels. It is cut into shards, each with sums of its own: one
// for each thread, more to keep long sums accurate, and fewer if the weight is large.
#pragma once

#include "backends/cpu/conv/correlation.h"
#include "core/allocator.h"

namespace oarlock::cpu {

template <class T>
class Shards {
 public:
  // Each shard takes a range of `items`, which hold all pixels between them.
  Shards(const ImagePair<T>& images, int64_t items, int64_t pixels_per_shard);

  // Calls add(first_item, last_item, first_unit, last_unit, sums), which must write all sums of
  // those `units` of the weight, as [group, term, output]. Spare threads share the units.
  using Add = FunctionRef<void(int64_t, int64_t, int64_t, int64_t, T*)>;
  void sum(int64_t units, Add add, T* gradient) const;

 private:
  void merge(T* gradient) const;

  const ImagePair<T>& images_;
  int64_t items_;
  int64_t size_;
  int64_t count_;
  Scratch<T> sums_;
};

}  // namespace oarlock::cpu
