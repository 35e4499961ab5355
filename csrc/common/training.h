// A ragged batch of d-width-1 networks, as every back end sees it.
//
// With x̃ = (x, 1), w̃ₖ = (wₖ, bₖ), mᵢₖ = [w̃ₖ·x̃ᵢ > 0] and δᵢ = (σ(fᵢ) − yᵢ) / (points in the batch):
//
//   fᵢ = c + Σₖ vₖ relu(w̃ₖ·x̃ᵢ)    Gₖ = Σᵢ mᵢₖ δᵢ x̃ᵢ    ∂/∂w̃ₖ = vₖ Gₖ    ∂/∂vₖ = w̃ₖ·Gₖ
//
// so the backward pass needs one bit of each point-unit pair, and no activation is stored.
//
// Far from the origin w̃ₖ·Gₖ cancels, so such data arrive with a centre μ taken off. Kernels then
// use the offset bₖ + wₖ·μ for bₖ, and add μ Σᵢ mᵢₖ δᵢ back to Gₖ before the optimizer sees it.
#pragma once

#include "common/portable.h"

namespace sl {

// Points are visited in tiles: a unit's mask over one tile is one 32-bit word.
constexpr int kTile = 32;

enum Method : uint8_t { kAdam, kSgd, kRmsprop };
enum Status : uint8_t { kRunning, kConverged, kMaxEpochs, kDiverged };

// One network's shape, options and place in the batch's arrays. Python fills these as NumPy
// records.
struct Job {
  int64_t points;  // offset of [n][d] floats
  int64_t labels;  // offset of n bytes, 0 or 1
  int64_t centre;  // offset of d floats
  int64_t state;   // offset of the rows w₀ … w_{d−1}, b, v, each `width` long, and then c
  int64_t max_epochs;
  int64_t patience;
  uint64_t seed;
  double tol;
  float lr;
  float l2;
  int32_t d;
  int32_t n;
  int32_t width;
  int32_t batch;     // at most n
  int32_t method;    // a Method
  int16_t centred;   // whether any of the centre is nonzero
  int16_t skipping;  // whether a k-d tree skips tiles; only for a full batch
};

// With the parameters and moments, all that is needed to go on as if never stopped.
struct Progress {
  int64_t epoch;
  int64_t stale;  // epochs since the best loss
  double best_loss;
  double loss_sum;       // over this epoch so far
  double first_weight;   // Adam's 1 − β₁ᵗ
  double second_weight;  // Adam's 1 − β₂ᵗ
  int32_t cursor;        // points visited in this epoch
  int32_t status;        // a Status
};

struct Score {
  double loss;
  int32_t correct;
  int32_t dead_units;
};

// Networks and their data. Every pointer is to the memory of the back end that holds this.
struct Problem {
  const Job* jobs;
  const float* points;
  const uint8_t* labels;
  const float* centres;
  float* params;
};

// Copies of the parameters, taken as each network finishes the given epochs.
struct Recording {
  const int64_t* epochs;  // ascending
  int64_t count;
  float* params;  // [count][stride]
  int64_t stride;

  // Where the parameters go after this epoch, or null.
  SL_INLINE float* snapshot(int64_t epoch) const {
    for (int64_t low = 0, high = count; low < high;) {
      const int64_t middle = (low + high) / 2;
      if (epochs[middle] == epoch) return params + middle * stride;
      epochs[middle] < epoch ? low = middle + 1 : high = middle;
    }
    return nullptr;
  }
};

// What training changes besides the parameters, whose layout the two moments share.
struct Trajectory {
  float* first;
  float* second;
  Progress* progress;
  Recording recording;
};

SL_INLINE int64_t out_bias_at(const Job& job) {
  return job.state + (int64_t{job.d} + 2) * job.width;
}

// A batch that holds every point has the same gradient in any order.
SL_INLINE bool is_shuffled(const Job& job) { return job.batch < job.n; }

// The stopping rule. `finite` is about the parameters: max(NaN, 0) is 0, so the loss can hide one.
SL_INLINE void finish_epoch(const Job& job, Progress& progress, bool finite) {
  const double loss = progress.loss_sum / job.n;
  progress.loss_sum = 0;
  progress.cursor = 0;
  ++progress.epoch;
  ++progress.stale;
  if (loss < progress.best_loss - job.tol) {
    progress.best_loss = loss;
    progress.stale = 0;
  }
  if (!finite || !(loss < HUGE_VAL)) {
    progress.status = kDiverged;
  } else if (progress.stale >= job.patience) {
    progress.status = kConverged;
  } else if (progress.epoch >= job.max_epochs) {
    progress.status = kMaxEpochs;
  }
}

SL_INLINE double share_done(const Job& job, const Progress& progress) {
  if (progress.status != kRunning) return 1;
  return static_cast<double>(progress.epoch) / static_cast<double>(job.max_epochs);
}

}  // namespace sl
