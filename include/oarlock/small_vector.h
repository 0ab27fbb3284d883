#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <iterator>
#include <new>
#include <type_traits>
#include <utility>

namespace oarlock {

// A vector that holds its first N elements without touching the heap.
template <class T, size_t N>
class SmallVector {
 public:
  using value_type = T;

  SmallVector() = default;
  explicit SmallVector(size_t count, const T& value = T()) : SmallVector(Empty()) {
    resize(count, value);
  }
  SmallVector(std::initializer_list<T> values) : SmallVector(values.begin(), values.end()) {}
  template <std::forward_iterator It>
  SmallVector(It first, It last) : SmallVector(Empty()) {
    append(first, last);
  }
  // A shape from a std::vector, std::array or std::span of integers.
  template <class Range, class Item = typename Range::value_type>
  requires std::is_same_v<T, int64_t> && std::is_integral_v<Item> &&(sizeof(Item) > 1)
      SmallVector(const Range& values)  // NOLINT(google-explicit-constructor)
      : SmallVector(values.begin(), values.end()) {}
  SmallVector(const SmallVector& other) : SmallVector(Empty()) { copy_from(other); }
  SmallVector(SmallVector&& other) noexcept { take(other); }
  SmallVector& operator=(const SmallVector& other) {
    if (this != &other) {
      clear();
      copy_from(other);
    }
    return *this;
  }
  SmallVector& operator=(SmallVector&& other) noexcept {
    if (this != &other) {
      destroy();
      data_ = inline_data();
      capacity_ = N;
      take(other);
    }
    return *this;
  }
  ~SmallVector() { destroy(); }

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* data() { return data_; }
  const T* data() const { return data_; }
  T* begin() { return data_; }
  T* end() { return data_ + size_; }
  const T* begin() const { return data_; }
  const T* end() const { return data_ + size_; }
  T& operator[](int64_t i) { return data_[i]; }
  const T& operator[](int64_t i) const { return data_[i]; }
  T& back() { return data_[size_ - 1]; }
  const T& back() const { return data_[size_ - 1]; }

  void push_back(T value) {
    reserve(size_ + 1);
    new (data_ + size_++) T(std::move(value));
  }
  void pop_back() { data_[--size_].~T(); }
  void clear() {
    while (size_ > 0) pop_back();
  }
  void resize(size_t count, const T& value = T()) {
    reserve(count);
    while (static_cast<size_t>(size_) > count) pop_back();
    for (; static_cast<size_t>(size_) < count; ++size_) new (data_ + size_) T(value);
  }
  template <class It>
  void append(It first, It last) {
    for (; first != last; ++first) push_back(*first);
  }
  void insert_at(int64_t position, T value) {
    push_back(std::move(value));
    for (int64_t i = size_ - 1; i > position; --i) std::swap(data_[i], data_[i - 1]);
  }
  void erase_at(int64_t position) {
    for (int64_t i = position; i + 1 < size_; ++i) data_[i] = std::move(data_[i + 1]);
    pop_back();
  }
  void reserve(size_t count) {
    if (count > static_cast<size_t>(capacity_)) [[unlikely]] {
      grow(count);
    }
  }

  friend bool operator==(const SmallVector& a, const SmallVector& b) {
    if (a.size_ != b.size_) return false;
    for (int i = 0; i < a.size_; ++i) {
      if (!(a[i] == b[i])) return false;
    }
    return true;
  }

 private:
  // A constructor that delegates is undone if it throws. The default one would zero the buffer.
  struct Empty {};
  explicit SmallVector(Empty /*tag*/) {}

  T* inline_data() { return reinterpret_cast<T*>(buffer_); }
  bool on_heap() const { return static_cast<size_t>(capacity_) > N; }

  [[gnu::noinline]] void grow(size_t count) {
    if (count > INT32_MAX / 2) throw std::bad_alloc();
    T* larger = static_cast<T*>(::operator new(2 * count * sizeof(T)));
    const int kept = size_;
    for (int i = 0; i < kept; ++i) new (larger + i) T(std::move(data_[i]));
    destroy();
    data_ = larger;
    size_ = kept;
    capacity_ = static_cast<int>(2 * count);
  }
  void destroy() {
    clear();
    if (on_heap()) ::operator delete(data_);
  }
  void copy_from(const SmallVector& other) {
    if constexpr (std::is_trivially_copyable_v<T>) {
      if (!other.on_heap()) {
        // A fixed-size copy beats a loop of unknown length. It takes the unused bytes along.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
        std::memcpy(static_cast<void*>(data_), other.buffer_, sizeof(buffer_));
#pragma GCC diagnostic pop
        size_ = other.size_;
        return;
      }
    }
    append(other.begin(), other.end());
  }
  void take(SmallVector& other) noexcept {
    if (other.on_heap()) {
      data_ = std::exchange(other.data_, other.inline_data());
      capacity_ = std::exchange(other.capacity_, static_cast<int>(N));
      size_ = std::exchange(other.size_, 0);
    } else if constexpr (std::is_trivially_copyable_v<T>) {
      copy_from(other);
    } else {
      for (T& value : other) new (data_ + size_++) T(std::move(value));
      other.clear();
    }
  }

  T* data_ = inline_data();
  int size_ = 0;
  int capacity_ = N;
  alignas(T) unsigned char buffer_[N * sizeof(T)];
};

// A short list of integers: sizes, strides or axes.
using Dims = SmallVector<int64_t, 6>;
using Shape = Dims;

inline constexpr int kMaxRank = 16;

}  // namespace oarlock
