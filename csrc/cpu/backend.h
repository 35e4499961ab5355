// The CPU back end's entry points.
#pragma once

#include <span>

#include "common/poll.h"
#include "cpu/kernels.h"

namespace sl::cpu {

struct Machine {
  const Kernels& kernels;
  int threads;
  Poll poll;
};

// Trains each of the `count` networks whose status is kRunning until it stops.
void train(const Machine& machine, const Problem& problem, const Trajectory& trajectory,
           size_t count);

void score(const Machine& machine, const Problem& problem, std::span<Score> scores);

void find_leaders(const Machine& machine, std::span<const Cut> cuts, const double* points,
                  const double* planes, int32_t* leaders);

}  // namespace sl::cpu
