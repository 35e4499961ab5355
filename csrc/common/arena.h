#pragma once

#include <cstddef>

#include "common/portable.h"

namespace sl {

// Cuts scratch memory into arrays, each on a cache line of its own. With no memory it only
// measures, so one constructor gives both a kernel's layout and its size.
class Arena {
 public:
  SL_INLINE explicit Arena(void* memory = nullptr) : memory_(static_cast<char*>(memory)) {}

  template <class T>
  SL_INLINE T* take(size_t count) {
    T* start = memory_ != nullptr ? reinterpret_cast<T*>(memory_ + used_) : nullptr;
    used_ += ceil_div(count * sizeof(T), kLine) * kLine;
    return start;
  }

  SL_INLINE size_t used() const { return used_; }

 private:
  static constexpr size_t kLine = 64;
  char* memory_;
  size_t used_ = 0;
};

}  // namespace sl
