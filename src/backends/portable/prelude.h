// What the source of every portable kernel begins with. That source is both OpenCL C and CUDA C.
#pragma once

namespace oarlock::portable {

// The few words in which the two languages differ, 16-bit floats, and reporting a fault.
extern const char* const kPrelude;
// ordering_key(x), as the CPU sorts by.
extern const char* const kOrderingHelpers;

}  // namespace oarlock::portable
