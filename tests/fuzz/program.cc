// The text of a saved program, in a file whose checksums are right, loads or is an Error. It is not
// run, since a sound program may loop for ever.
#include "core/shape.h"
#include "oarlock/oarlock.h"
#include "program/formats/oarlock/file.h"
#include "program/formats/oarlock/parse.h"
#include "scratch_file.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace oarlock;
  namespace format = program::oarlock_format;
  static const ScratchFile kFile;
  try {
    oarlock::program::Contents contents{format::parse({reinterpret_cast<const char*>(data), size})};
    for (const program::StoredTensor& stored : contents.definition->tensors) {
      if (checked_numel(stored.shape) > 1000) return 0;
      contents.tensors.push_back(zeros(stored.shape, stored.dtype));
    }
    format::write_file(contents, kFile.stem);
    Program::load(kFile.stem).state_dict();
  } catch (const Error&) {
  }
  return 0;
}
