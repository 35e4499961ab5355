// A training call as the two size regimes share it.
#pragma once

#include "cuda/runtime.cuh"

namespace sl::cuda {

struct Training {
  Call& call;
  std::span<const Job> jobs;     // on the host
  std::span<Progress> progress;  // on the host, as of the last check_in
  Problem problem;
  Trajectory trajectory;

  bool stopped(int network) const { return progress[network].status != kRunning; }

  // Waits for the call's stream, reads every network's progress, and polls.
  void check_in() const {
    call.download(progress.data(), trajectory.progress, progress.size());
    double done = 0;
    for (size_t i = 0; i < jobs.size(); ++i) done += share_done(jobs[i], progress[i]);
    call.poll(done);
  }
};

// The regime follows from a network's shape and the device alone, never from the rest of the batch.
bool fits_resident(const Job& job, size_t shared_limit);

// Each trains the given networks until they stop. Spanning ones must all skip tiles, or none.
void run_resident(const Training& training, const std::vector<int>& networks);
void run_spanning(const Training& training, const std::vector<int>& networks);

}  // namespace sl::cuda
