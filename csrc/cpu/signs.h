// A point or a box against a block of kWordPlanes planes, which lie along the lanes. The block's
// rows are w₀ … w_{d−1}, b, and a bound on the rounding error at any point that will be asked
// about.
#pragma once

#include "common/collisions.h"
#include "common/exact_sign.h"
#include "cpu/vectors.h"

namespace sl::cpu::SL_ISA {

// Planes taken at once: eight vectors of sums fit every instruction set's registers.
constexpr int kSignVectors = 8;
constexpr int kSignPlanes = kSignVectors * kDoubleLanes;

// Bit k is [wₖ·x + bₖ > 0], exactly.
inline uint64_t signs(const double* block, int d, const double* x) {
  const auto row = [&](size_t j, size_t k) { return load(block + j * kWordPlanes + k); };
  uint64_t above = 0;
  uint64_t below = 0;
  for (int first = 0; first < kWordPlanes; first += kSignPlanes) {
    Doubles z[kSignVectors];
    for (int h = 0; h < kSignVectors; ++h) z[h] = row(d, first + h * kDoubleLanes);
    for (int j = 0; j < d; ++j) {
      for (int h = 0; h < kSignVectors; ++h) {
        z[h] = mul_add(row(j, first + h * kDoubleLanes), broadcast(x[j]), z[h]);
      }
    }
    for (int h = 0; h < kSignVectors; ++h) {
      const int k = first + h * kDoubleLanes;
      above |= greater_bits(z[h], row(d + 1, k)) << k;
      below |= greater_bits(-row(d + 1, k), z[h]) << k;
    }
  }
  for (uint64_t unsure = ~(above | below); unsure != 0; unsure &= unsure - 1) {
    const int k = __builtin_ctzll(unsure);
    above |= uint64_t{is_above(block + k, kWordPlanes, x, d)} << k;
  }
  return above;
}

// Bit k is clear only if plane k certainly has the whole box on one side.
inline uint64_t may_cut(const double* block, int d, const double* low, const double* high) {
  const auto row = [&](size_t j, size_t k) { return load(block + j * kWordPlanes + k); };
  uint64_t misses = 0;
  for (int k = 0; k < kWordPlanes; k += kDoubleLanes) {
    Doubles least = row(d, k);
    Doubles most = least;
    for (int j = 0; j < d; ++j) {
      const Doubles w = row(j, k);
      least = mul_add(w, w > 0 ? broadcast(low[j]) : broadcast(high[j]), least);
      most = mul_add(w, w > 0 ? broadcast(high[j]) : broadcast(low[j]), most);
    }
    misses |= (greater_bits(least, row(d + 1, k)) | greater_bits(-row(d + 1, k), most)) << k;
  }
  return ~misses;
}

}  // namespace sl::cpu::SL_ISA
