// The region counter's inner loop, written plainly for the compiler to vectorise.
#pragma once

#include "common/line.h"

namespace sl::cpu::SL_ISA {

template <bool kIntegral>
int keep_crossings(const Rows rows, int row, const Segment segment, double reach,
                   Interval* __restrict kept) {
  constexpr int kChunk = 128;
  const Arithmetic arithmetic{reach, kIntegral};
  const Line line(rows, row, arithmetic);
  int count = 0;
  for (int first = 0; first < row; first += kChunk) {
    const int size = lesser(kChunk, row - first);
    double low[kChunk];
    double high[kChunk];
    int64_t inside[kChunk];
    int64_t undecided = 0;
    for (int i = 0; i < size; ++i) {
      const Interval t = crossing(line.alpha(rows, first + i), line.beta(rows, first + i), arithmetic);
      low[i] = t.low;
      high[i] = t.high;
      inside[i] = segment.holds(t);
      undecided |= !(segment.holds(t) | segment.misses(t));
    }
    if (undecided != 0) return -1;
    for (int i = 0; i < size; ++i) {
      kept[count] = {low[i], high[i]};
      count += static_cast<int>(inside[i]);
    }
  }
  return count;
}

inline int crossings(const Rows& rows, int row, const Segment& segment, Arithmetic arithmetic,
                     Interval* kept) {
  return arithmetic.integral ? keep_crossings<true>(rows, row, segment, arithmetic.reach, kept)
                             : keep_crossings<false>(rows, row, segment, arithmetic.reach, kept);
}

}  // namespace sl::cpu::SL_ISA
