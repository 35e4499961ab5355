// The region counter's inner loop: one line against the rows before it, 64 at a time.
#pragma once

#include "common/line.h"
#include "cpu/vectors.h"

namespace sl::cpu::SL_ISA {

template <bool kIntegral>
int keep_crossings(const Rows rows, int row, const Segment segment, double reach,
                   Interval* __restrict kept) {
  constexpr int kChunk = 64;
  const Arithmetic arithmetic{reach, kIntegral};
  const Line line(rows, row, arithmetic);
  int count = 0;
  for (int first = 0; first < row; first += kChunk) {
    const int size = lesser(kChunk, row - first);
    // The first loop is left to the compiler. Whole vectors run past `size`, into zeros.
    double lows[kChunk] = {};
    double highs[kChunk] = {};
    for (int i = 0; i < size; ++i) {
      const Interval t =
          crossing(line.alpha(rows, first + i), line.beta(rows, first + i), arithmetic);
      lows[i] = t.low;
      highs[i] = t.high;
    }
    uint64_t held = 0;
    uint64_t not_missed = 0;
    for (int i = 0; i < size; i += kDoubleLanes) {
      const auto between = [](double start, Doubles after, Doubles before, double end) {
        return greater_bits(after, broadcast(start)) & greater_bits(broadcast(end), before);
      };
      held |= between(segment.start.high, load(lows + i), load(highs + i), segment.end.low) << i;
      not_missed |= between(segment.start.low, load(highs + i), load(lows + i), segment.end.high)
                    << i;
    }
    const uint64_t real = ~uint64_t{0} >> (kChunk - size);
    if (((held ^ not_missed) & real) != 0) return -1;
    for (held &= real; held != 0; held &= held - 1) {
      kept[count++] = {lows[__builtin_ctzll(held)], highs[__builtin_ctzll(held)]};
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
