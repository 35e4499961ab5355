// An epoch's order of points, computed one position at a time and never stored.
//
// A Feistel network permutes a grid of rows × 2^bits cells that just covers n. A position that
// lands past n is permuted again until it falls inside, which happens to about 1 in √n.
#pragma once

#include "common/random.h"

namespace sl {

class Shuffle {
 public:
  SL_INLINE explicit Shuffle(uint32_t n) : n_(n) {
    while (uint64_t{2} << 2 * bits_ < n) ++bits_;
    rows_ = ((n - 1) >> bits_) + 1;
    if (rows_ < 4) rows_ = 4;  // a smaller grid mixes too slowly
  }

  SL_INLINE void start_epoch(uint64_t seed, int64_t epoch) {
    keys_ = random_words(seed, Stream::kShuffle, epoch);
  }

  SL_INLINE uint32_t operator()(uint32_t position) const {
    uint32_t cell[] = {position};
    do {
      permute(cell);
    } while (cell[0] >= n_);
    return cell[0];
  }

  // The same for many positions at once, in place.
  template <int N>
  SL_INLINE void apply(uint32_t (&positions)[N]) const {
    permute(positions);
    uint32_t highest = 0;
    for (const uint32_t cell : positions) highest = greater(highest, cell);
    if (highest < n_) return;
    for (uint32_t& cell : positions) cell = cell < n_ ? cell : (*this)(cell);
  }

 private:
  // Each round passes over all the cells, so that their long chains of multiplies overlap.
  template <int N>
  SL_INLINE void permute(uint32_t (&cells)[N]) const {
    const uint32_t last_column = (1U << bits_) - 1;
    uint32_t column[N];
    uint32_t row[N];
    for (int i = 0; i < N; ++i) column[i] = cells[i] & last_column, row[i] = cells[i] >> bits_;
    for (const uint32_t key : keys_.at) {  // fewer rounds leave the smallest grids biased
      for (int i = 0; i < N; ++i) column[i] = (column[i] + scramble(row[i], key)) & last_column;
      for (int i = 0; i < N; ++i) {
        const uint32_t moved = row[i] + (scramble(column[i], ~key) * rows_ >> 16);
        row[i] = lesser(moved, moved - rows_);  // modulo rows_, by unsigned wrap-around
      }
    }
    for (int i = 0; i < N; ++i) cells[i] = row[i] << bits_ | column[i];
  }

  // Sixteen well-mixed bits, which is enough: with n < 2^31 neither side of the grid is longer.
  SL_INLINE static uint32_t scramble(uint32_t value, uint32_t key) {
    const uint32_t mixed = (value ^ key) * 0x9E3779B1;
    return (mixed ^ mixed >> 15) * 0x85EBCA6B >> 16;
  }

  uint32_t n_;
  uint32_t bits_ = 2;
  uint32_t rows_;
  Words keys_{};
};

}  // namespace sl
