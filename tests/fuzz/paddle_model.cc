// A .json or .pdmodel file, then "WEIGHTS", then its weights. They load and go through the passes,
// or are an Error. The program is not run, since a sound one may loop for ever.
#include "program/formats/paddle/file.h"
#include "program/frozen.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace oarlock::program;
  constexpr std::string_view kMark = "WEIGHTS";
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  const size_t mark = bytes.find(kMark);
  const std::string_view weights =
      mark == std::string_view::npos ? "" : bytes.substr(mark + kMark.size());
  try {
    const FrozenProgram frozen(
        paddle_format::read_bytes(bytes.substr(0, mark), weights, Purpose::kAny), {});
  } catch (const oarlock::Error&) {
  }
  return 0;
}
