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

  SL_INLINE uint32_t operator()(uint32_t position) const { return settle(permute(position)); }

  // The two halves of operator(), apart so that the branch-free one can be vectorised.
  SL_INLINE uint32_t permute(uint32_t cell) const {
    const uint32_t last_column = (1U << bits_) - 1;
    uint32_t column = cell & last_column;
    uint32_t row = cell >> bits_;
    for (const uint32_t key : keys_.at) {  // fewer rounds leave the smallest grids biased
      column = (column + scramble(row, key)) & last_column;
      row += scramble(column, ~key) * rows_ >> 16;
      row = lesser(row, row - rows_);  // modulo rows_, by unsigned wrap-around
    }
    return row << bits_ | column;
  }

  SL_INLINE uint32_t settle(uint32_t cell) const {
    while (cell >= n_) cell = permute(cell);
    return cell;
  }

 private:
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
