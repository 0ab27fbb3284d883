# Parsing these headers takes longer than compiling a typical file. None is Oarlock's own, so no
# edit here makes the precompiled header stale.
function(oarlock_precompile_headers target)
  target_precompile_headers(${target} PRIVATE <algorithm> <array> <atomic> <cmath> <complex>
    <filesystem> <functional> <map> <memory> <mutex> <numeric> <optional> <set> <span> <string>
    <unordered_map> <unordered_set> <vector> <fmt/core.h> ${ARGN})
endfunction()
