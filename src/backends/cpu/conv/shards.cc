#include "backends/cpu/conv/shards.h"

#include <numeric>

#include "backends/cpu/elementwise/tiling.h"
#include "core/pairwise_sum.h"
#include "core/parallel.h"

namespace oarlock::cpu {
namespace {

int64_t count_shards(int64_t pixels, int64_t items, int64_t pixels_per_shard, int64_t size) {
  constexpr int64_t kMostSums = 1 << 21;
  // Merging a shard's sums costs about as much as adding this many pixels to them.
  constexpr int64_t kFewestPixels = 512;
  const int64_t threads = planned_threads();
  const int64_t wanted = threads * ceil_div(pixels, threads * pixels_per_shard);
  const int64_t worthwhile = size <= 1 << 12 ? wanted : pixels / kFewestPixels;
  const int64_t count =
      std::clamp<int64_t>(std::min({wanted, worthwhile, kMostSums / size}), 1, items);
  return count >= threads ? count - count % threads
                          : std::gcd(threads, std::bit_floor<uint64_t>(count));
}

}  // namespace

template <class T>
Shards<T>::Shards(const ImagePair<T>& images, int64_t items, int64_t pixels_per_shard)
    : images_(images),
      items_(items),
      size_(images.terms() * images.results.channels),
      count_(count_shards(images.pixels(), items, pixels_per_shard, size_)),
      sums_(count_ * size_) {}

template <class T>
void Shards<T>::sum(int64_t units, Add add, T* gradient) const {
  const int64_t parts = std::clamp<int64_t>(available_threads() / count_, 1, units);
  const double work = static_cast<double>(images_.pixels()) * static_cast<double>(size_) / 8;
  parallel_for(count_ * parts, static_cast<int64_t>(work / static_cast<double>(count_ * parts)),
               [&](int64_t begin, int64_t end) {
                 for (int64_t i = begin; i < end; ++i) {
                   const int64_t shard = i / parts;
                   const int64_t part = i % parts;
                   add(items_ * shard / count_, items_ * (shard + 1) / count_, units * part / parts,
                       units * (part + 1) / parts, &sums_[shard * size_]);
                 }
               });
  merge(gradient);
}

// Adds the shards in pairs, and transposes each group's sums to [output, term].
template <class T>
void Shards<T>::merge(T* gradient) const {
  constexpr int64_t kRows = 32;
  const int64_t terms = images_.terms();
  const int64_t outputs = images_.groups.outputs;
  const int64_t strips = ceil_div(terms, kRows);
  const ConvertPatch copy = patch_converter(dtype_of<T>(), dtype_of<T>());
  parallel_for(images_.groups.count * strips, kRows * outputs * (count_ + 1),
               [&](int64_t begin, int64_t end) {
                 for (int64_t i = begin; i < end; ++i) {
                   const int64_t group = i / strips * terms * outputs;
                   const int64_t term = i % strips * kRows;
                   const int64_t rows = std::min(kRows, terms - term);
                   T* first = &sums_[group + term * outputs];
                   add_pairwise(first, rows * outputs, count_, size_);
                   copy({reinterpret_cast<char*>(gradient + group + term), terms, 1},
                        {reinterpret_cast<char*>(first), 1, outputs}, outputs, rows);
                 }
               });
}

template class Shards<float>;
template class Shards<double>;

}  // namespace oarlock::cpu
