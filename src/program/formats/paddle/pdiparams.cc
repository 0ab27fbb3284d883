// Each weight is: a version (uint32), the number of levels of sequence offsets (uint64), another
// version (uint32), the length of its description (int32), that description, and the elements.
#include "program/formats/paddle/pdiparams.h"

#include <algorithm>
#include <protozero/exception.hpp>

#include "core/check.h"
#include "core/shape.h"
#include "core/tensor_impl.h"
#include "dispatch/host_read.h"
#include "program/formats/paddle/tensor_desc.h"

namespace oarlock::program::paddle_format {
namespace {

// Both versions are 0, and weights have no sequence offsets.
constexpr std::array<char, 16> kPreamble{};
constexpr int32_t kLongestDesc = 1024;

class Reader {
 public:
  Reader(ByteReader read, int64_t size) : read_(read), left_(size) {}

  int64_t left() const { return left_; }

  Tensor next(const std::string& name, const Type& declared) {
    const Type type = description(name);
    const auto fits = [](int64_t wanted, int64_t size) { return wanted < 0 || wanted == size; };
    const bool is_empty = std::ranges::count(type.shape, 0) > 0;  // Such as a state never used.
    check(type.dtype && std::ranges::count(type.shape, -1) == 0, {},
          "the weight '{}' has an unknown dtype or size", name);
    check(is_empty || (type.dtype == declared.dtype &&
                       std::ranges::equal(declared.shape, type.shape, fits)),
          {}, "it belongs to another program: the weight '{}' must be {} {}, and is {} {}", name,
          declared.dtype.value_or(*type.dtype), declared.shape, *type.dtype, type.shape);
    const int64_t bytes = checked_multiply(checked_numel(type.shape), item_size(*type.dtype));
    spend(bytes, name);
    Tensor weight = make_host_tensor(type.shape, *type.dtype);
    read_(host_data(weight), bytes);
    if (type.dtype == kBool) {
      for (uint8_t& flag : std::span(host_data<uint8_t>(weight), bytes)) flag = flag != 0 ? 1 : 0;
    }
    return weight;
  }

 private:
  void spend(int64_t bytes, const std::string& name) {
    check(bytes <= left_, {},
          "it is cut, or belongs to another program: it ends in the weight '{}'", name);
    left_ -= bytes;
  }

  Type description(const std::string& name) try {
    std::array<char, kPreamble.size()> preamble{};
    int32_t length = 0;
    spend(preamble.size() + sizeof length, name);
    read_(preamble.data(), preamble.size());
    read_(&length, sizeof length);
    check(preamble == kPreamble && length >= 0 && length <= kLongestDesc, {},
          "it is damaged, or no .pdiparams file: the weight '{}' has no valid header", name);
    spend(length, name);
    std::string message(length, '\0');
    read_(message.data(), length);
    return read_tensor_desc(message);
  } catch (const protozero::exception&) {
    fail(ErrorKind::kInvalidArgument, {}, "the header of the weight '{}' is damaged", name);
  }

  ByteReader read_;
  int64_t left_;
};

}  // namespace

std::vector<Tensor> read_weights(const Model& model, ByteReader read, int64_t size) {
  Reader reader(read, size);
  std::vector<Tensor> weights;
  weights.reserve(model.weights.size());
  for (const NamedVariable& weight : model.weights) {
    weights.push_back(reader.next(weight.name, model.variables[weight.variable].type));
  }
  check(reader.left() == 0, {},
        "it belongs to another program: {} bytes follow the {} weights of this one", reader.left(),
        weights.size());
  return weights;
}

void write_weights(std::span<const Tensor> weights, AtomicFile& file) {
  for (const Tensor& weight : weights) {
    const std::string message = write_tensor_desc(weight.dtype(), weight.shape());
    const auto length = static_cast<int32_t>(message.size());
    file.write(kPreamble.data(), kPreamble.size());
    file.write(&length, sizeof length);
    file.write(message.data(), length);
    file.write(host_data(readable(make_alias(weight), weight.dtype())),
               weight.numel() * item_size(weight.dtype()));
  }
}

}  // namespace oarlock::program::paddle_format
