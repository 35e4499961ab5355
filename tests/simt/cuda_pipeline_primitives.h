// An asynchronous copy spoils its target at once and fills it only when its thread waits, so both
// an early overwrite and an early read show.
#pragma once

#include "cuda_runtime.h"

inline void __pipeline_memcpy_async(void* to, const void* from, size_t bytes) {
  simt::require_aligned(to, bytes);
  simt::require_aligned(from, bytes);
  simt::copy_later(to, from, bytes);
}

inline void __pipeline_commit() {}

inline void __pipeline_wait_prior(size_t newest) {
  if (newest != 0) simt::fault("the emulator can only wait for every copy");
  simt::finish_copies();
}
