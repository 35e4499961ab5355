// Which points share a pattern [w·x + b > 0], for a ragged batch of arrangements.
//
// The answer is each point's leader: the lowest index among the points with its pattern. That is
// unique, so every back end returns the same integers.
#pragma once

#include "common/portable.h"

namespace sl {

// Planes are taken this many at a time, so that a point's signs fill one word.
constexpr int kWordPlanes = 64;

// One arrangement and its points. Python fills these as NumPy records.
struct Cut {
  int64_t points;   // offset of [n][d] doubles
  int64_t planes;   // offset of [width][d + 1] doubles, the bias last
  int64_t leaders;  // offset of the n results; each cut's follow the last one's
  int64_t d;
  int64_t n;
  int64_t width;
};

}  // namespace sl
