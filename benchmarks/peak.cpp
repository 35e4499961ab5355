// Prints one core's float32 multiply-adds a second: independent chains, with nothing loaded.
#include <algorithm>
#include <chrono>
#include <cstdio>

#include "cpu/vectors.h"

int main() {
  using namespace sl::cpu::SL_ISA;
  constexpr int kChains = 12;  // more than latency times ports, on any processor so far
  constexpr int kRounds = 10'000'000;
  double best = 0;
  for (int trial = 0; trial < 20; ++trial) {
    Floats chains[kChains];
    for (Floats& chain : chains) chain = 1.0F;
    const Floats half = in_register(0.5F);
    const auto start = std::chrono::steady_clock::now();
    for (int round = 0; round < kRounds; ++round) {
#pragma GCC unroll 12
      for (Floats& chain : chains) chain = in_register(mul_add(chain, half, half));
    }
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
    for (const Floats chain : chains) {
      if (chain[0] != 1) return 1;
    }
    best = std::max(best, double{kRounds} * kChains * kLanes / took.count());
  }
  std::printf("%g\n", best);
}
