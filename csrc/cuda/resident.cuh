// The small regime: one block trains one network for many epochs, without leaving the chip.
//
// Parameters and G live in registers, U units a thread, with d padded to D by zeros. The moments
// live in shared memory. Each warp works out δ, the loss, c and the stopping rule for itself, to
// the same bits, so a tile needs just one barrier: where the warps exchange their partial logits.
#pragma once

#include <cuda_pipeline_primitives.h>

#include "common/logistic.h"
#include "common/optimizer.h"
#include "common/shuffle.h"
#include "cuda/tile.cuh"

namespace sl::cuda {

// With one barrier a tile, a warp can be copying tile t + 1 in while another still reads t − 1.
constexpr int kRing = 3;

template <int D>
struct alignas(16) BlockMemory {
  float x[kRing][D + 1][kTile];  // row D is all ones
  float centre[D];
  Job job;
};

template <int D, int U>
struct alignas(16) WarpMemory {
  float2 moments[D + 2][U][kWarp];  // rows w, b, v
  float bias[U][kWarp];             // b itself; registers hold the offset b + w·μ
  float partial[kRing][kTile];
  float delta[kTile];
};

// Runs one tile ahead of training, across batches and epochs, copying points into shared memory.
class TileFetcher {
 public:
  SL_DEVICE TileFetcher(const Job& job, const Progress& progress)
      : shuffle_(job.n), cursor_(progress.cursor), batch_end_(cursor_) {
    shuffle_.start_epoch(job.seed, progress.epoch);
  }

  // Starts the copy, and returns this lane's label. Lanes past the batch's end repeat a point.
  // `epoch` is that of the tile before: a counter of its own here would spill registers.
  SL_DEVICE uint8_t fetch(const Job& job, const Problem& problem, int64_t epoch,
                          float (*x)[kTile]) {
    if (cursor_ == job.n) {
      cursor_ = batch_end_ = 0;
      if (is_shuffled(job)) shuffle_.start_epoch(job.seed, epoch + 1);
    }
    if (cursor_ == batch_end_) batch_end_ += lesser(job.batch, job.n - cursor_);
    const int count = lesser(batch_end_ - cursor_, int{kTile});
    const uint32_t position = cursor_ + lesser(lane_index(), count - 1);
    cursor_ += count;

    const int64_t point = is_shuffled(job) ? shuffle_(position) : position;
    const float* source = problem.points + job.points + point * job.d;
#pragma unroll 1
    for (int j = warp_index(); j < job.d; j += warp_count()) {
      __pipeline_memcpy_async(&x[j][lane_index()], source + j, sizeof(float));
    }
    __pipeline_commit();
    return problem.labels[job.labels + point];
  }

 private:
  Shuffle shuffle_;
  int cursor_;
  int batch_end_;
};

// One thread's share of a network.
template <int D, int U>
struct ResidentUnits {
  const BlockMemory<D>& block;
  WarpMemory<D, U>& warp;
  float w[U][D] = {};
  float offset[U] = {};
  float v[U] = {};
  float c = 0;
  float2 c_moments = {};

  // Calls copy(at, param, moments) for each of this thread's values. For padding, `at` is −1.
  template <class Copy>
  SL_DEVICE void for_each_value(Copy copy) {
    const Job& job = block.job;
    const int lane = lane_index();
#pragma unroll
    for (int u = 0; u < U; ++u) {
      const int k = (warp_index() * U + u) * kWarp + lane;
      const auto at = [&](int row) { return k < job.width ? job.state + row * job.width + k : -1; };
#pragma unroll
      for (int j = 0; j < D; ++j) copy(j < job.d ? at(j) : -1, w[u][j], warp.moments[j][u][lane]);
      copy(at(job.d), warp.bias[u][lane], warp.moments[D][u][lane]);
      copy(at(job.d + 1), v[u], warp.moments[D + 1][u][lane]);
    }
  }

  SL_DEVICE void load(const Problem& problem, const Trajectory& trajectory) {
    const auto read = [&](int64_t at, float& param, float2& moments) {
      param = at < 0 ? 0 : problem.params[at];
      moments = at < 0 ? float2{} : float2{trajectory.first[at], trajectory.second[at]};
    };
    for_each_value(read);
    read(out_bias_at(block.job), c, c_moments);
    fold_centre();
  }

  SL_DEVICE void store(const Problem& problem, const Trajectory& trajectory) {
    const auto write = [&](int64_t at, float param, float2 moments) {
      if (at < 0) return;
      problem.params[at] = param;
      trajectory.first[at] = moments.x;
      trajectory.second[at] = moments.y;
    };
    for_each_value(write);
    if (threadIdx.x == 0) write(out_bias_at(block.job), c, c_moments);
  }

  // Walks one pointer down the rows: an offset for each would spill registers in mid-training.
  SL_DEVICE void record(float* snapshot) const {
    const Job& job = block.job;
#pragma unroll
    for (int u = 0; u < U; ++u) {
      const int k = (warp_index() * U + u) * kWarp + lane_index();
      if (k >= job.width) break;
      float* value = snapshot + job.state + k;
#pragma unroll
      for (int j = 0; j < D && j < job.d; ++j, value += job.width) *value = w[u][j];
      value[0] = warp.bias[u][lane_index()];
      value[job.width] = v[u];
    }
    if (threadIdx.x == 0) snapshot[out_bias_at(job)] = c;
  }

  SL_DEVICE void fold_centre() {
#pragma unroll
    for (int u = 0; u < U; ++u) offset[u] = warp.bias[u][lane_index()];
    if (block.job.centred == 0) return;
#pragma unroll
    for (int u = 0; u < U; ++u) {
      double sum = offset[u];
#pragma unroll
      for (int j = 0; j < D; ++j) sum = fma(double{block.centre[j]}, double{w[u][j]}, sum);
      offset[u] = static_cast<float>(sum);
    }
  }

  SL_DEVICE void descend(const Step& step, const float (&G)[U][D + 1], float c_gradient) {
    const int lane = lane_index();
#pragma unroll
    for (int u = 0; u < U; ++u) {
      const auto apply = [&](int row, float gradient, float& param) {
        float2 moments = warp.moments[row][u][lane];
        step.apply(gradient, param, moments.x, moments.y);
        warp.moments[row][u][lane] = moments;
      };
      const float total = G[u][D];
      float out_gradient = offset[u] * total;
#pragma unroll
      for (int j = 0; j < D; ++j) {
        out_gradient = mul_add(w[u][j], G[u][j], out_gradient);
        apply(j, v[u] * mul_add(block.centre[j], total, G[u][j]), w[u][j]);
      }
      apply(D, v[u] * total, warp.bias[u][lane]);
      apply(D + 1, out_gradient, v[u]);
    }
    step.apply(c_gradient, c, c_moments.x, c_moments.y);
    fold_centre();
  }

  // 0·p is 0 for a finite p and NaN for any other.
  SL_DEVICE bool finite() const {
    float zero = 0 * c;
#pragma unroll
    for (int u = 0; u < U; ++u) {
      zero = mul_add(0, offset[u], mul_add(0, v[u], zero));
#pragma unroll
      for (int j = 0; j < D; ++j) zero = mul_add(0, w[u][j], zero);
    }
    return zero == 0;
  }
};

template <int D>
SL_DEVICE void prepare_block(BlockMemory<D>& block, const Job& job, const float* centres) {
  if (threadIdx.x == 0) block.job = job;
  for (int j = warp_index(); j <= D; j += warp_count()) {
    for (auto& x : block.x) x[j][lane_index()] = j == D ? 1.0F : 0.0F;
    if (j < D && lane_index() == 0) block.centre[j] = j < job.d ? centres[job.centre + j] : 0;
  }
  __syncthreads();
}

// Block b trains networks[b] until it stops or `slice` clock cycles have passed. It pauses only
// between steps, where the state is whole, so the slicing changes no bit.
template <int D, int U, int kMaxThreads>
__global__ void __launch_bounds__(kMaxThreads)
    train_resident(Problem problem, Trajectory trajectory, const int* networks, uint32_t slice) {
  const auto started = static_cast<uint32_t>(clock64());
  const int network = networks[blockIdx.x];
  const int lane = lane_index();
  auto& block = *shared_memory<BlockMemory<D>>();
  auto* warps = reinterpret_cast<WarpMemory<D, U>*>(&block + 1);
  auto& warp = warps[warp_index()];
  prepare_block(block, problem.jobs[network], problem.centres);
  const Job& job = block.job;

  Progress progress = trajectory.progress[network];
  ResidentUnits<D, U> units{block, warp};
  units.load(problem, trajectory);
  TileFetcher fetcher(job, progress);
  int slot = 0;
  uint8_t next_label = fetcher.fetch(job, problem, progress.epoch, block.x[slot]);
  __pipeline_wait_prior(0);
  __syncthreads();  // the first tile has arrived

  for (bool late = false; progress.status == kRunning && !late;) {
    const int size = lesser(job.batch, job.n - progress.cursor);
    float G[U][D + 1] = {};
    float c_gradient = 0;
    double loss = 0;
    for (int left = size; left > 0; left -= kTile) {
      const float* x = block.x[slot][0];
      const float sign = lane < left ? label_sign(next_label) : 0;
      const int next_slot = slot + 1 < kRing ? slot + 1 : 0;
      next_label = fetcher.fetch(job, problem, progress.epoch, block.x[next_slot]);

      uint32_t masks[U] = {};
      const auto weight = [&](int u, int j) { return units.w[u][j]; };
      warp.partial[slot][lane] = forward_tile<8>(x, D, weight, units.offset, units.v, masks);
      __pipeline_wait_prior(0);
      late = __syncthreads_or(static_cast<uint32_t>(clock64()) - started > slice) != 0;

      float logit = units.c;
#pragma unroll 1
      for (int other = 0; other < warp_count(); ++other) logit += warps[other].partial[slot][lane];
      const auto fit = logistic(logit, sign);
      const float delta = quotient(fit.slope, static_cast<float>(size));
      loss += fit.loss;
      c_gradient += delta;
      warp.delta[lane] = delta;
      __syncwarp();
      accumulate_moments(G, masks, x, warp.delta);
      slot = next_slot;
    }
    units.descend(next_step(job, progress), G, warp_sum(c_gradient));
    progress.loss_sum += warp_sum(loss);
    progress.cursor += size;
    if (progress.cursor < job.n) continue;
    finish_epoch(job, progress, __syncthreads_and(units.finite()));
    if (float* snapshot = trajectory.recording.snapshot(progress.epoch)) units.record(snapshot);
  }

  units.store(problem, trajectory);
  if (threadIdx.x == 0) trajectory.progress[network] = progress;
}

}  // namespace sl::cuda
