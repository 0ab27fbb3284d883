#include "op/attrs/random.h"

#include <atomic>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>
#include <random>

#include "core/device.h"
#include "core/function_ref.h"
#include "core/locks.h"
#include "core/upcalls.h"
#include "lazy/context.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/complex.h"
#include "oarlock/ops/elementwise/math.h"
#include "oarlock/ops/random.h"
#include "ops/common.h"
#include "ops/random/generator.h"
#include "ops/random/refill.h"

namespace oarlock {
namespace {

struct Generator {
  std::atomic<uint64_t> seed;
  std::atomic<uint64_t> draws;
};

// Constant-initialised: a child forked during a lazy initialisation would wait on its guard for
// ever.
Generator& generator() {
  static constinit Generator instance{};
  static constinit std::atomic<bool> seeded = false;
  if (seeded) return instance;
  const std::lock_guard lock(mutex_of(&instance));
  if (!seeded) {
    std::random_device entropy;
    instance.seed = std::uniform_int_distribution<uint64_t>()(entropy);
    seeded = true;
  }
  return instance;
}

constinit thread_local DrawSource* thread_source = nullptr;

RandomStream next_from(DrawSource* source) {
  return source != nullptr ? source->next() : RandomStream{generator().seed, generator().draws++};
}

RandomStream state_of(const DrawSource* source) {
  return source != nullptr ? source->state() : RandomStream{generator().seed, generator().draws};
}

void set_state_of(DrawSource* source, RandomStream state) {
  if (source != nullptr) return source->set_state(state);
  generator().seed = state.seed;
  generator().draws = state.draw;
}

Tensor to_host_tensor(RandomStream stream) {
  Tensor tensor = make_host_tensor({2}, kInt64);
  *host_data<RandomStream>(tensor) = stream;
  return tensor;
}

// The place and then the shape follow the header.
template <class Header>
void infer_draw(OpCall& call) {
  constexpr int kCells = sizeof(Header) / 8;
  call.place = {static_cast<uint8_t>(call.attrs[kCells])};
  call.add_output(call.attrs.dims(kCells + 1, call.attrs.size() - kCells - 1),
                  static_cast<DType>(call.attrs.as<Header>().dtype));
}

const OpDef kUniform{
    .name = "uniform",
    .infer = infer_draw<UniformAttrs>,
    .tags = kRandom,
    .vjp = NoRule::kNotDifferentiable,
};

const OpDef kNormal{
    .name = "normal",
    .infer = infer_draw<NormalAttrs>,
    .tags = kRandom,
    .vjp = NoRule::kNotDifferentiable,
};

const OpDef kRandint{
    .name = "randint",
    .infer = infer_draw<RandintAttrs>,
    .tags = kRandom,
    .vjp = NoRule::kNotDifferentiable,
};

const OpDef kRandperm{
    .name = "randperm",
    .infer = [](OpCall& call) { call.add_output(call.attrs.dims(), kInt64); },
    .tags = kRandom,
    .vjp = NoRule::kNotDifferentiable,
};

template <class Header>
Tensor draw(const OpDef& op, const Header& header, const Shape& shape, const Tensor& stream) {
  const auto first = std::bit_cast<std::array<int64_t, sizeof(Header) / 8>>(header);
  SmallVector<int64_t, 12> cells(first.begin(), first.end());
  cells.push_back(default_place().id);
  cells.append(shape.begin(), shape.end());
  return apply(op, {stream}, {cells.data(), cells.size()});
}

// The values of a floating dtype.
struct FloatFormat {
  int digits;
  int lowest_exponent;
  double largest;

  static FloatFormat of(DType dtype) {
    if (dtype == kFloat16) return {11, -14, 0x1.ffcp15};
    if (dtype == kBFloat16) return {8, -126, 0x1.fep127};
    if (dtype == kFloat32) return {24, -126, std::numeric_limits<float>::max()};
    return {53, -1022, std::numeric_limits<double>::max()};
  }
  double spacing_at(double x) const {
    return std::ldexp(1, std::max(std::ilogb(x), lowest_exponent) - digits + 1);
  }
  double floor(double x) const { return std::floor(x / spacing_at(x)) * spacing_at(x); }
  double nearest(double x) const { return std::nearbyint(x / spacing_at(x)) * spacing_at(x); }
};

DType part_dtype(DType complex_dtype) { return complex_dtype == kComplex64 ? kFloat32 : kFloat64; }

// `next_stream` is called once for real results, and twice for complex ones.
Tensor draw_uniform(const Shape& shape, double min, double max, std::optional<DType> wanted,
                    FunctionRef<Tensor()> next_stream) {
  const DType dtype = wanted.value_or(get_default_dtype());
  check_type(is_inexact(dtype), "uniform", "needs a floating or complex dtype, got {}", dtype);
  const DType part = is_complex(dtype) ? part_dtype(dtype) : dtype;
  const FloatFormat format = FloatFormat::of(part);
  check(std::abs(min) <= format.largest && std::abs(max) <= format.largest, "uniform",
        "the bounds {} and {} must be finite in {}", min, max, part);
  if (min > max) std::swap(min, max);
  UniformAttrs attrs{static_cast<int64_t>(part), min, max, 0 - format.floor(-min),
                     format.floor(std::nextafter(format.nearest(max), -HUGE_VAL))};
  if (attrs.lowest > attrs.highest) attrs.lowest = attrs.highest = format.nearest(min);
  const Tensor values = draw(kUniform, attrs, shape, next_stream());
  return part == dtype ? values : complex(values, draw(kUniform, attrs, shape, next_stream()));
}

Tensor draw_normal(const Shape& shape, double mean, double std, std::optional<DType> wanted,
                   FunctionRef<Tensor()> next_stream) {
  const DType dtype = wanted.value_or(get_default_dtype());
  check_type(is_inexact(dtype), "normal", "needs a floating or complex dtype, got {}", dtype);
  if (!is_complex(dtype)) {
    return draw(kNormal, NormalAttrs{static_cast<int64_t>(dtype), mean, std}, shape, next_stream());
  }
  const double deviation = std / std::numbers::sqrt2;  // The two parts share the variance.
  const Tensor first = draw_normal(shape, mean, deviation, part_dtype(dtype), next_stream);
  return complex(first, draw_normal(shape, 0, deviation, part_dtype(dtype), next_stream));
}

// A seed other than 0 stands in for the generator, which then does not advance.
Tensor next_stream_of(int64_t seed, uint64_t& draws) {
  return seed == 0 ? next_random_stream() : to_host_tensor({static_cast<uint64_t>(seed), draws++});
}

Tensor seeded_uniform(const Shape& shape, std::optional<DType> dtype, double min, double max,
                      int64_t seed) {
  uint64_t draws = 0;
  return draw_uniform(shape, min, max, dtype, [&] { return next_stream_of(seed, draws); });
}

Tensor seeded_normal(const Shape& shape, double mean, double std, int64_t seed,
                     std::optional<DType> dtype) {
  uint64_t draws = 0;
  return draw_normal(shape, mean, std, dtype, [&] { return next_stream_of(seed, draws); });
}

// The mean and the standard deviation may be tensors, which then give the shape and get gradients.
Tensor normal_of_operands(const Operand& mean, const Operand& std,
                          const std::optional<Shape>& shape) {
  if (!mean.is_tensor() && !std.is_tensor()) {
    check(shape.has_value(), "normal", "needs a shape unless mean or std is a tensor");
    check_type(!is_complex(std.scalar().dtype()), "normal", "std must be real");
    const double deviation = std.scalar().to_double();
    if (!is_complex(mean.scalar().dtype())) {
      return normal(*shape, mean.scalar().to_double(), deviation);
    }
    return normal(*shape, 0, deviation, kComplex64) + mean;
  }
  const Tensor& model = mean.is_tensor() ? mean.tensor() : std.tensor();
  if (!mean.is_tensor() || !std.is_tensor()) {
    return mean + std * randn(model.shape(), model.dtype());
  }
  Tensor deviation = cast(std.tensor(), model.dtype());
  if (deviation.numel() == model.numel()) deviation = reshape_exactly(deviation, model.shape());
  const Shape common = broadcast_shapes(model.shape(), deviation.shape(), "normal");
  return mean + deviation * randn(common, model.dtype());
}

// The widest range of integers, both ends included, of which a real dtype holds every one.
std::pair<int64_t, int64_t> exact_integers(DType dtype) {
  if (dtype == kBool) return {0, 1};
  if (dtype == kUInt8) return {0, UINT8_MAX};
  if (is_floating(dtype)) {
    const int64_t largest = int64_t{1} << FloatFormat::of(dtype).digits;
    return {-largest, largest};
  }
  const int64_t largest = INT64_MAX >> (64 - 8 * item_size(dtype));
  return {-largest - 1, largest};
}

// Checks that a dtype holds every value in [low, high).
void check_integer_range(int64_t low, int64_t high, DType dtype, std::string_view op) {
  const auto [smallest, largest] = exact_integers(dtype);
  check(low >= smallest && high - 1 <= largest, op, "{} cannot hold all of [{}, {})", dtype, low,
        high);
}

// `first` alone is the end, unless it is 0: the range is then all that the dtype holds from there.
Tensor fill_integers(const Tensor& x, int64_t first, std::optional<int64_t> second) {
  constexpr std::string_view kOp = "random_";
  check_type(!is_complex(x.dtype()), kOp, "needs a real dtype, got {}", x.dtype());
  const int64_t widest = std::min(exact_integers(x.dtype()).second, INT64_MAX - 1) + 1;
  const int64_t low = second ? first : 0;
  const int64_t high = second.value_or(first != 0 ? first : widest);
  check(low < high, kOp, "the range [{}, {}) is empty", low, high);
  check_integer_range(low, high, x.dtype(), kOp);
  return refill(x, randint_like(x, low, high));
}

Tensor log_normal_of_operands(const Operand& mean, const Operand& std,
                              const std::optional<Shape>& shape) {
  return exp(normal_of_operands(mean, std, shape));
}

}  // namespace

Tensor next_random_stream() {
  Tensor stream = to_host_tensor(next_from(thread_source));
  if (LazyContext* lazy = thread_state.lazy) lazy->note_numbers(stream, next_random_stream);
  if (is_capturing()) {
    if (thread_source != nullptr)
      refuse_in_capture("recompute", "a replay could not repeat its random draws");
    refresh_in_replays(stream, next_random_stream);
  }
  return stream;
}

void seed(uint64_t value) {
  note_effect("it seeded the generator");
  set_state_of(thread_source, {value, 0});
}

GeneratorState get_rng_state() {
  note_effect("it read the generator's state");
  const RandomStream next = state_of(thread_source);
  return {next.seed, next.draw};
}

void set_rng_state(const GeneratorState& state) {
  note_effect("it set the generator's state");
  set_state_of(thread_source, {state.seed, state.draws});
}

DrawSource::DrawSource() : outer_(std::exchange(thread_source, this)) {}
DrawSource::~DrawSource() { thread_source = outer_; }

RandomStream RecordDraws::next() { return draws_.emplace_back(next_from(outer_)); }
RandomStream RecordDraws::state() const { return state_of(outer_); }
void RecordDraws::set_state(RandomStream state) { set_state_of(outer_, state); }

RandomStream ReplayDraws::state() const { return state_ ? *state_ : state_of(outer_); }

Tensor rand(const Shape& shape, std::optional<DType> dtype) { return uniform(shape, 0, 1, dtype); }

Tensor randn(const Shape& shape, std::optional<DType> dtype) { return normal(shape, 0, 1, dtype); }

Tensor uniform(const Shape& shape, double min, double max, std::optional<DType> dtype) {
  return draw_uniform(shape, min, max, dtype, [] { return next_random_stream(); });
}

Tensor normal(const Shape& shape, double mean, double std, std::optional<DType> dtype) {
  return draw_normal(shape, mean, std, dtype, [] { return next_random_stream(); });
}

Tensor rand_like(const Tensor& x, std::optional<DType> dtype) {
  const PlaceScope beside(x.place());
  return rand(x.shape(), dtype.value_or(x.dtype()));
}

Tensor randn_like(const Tensor& x, std::optional<DType> dtype) {
  const PlaceScope beside(x.place());
  return randn(x.shape(), dtype.value_or(x.dtype()));
}

Tensor randint_like(const Tensor& x, int64_t low, int64_t high, std::optional<DType> dtype) {
  const PlaceScope beside(x.place());
  const DType type = dtype.value_or(x.dtype());
  check_type(!is_complex(type), "randint_like", "needs a real dtype, got {}", type);
  return cast(randint(low, high, x.shape(), is_integer(type) ? type : kInt64), type);
}

Tensor randint(int64_t low, int64_t high, const Shape& shape, DType dtype) {
  check_type(is_integer(dtype), "randint", "needs an integer dtype, got {}", dtype);
  check(low < high, "randint", "the range [{}, {}) is empty", low, high);
  check_integer_range(low, high, dtype, "randint");
  const RandintAttrs attrs{static_cast<int64_t>(kInt64), low, high};
  return cast(draw(kRandint, attrs, shape, next_random_stream()), dtype);
}

Tensor randperm(int64_t n, DType dtype) {
  check(n >= 0, "randperm", "n must not be negative, got {}", n);
  check_type(is_integer(dtype) || is_floating(dtype), "randperm",
             "needs an integer or floating dtype, got {}", dtype);
  check_integer_range(0, n, dtype, "randperm");
  // A shuffle is sequential, so it runs on the host, where a device graph cannot replay it.
  refuse_in_capture("randperm", "it would give the same order in every replay");
  return cast(apply(kRandperm, {next_random_stream()}, Dims{n}), dtype).to(default_place());
}

namespace {

const Exports kRandomExports{
    "tensor.random",
    {
        {"rand", &oarlock::rand,
         "shape|size, dtype=None, name=None, *, out=None, device=None, requires_grad=False, "
         "pin_memory=False",
         kFunction | kSpread, "Draws uniformly from [0, 1)."},
        {"randn", &randn,
         "shape|size, dtype=None, name=None, *, out=None, device=None, requires_grad=False, "
         "pin_memory=False",
         kFunction | kSpread, "Draws from the standard normal distribution."},
        {"uniform", &seeded_uniform,
         "shape|size, dtype=None, min=0, max=1.0, seed=0, name=None, *, out=None, device=None, "
         "requires_grad=False",
         kFunction,
         "Draws uniformly from [min, max). A `seed` other than 0 is used in place of the "
         "generator."},
        {"normal", &normal_of_operands,
         "mean=0.0, std=1.0, shape|size=None, name=None, *, out=None", kFunction,
         "Draws from a normal distribution. If `mean` or `std` is a tensor, it gives the shape."},
        {"randint",
         +[](int64_t low, std::optional<int64_t> high, const Shape& shape,
             std::optional<DType> dtype) {
           return randint(high ? low : 0, high.value_or(low), shape, dtype.value_or(kInt64));
         },
         "low=0, high=None, shape|size=[1], dtype=None, name=None", kFunction,
         "Draws integers uniformly from [low, high), or without `high` from [0, low)."},
        {"standard_normal", &randn,
         "shape|size, dtype=None, name=None, *, out=None, device=None, requires_grad=False",
         kFunction, "Draws from the normal distribution of mean 0 and variance 1."},
        {"log_normal", &log_normal_of_operands, "mean=1.0, std=2.0, shape=None, name=None",
         kFunction, "Draws values whose logarithm is normal, with this `mean` and `std`."},
        {"rand_like", &rand_like,
         "input|x, name=None, *, dtype=None, device=None, requires_grad=False", kFunction,
         "Draws uniformly from [0, 1), in the shape and dtype of `input`."},
        {"randn_like", &randn_like,
         "x|input, dtype=None, name=None, *, device=None, requires_grad=False", kFunction,
         "Draws from the standard normal distribution, in the shape and dtype of x."},
        {"randint_like",
         +[](const Tensor& x, int64_t low, std::optional<int64_t> high,
             std::optional<DType> dtype) {
           return randint_like(x, high ? low : 0, high.value_or(low), dtype);
         },
         "x|input, low=0, high=None, dtype=None, name=None", kFunction,
         "As `randint`, in the shape and dtype of x, which may be floating."},
        {"uniform_",
         +[](const Tensor& x, double min, double max, int64_t seed) {
           return refill(x, seeded_uniform(x.shape(), x.dtype(), min, max, seed));
         },
         "x|input, min|from=0, max|to=1.0, seed=0, name=None", kMethod,
         "Overwrites x with values drawn uniformly from [min, max)."},
        {"randperm", &randperm,
         "n, dtype='int64', name=None, *, out=None, device=None, requires_grad=False, "
         "pin_memory=False",
         kFunction, "The numbers from 0 to n - 1 in random order."},
    },
};

const Exports kInternalExports{
    {"seed", +[](const Scalar& value) { seed(value.to_int()); }, "seed", kInternal,
     "Restarts the random generator."},
    {"set_rng_state",
     +[](int64_t seed, int64_t draws) {
       set_rng_state({static_cast<uint64_t>(seed), static_cast<uint64_t>(draws)});
     },
     "seed, draws", kNotStorable, "Puts the generator where it is after that many draws."},
    {"gaussian", &seeded_normal,
     "shape, mean=0.0, std=1.0, seed=0, dtype=None, name=None, *, out=None, device=None, "
     "requires_grad=False",
     kInternal,
     "Draws from a normal distribution. A `seed` other than 0 is used in place of the generator."},
    {"random_", &fill_integers, "x, from_=0, to=None", kInternal,
     "Overwrites x with integers drawn uniformly from [from_, to)."},
};

}  // namespace
}  // namespace oarlock
