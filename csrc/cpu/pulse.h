#pragma once

#include "common/portable.h"

namespace sl::cpu {

// A worker's link to the thread that waits for it. The builtins stand in for std::atomic, whose
// inline functions the per-ISA objects must not emit.
class alignas(64) Pulse {
 public:
  SL_INLINE bool cancelled() const { return __atomic_load_n(&cancelled_, __ATOMIC_RELAXED); }
  SL_INLINE void cancel() { __atomic_store_n(&cancelled_, true, __ATOMIC_RELAXED); }

  // The share of the current item that is done.
  SL_INLINE void report(double share) { store(finished_ + share); }
  SL_INLINE void finish_item() { store(++finished_); }

  SL_INLINE double done() const {
    double value = 0;
    __atomic_load(&done_, &value, __ATOMIC_RELAXED);
    return value;
  }

 private:
  SL_INLINE void store(double value) { __atomic_store(&done_, &value, __ATOMIC_RELAXED); }

  bool cancelled_ = false;
  double finished_ = 0;
  double done_ = 0;
};

}  // namespace sl::cpu
