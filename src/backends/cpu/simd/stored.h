// Reading elements as numbers.
//
// Note [Bytes of bools]: any byte but 0 is true. Ops write 1, but memory that another library
// shares, or that is viewed as another dtype, can come to hold any byte at any time. So no kernel
// loads a C++ bool, which compilers assume to be 0 or 1.
#pragma once

#include <algorithm>

#include "core/element.h"

namespace oarlock::cpu {

// The value of an element as an arithmetic type. A bool becomes a byte that is 0 or 1.
template <class T>
[[gnu::always_inline]] inline auto number_at(const T* element) {
  if constexpr (std::is_same_v<T, bool>) {
    return std::min(uint8_t{*reinterpret_cast<const uint8_t*>(element)}, uint8_t{1});
  } else if constexpr (kIsHalf<T>) {
    return element->to_float();
  } else {
    return *element;
  }
}

template <class T>
using NumberOf = decltype(number_at(static_cast<const T*>(nullptr)));

}  // namespace oarlock::cpu
