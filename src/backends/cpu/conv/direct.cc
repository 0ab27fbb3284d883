// Convolution as products of tiles of pixels (tiles.h) with panels of filters (offset_gemm.h).
#include <deque>

#include "backends/cpu/conv/shards.h"
#include "backends/cpu/conv/tiles.h"
#include "core/work_stealing.h"

namespace oarlock::cpu {
namespace {

// The result channels, as units that threads can share: each is one panel of one group.
template <class T>
struct Columns {
  explicit Columns(const Groups& groups)
      : sizes(panel_sizes(sizeof(T))),
        outputs(groups.outputs),
        panels(ceil_div(outputs, sizes.width)),
        units(groups.count * panels) {}

  // Calls visit(group, first column, columns) for the units [first, last).
  template <class Visit>
  void for_each_group(int64_t first, int64_t last, const Visit& visit) const {
    for (int64_t group = first / panels; group * panels < last; ++group) {
      const int64_t begin = std::max<int64_t>(first - group * panels, 0) * sizes.width;
      visit(group, begin, std::min(outputs, (last - group * panels) * sizes.width) - begin);
    }
  }

  int64_t steps(int64_t rows, int64_t terms, int64_t count) const {
    return count * sizes.steps(rows, terms, std::min(outputs, sizes.width));
  }

  PanelSizes sizes;
  int64_t outputs;
  int64_t panels;
  int64_t units;
};

template <class T>
class DirectCorrelation {
 public:
  DirectCorrelation(const Correlation<T>& problem, int64_t shares)
      : tiling(problem, shares),
        problem_(problem),
        columns_(problem.groups),
        group_size_(checked_multiply(problem.terms(), columns_.sizes.padded(columns_.outputs))),
        filters_(problem.packed_filters(FilterLayout::kPanels,
                                        checked_multiply(problem.groups.count, group_size_),
                                        [&](T* packed) { pack_filters(packed); })) {}

  // Before those units of a tile run.
  void look_ahead(const Tile<T>& tile, int64_t units, Lookahead& ahead) const {
    ahead.clear();
    tile.look_ahead_in_source(ahead);
    if (units == columns_.units && problem_.epilogue.narrowed == nullptr) {
      tile.look_ahead_in_results(problem_.results.data, problem_.results.data, ahead);
      if (const ChannelEpilogue<T>& epilogue = problem_.epilogue; epilogue.residual != nullptr) {
        tile.look_ahead_in_results(epilogue.residual, epilogue.origin, ahead);
      }
    }
    ahead.spread_over(columns_.steps(std::ssize(tile.windows()), problem_.terms(), units));
  }

  void run(const Tile<T>& tile, int64_t first_unit, int64_t last_unit, Lookahead& ahead) const {
    const Groups& groups = problem_.groups;
    const auto* filters = static_cast<const T*>(filters_->handle);
    columns_.for_each_group(first_unit, last_unit, [&](int64_t g, int64_t first, int64_t count) {
      const int64_t channel = g * groups.outputs + first;
      multiply<T>(
          {tile.source() + g * groups.inputs * tiling.channel_step, tile.windows(), tiling.terms,
           filters + g * group_size_ + first * problem_.terms(), count, ahead, problem_.has_pairs},
          {tile.results() + channel, tile.result_pixels().data(), problem_.epilogue, channel});
    });
  }

  // For parallel_for.
  double work() const {
    return static_cast<double>(tiling.pixels) *
           static_cast<double>(problem_.groups.count * columns_.sizes.padded(columns_.outputs)) *
           (static_cast<double>(problem_.terms()) / 16 + 1);
  }

  const Tiling<T> tiling;

 private:
  void pack_filters(T* packed) const {
    const Filters<T>& filters = problem_.filters;
    const std::vector<int64_t> terms = grid_offsets(problem_.term_sizes(), filters.term_strides);
    parallel_for(problem_.groups.count, group_size_, [&](int64_t begin, int64_t end) {
      for (int64_t g = begin; g < end; ++g) {
        pack<T>({filters.data + g * filters.group_stride, terms, columns_.outputs,
                 filters.output_stride},
                packed + g * group_size_);
      }
    });
  }

  const Correlation<T>& problem_;
  Columns<T> columns_;
  int64_t group_size_;
  Ref<Storage> filters_;
};

}  // namespace

int64_t column_parts(int64_t units, int64_t pixels, double source_size, double weight_size) {
  constexpr int64_t kFewestPixels = 12;
  const int64_t threads = available_threads();
  int64_t best = 1;
  double least = HUGE_VAL;
  for (int64_t parts = 1; parts <= std::min(threads, units); ++parts) {
    if (threads % parts != 0) continue;
    const double columns = static_cast<double>(ceil_div(units, parts)) / static_cast<double>(units);
    const int64_t own_pixels = std::max(kFewestPixels, ceil_div(pixels, threads / parts));
    const double rows = static_cast<double>(own_pixels) / static_cast<double>(pixels);
    // In products. Reading an element from afar takes about as long as 16 of them.
    const double cost =
        weight_size * columns * static_cast<double>(own_pixels + 16) + source_size * rows * 32;
    if (cost < least) {
      least = cost;
      best = parts;
    }
  }
  return best;
}

// The correlations take each stretch of the source in turn, while that is in the cache.
template <class T>
void correlate_directly(std::span<const Correlation<T>> problems) {
  const Correlation<T>& first = problems[0];
  const int64_t units = Columns<T>(first.groups).units;
  const int64_t weights = first.terms() * first.results.channels;
  const int64_t parts = column_parts(units, first.pixels(),
                                     static_cast<double>(first.pixels() * first.source.channels),
                                     static_cast<double>(weights));
  std::deque<DirectCorrelation<T>> all;
  int64_t steps = 0;
  double work = 0;
  for (const Correlation<T>& problem : problems) {
    const auto& one = all.emplace_back(problem, available_threads() / parts);
    steps = std::max(steps, one.tiling.count);
    work += one.work();
  }
  // Where tiles are few, each is several items, so that there is something left to steal.
  const int64_t pieces =
      problems.size() > 1
          ? 1
          : std::min(units / parts, ceil_div(int64_t{16} * available_threads(), parts * steps));
  const int64_t count = parts * steps * pieces;
  parallel_items(count, static_cast<int64_t>(work / static_cast<double>(count)), [&](Items& items) {
    std::deque<Tile<T>> tiles;
    for (const DirectCorrelation<T>& one : all) tiles.emplace_back(one.tiling);
    Lookahead ahead;
    for (int64_t staged = -1; const std::optional<int64_t> item = items.next();) {
      const int64_t tile = *item / pieces;
      const int64_t part = tile / steps;
      const int64_t first = units * part / parts;
      const int64_t own = units * (part + 1) / parts - first;
      const int64_t piece = *item % pieces;
      if (tile != staged) {
        ahead.fetches_panels =
            staged < 0 || staged / steps != part || weights / parts > kCachedWeights;
      }
      for (size_t i = 0; i < all.size(); ++i) {
        if (tile % steps >= all[i].tiling.count) continue;
        if (tile != staged) {
          tiles[i].stage(tile % steps);
          all[i].look_ahead(tiles[i], own, ahead);
        }
        all[i].run(tiles[i], first + own * piece / pieces, first + own * (piece + 1) / pieces,
                   ahead);
      }
      staged = tile;
    }
  });
}

// The same product with its tables swapped: rows are terms, and the sum is over pixels.
template <class T>
void sum_weight_gradient_directly(const ImagePair<T>& images, T* gradient) {
  constexpr int64_t kPixelsPerShard = 1 << 16;
  const Groups& groups = images.groups;
  const Tiling<T> tiling(images, planned_threads());
  const Columns<T> columns(groups);
  const int64_t terms = images.terms();
  const int64_t channel_stride = images.results.channel_stride;
  const std::vector<int64_t> sum_rows = grid_offsets({1, 1, 1, terms}, {0, 0, 0, groups.outputs});
  const auto add = [&](int64_t first_tile, int64_t last_tile, int64_t first_unit, int64_t last_unit,
                       T* sums) {
    const Scratch<T> packed(tiling.most_pixels * columns.sizes.padded(groups.outputs));
    Tile<T> tile(tiling);
    Lookahead ahead;
    ahead.fetches_panels = false;
    ChannelEpilogue<T> epilogue{.origin = sums};
    for (int64_t i = first_tile; i < last_tile; ++i, epilogue.residual = sums) {
      tile.stage(i);
      ahead.clear();
      tile.look_ahead_in_source(ahead);
      if (last_unit - first_unit == columns.units) {
        tile.look_ahead_in_results(images.results.data, images.results.data, ahead);
      }
      ahead.spread_over(columns.steps(terms, std::ssize(tile.windows()), last_unit - first_unit));
      columns.for_each_group(first_unit, last_unit, [&](int64_t g, int64_t first, int64_t count) {
        pack<T>({tile.results() + (g * groups.outputs + first) * channel_stride,
                 tile.result_pixels(), count, channel_stride},
                packed.data());
        multiply<T>({tile.source() + g * groups.inputs * tiling.channel_step, tiling.terms,
                     tile.windows(), packed.data(), count, ahead, images.has_pairs},
                    {sums + g * terms * groups.outputs + first, sum_rows.data(), epilogue});
      });
    }
  };
  Shards<T>(images, tiling.count, kPixelsPerShard).sum(columns.units, add, gradient);
}

template void correlate_directly(std::span<const Correlation<float>>);
template void correlate_directly(std::span<const Correlation<double>>);
template void sum_weight_gradient_directly(const ImagePair<float>&, float*);
template void sum_weight_gradient_directly(const ImagePair<double>&, double*);

}  // namespace oarlock::cpu
