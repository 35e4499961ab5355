#pragma once

#include <numbers>

#include "common/random.h"

namespace sl::cpu {

// Reads one stream in order, from block `start` of it.
class Generator {
 public:
  Generator(uint64_t seed, Stream stream, uint64_t start = 0)
      : seed_(seed), stream_(stream), drawn_(4 * start) {}

  uint32_t word() {
    if (drawn_ % 4 == 0) words_ = random_words(seed_, stream_, drawn_ / 4);
    return words_.at[drawn_++ % 4];
  }

  // In [0, 1): 24 bits, since more could round up to 1.
  float unit_float() { return static_cast<float>(word() >> 8) * 0x1p-24F; }

  // In (0, 1), and symmetric about ½.
  double uniform() { return (word() + 0.5) * 0x1p-32; }

  double normal() {
    const double radius = std::sqrt(-2 * std::log(uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

 private:
  uint64_t seed_;
  Stream stream_;
  uint64_t drawn_;
  Words words_{};
};

}  // namespace sl::cpu
