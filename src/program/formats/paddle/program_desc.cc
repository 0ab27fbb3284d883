#include "program/formats/paddle/program_desc.h"

#include "program/formats/paddle/protobuf.h"
#include "program/formats/paddle/tensor_desc.h"

namespace oarlock::program::paddle_format {
namespace {

// As major * 1,000,000 + minor * 1,000 + patch. Paddle 3 can still write this format.
constexpr int64_t kFirstUnknownVersion = 3'004'000;

// The first field of that number; empty if there is none.
std::string_view part_of(std::string_view bytes, uint32_t field) {
  for (Message message(bytes); message.next();) {
    if (message.field() == field) return message.bytes();
  }
  return {};
}

void read_slot(std::string_view bytes, Slots& slots) {
  enum : uint8_t { kParameter = 1, kArguments };
  std::vector<std::string_view>& variables = slots[part_of(bytes, kParameter)];
  for (Message message(bytes); message.next();) {
    if (message.field() == kArguments) variables.push_back(message.bytes());
  }
}

// Null if it is complex.
Json read_scalar(std::string_view bytes) {
  enum : uint8_t { kFlag = 2, kInteger, kReal };
  for (Message message(bytes); message.next();) {
    if (message.field() == kFlag) return message.integer() != 0;
    if (message.field() == kInteger) return message.integer();
    if (message.field() == kReal) return message.real64();
  }
  return nullptr;
}

void read_attribute(std::string_view bytes, OpDesc& op) {
  // clang-format off
  enum : uint8_t {
    kName = 1, kType, kInt, kFloat, kString, kInts, kFloats, kStrings, kFlag = 10, kFlags, kBlock,
    kLong, kBlocks, kLongs, kDoubles, kVariable, kVariables, kDouble, kScalar, kScalars
  };
  // clang-format on
  const std::string_view name = part_of(bytes, kName);
  if (name == "op_callstack") return;  // Most of a file.
  Json one;
  Json many = Json::array();
  for (Message message(bytes); message.next();) {
    const uint32_t field = message.field();
    if (field == kInt || field == kBlock || field == kLong) one = message.integer();
    if (field == kFloat) one = message.real32();
    if (field == kDouble) one = message.real64();
    if (field == kFlag) one = message.integer() != 0;
    if (field == kString) one = message.bytes();
    if (field == kScalar) one = read_scalar(message.bytes());
    if (field == kInts || field == kBlocks || field == kLongs) many.push_back(message.integer());
    if (field == kFloats) many.push_back(message.real32());
    if (field == kDoubles) many.push_back(message.real64());
    if (field == kFlags) many.push_back(message.integer() != 0);
    if (field == kStrings) many.push_back(message.bytes());
    if (field == kScalars) many.push_back(read_scalar(message.bytes()));
    if (field == kVariable || field == kVariables) op.inputs[name].push_back(message.bytes());
  }
  op.attributes[std::string(name)] = one.is_null() ? std::move(many) : std::move(one);
}

OpDesc read_op(std::string_view bytes) {
  enum : uint8_t { kInputs = 1, kOutputs, kType, kAttributes };
  OpDesc op;
  for (Message message(bytes); message.next();) {
    if (message.field() == kInputs) read_slot(message.bytes(), op.inputs);
    if (message.field() == kOutputs) read_slot(message.bytes(), op.outputs);
    if (message.field() == kType) op.type = message.bytes();
    if (message.field() == kAttributes) read_attribute(message.bytes(), op);
  }
  return op;
}

std::optional<Type> read_type(std::string_view bytes) {
  enum : uint8_t { kKind = 1, kTensor = 3, kDesc = 1, kKindOfTensor = 7, kKindOfArray = 13 };
  for (Message message(bytes); message.next();) {
    if (message.field() != kKind) continue;
    const int64_t kind = message.integer();
    if (kind == kKindOfTensor) return read_tensor_desc(part_of(part_of(bytes, kTensor), kDesc));
    if (kind == kKindOfArray) return Type{.kind = Type::Kind::kArray};
  }
  return std::nullopt;
}

VarDesc read_variable(std::string_view bytes) {
  enum : uint8_t { kName = 1, kType, kPersistable, kStopGradient = 6 };
  VarDesc variable;
  for (Message message(bytes); message.next();) {
    if (message.field() == kName) variable.name = message.bytes();
    if (message.field() == kType) variable.type = read_type(message.bytes());
    if (message.field() == kPersistable) variable.persistable = message.integer() != 0;
    if (message.field() == kStopGradient) variable.stop_gradient = message.integer() != 0;
  }
  return variable;
}

BlockDesc read_block(std::string_view bytes) {
  enum : uint8_t { kVariables = 3, kOps };
  BlockDesc block;
  for (Message message(bytes); message.next();) {
    if (message.field() == kVariables) block.variables.push_back(read_variable(message.bytes()));
    if (message.field() == kOps) block.ops.push_back(read_op(message.bytes()));
  }
  return block;
}

}  // namespace

std::vector<BlockDesc> read_program_desc(std::string_view bytes) try {
  enum : uint8_t { kBlocks = 1, kVersion = 4 };
  for (Message version(part_of(bytes, kVersion)); version.next();) {
    const int64_t number = version.integer();
    check(number < kFirstUnknownVersion, {},
          "Paddle {}.{} wrote it, which is newer than 3.3; upgrade Oarlock", number / 1'000'000,
          number / 1'000 % 1'000);
  }
  std::vector<BlockDesc> blocks;
  for (Message message(bytes); message.next();) {
    if (message.field() == kBlocks) blocks.push_back(read_block(message.bytes()));
  }
  check(!blocks.empty(), {}, "it holds no program");
  return blocks;
} catch (const protozero::exception&) {
  fail(ErrorKind::kInvalidArgument, {}, "it is cut or damaged, or no program of Paddle's");
}

}  // namespace oarlock::program::paddle_format
