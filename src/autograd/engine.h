#pragma once

namespace oarlock {

// Every pass calls `check` between nodes, every few microseconds at most. It may throw.
void set_interrupt_check(void (*check)());
// Calls it, for other loops that may run long.
void check_interrupt();

}  // namespace oarlock
