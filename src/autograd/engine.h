#pragma once

namespace oarlock {

// Every pass calls `check` between nodes, every few microseconds at most. It may throw.
void set_interrupt_check(void (*check)());

}  // namespace oarlock
