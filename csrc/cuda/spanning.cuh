// The large regime: a network of any d and width keeps its state in global memory and spans blocks.
//
// A pass takes up to kPassTiles tiles of every network's current batch through six kernels:
//
//   gather → forward → find_deltas → backward → descend → advance
//
// Units are cut into slabs and a pass's tiles into parts. Partial sums over either are stored, and
// the next kernel adds them in a fixed order: no float atomics, and no block waits for another.
#pragma once

#include "common/arena.h"
#include "common/logistic.h"
#include "common/optimizer.h"
#include "common/shuffle.h"
#include "cuda/tile.cuh"

namespace sl::cuda {

constexpr int kLaneUnits = 4;
constexpr int kSlabUnits = kLaneUnits * kWarp;
constexpr int kPassTiles = 64;  // bounds the stored masks to 256 bytes a unit
constexpr int kPartTiles = 8;   // tiles that one warp sums G over
constexpr int kRowGroup = 4;    // rows of G that one warp sums
constexpr int kRowWarps = 4;    // warps that share the rows of a tile, or of 32 units

// One network's scratch memory.
struct Workspace {
  int network;
  int slabs;
  int rows;         // d + 1, padded to whole groups; row d of a tile is all ones
  int tiles;        // in the longest pass
  float* x;         // [tiles][rows][32]
  float* sign;      // [tiles][32]
  float* partial;   // [tiles][slabs][32], shares of the logits
  uint32_t* masks;  // [tiles][units]
  float* loss;      // [tiles][32]
  float* delta;     // [tiles][32]
  float* G;         // [parts][rows][units]
  float* c_gradient;
  int* overflowed;  // set once a parameter is not finite

  Workspace(int index, const Job& job, Arena& arena)
      : network(index),
        slabs(ceil_div(job.width, kSlabUnits)),
        rows(ceil_div(job.d + 1, kRowGroup) * kRowGroup),
        tiles(lesser(ceil_div(job.batch, kTile), kPassTiles)),
        x(arena.take<float>(points() * rows)),
        sign(arena.take<float>(points())),
        partial(arena.take<float>(points() * slabs)),
        masks(arena.take<uint32_t>(tiles * units())),
        loss(arena.take<float>(points())),
        delta(arena.take<float>(points())),
        G(arena.take<float>(units() * rows * ceil_div(tiles, kPartTiles))),
        c_gradient(arena.take<float>(1)),
        overflowed(arena.take<int>(1)) {}

  SL_INLINE int64_t points() const { return int64_t{tiles} * kTile; }
  SL_INLINE int64_t units() const { return int64_t{slabs} * kSlabUnits; }
  SL_INLINE float* x_row(int64_t tile, int row) const { return x + (tile * rows + row) * kTile; }
  SL_INLINE float* G_row(int64_t part, int row) const { return G + (part * rows + row) * units(); }
};

struct Slab {
  int workspace;
  int index;
};

struct Spanning {
  Problem problem;
  Trajectory trajectory;
  const Workspace* workspaces;
  const Slab* slabs;
};

// What one network does in this pass. Every kernel derives it from the cursor, which only the last
// of them moves. A network that has stopped has no tiles.
struct Pass {
  Workspace work;
  Job job;
  int start;
  int count;
  int tiles;
  int batch_size;
  bool opens_batch;
  bool closes_batch;

  SL_DEVICE Pass(const Spanning& all, unsigned workspace)
      : work(all.workspaces[workspace]), job(all.problem.jobs[work.network]) {
    const Progress& progress = all.trajectory.progress[work.network];
    start = progress.cursor;
    const int visited = start % job.batch;
    batch_size = lesser(job.batch, job.n - (start - visited));
    count = progress.status == kRunning ? lesser(batch_size - visited, kPassTiles * kTile) : 0;
    tiles = ceil_div(count, int{kTile});
    opens_batch = visited == 0;
    closes_batch = count > 0 && visited + count == batch_size;
  }

  SL_DEVICE int64_t at(int64_t row, int64_t unit) const {
    return job.state + row * job.width + unit;
  }
};

// Grid: (networks, tiles), kRowWarps warps. Lanes past the batch's end repeat a point.
__global__ void gather(Spanning all) {
  const Pass pass(all, blockIdx.x);
  const Job& job = pass.job;
  const auto tile = static_cast<int>(blockIdx.y);
  if (tile >= pass.tiles) return;

  const int place = tile * kTile + lane_index();
  int64_t point = pass.start + lesser(place, pass.count - 1);
  if (is_shuffled(job)) {
    Shuffle shuffle(job.n);
    shuffle.start_epoch(job.seed, all.trajectory.progress[pass.work.network].epoch);
    point = shuffle(point);
  }
  const float* source = all.problem.points + job.points + point * job.d;
#pragma unroll 4
  for (int j = warp_index(); j < pass.work.rows; j += kRowWarps) {
    pass.work.x_row(tile, j)[lane_index()] = j < job.d ? __ldg(source + j) : j == job.d ? 1.F : 0.F;
  }
  if (warp_index() == 0) {
    const uint8_t label = all.problem.labels[job.labels + point];
    pass.work.sign[place] = place < pass.count ? label_sign(label) : 0;
  }
}

// Grid: (slabs, tiles), one warp. Lanes past the width repeat a unit, with v = 0.
__global__ void forward(Spanning all) {
  const Slab slab = all.slabs[blockIdx.x];
  const Pass pass(all, slab.workspace);
  const Job& job = pass.job;
  const int64_t tile = blockIdx.y;
  if (tile >= pass.tiles) return;

  const int first = slab.index * kSlabUnits + lane_index();
  const auto weight = [&](int u, int row) {
    return all.problem.params[pass.at(row, lesser(first + u * kWarp, job.width - 1))];
  };
  float offset[kLaneUnits];
  float v[kLaneUnits];
#pragma unroll
  for (int u = 0; u < kLaneUnits; ++u) {
    double sum = weight(u, job.d);
    for (int j = 0; job.centred != 0 && j < job.d; ++j) {
      sum = fma(double{all.problem.centres[job.centre + j]}, double{weight(u, j)}, sum);
    }
    offset[u] = static_cast<float>(sum);
    v[u] = first + u * kWarp < job.width ? weight(u, job.d + 1) : 0;
  }

  uint32_t masks[kLaneUnits] = {};
  pass.work.partial[(tile * pass.work.slabs + slab.index) * kTile + lane_index()] =
      forward_tile<16>(pass.work.x_row(tile, 0), job.d, weight, offset, v, masks);
#pragma unroll
  for (int u = 0; u < kLaneUnits; ++u) {
    pass.work.masks[tile * pass.work.units() + first + int64_t{u} * kWarp] = masks[u];
  }
}

// Grid: (networks, tiles), one warp.
__global__ void find_deltas(Spanning all) {
  const Pass pass(all, blockIdx.x);
  const int64_t tile = blockIdx.y;
  if (tile >= pass.tiles) return;

  const float* partial = pass.work.partial + tile * pass.work.slabs * kTile + lane_index();
  float logit = all.problem.params[out_bias_at(pass.job)];
#pragma unroll 16
  for (int64_t slab = 0; slab < pass.work.slabs; ++slab) logit += partial[slab * kTile];
  const int64_t place = tile * kTile + lane_index();
  const auto fit = logistic(logit, pass.work.sign[place]);
  pass.work.loss[place] = fit.loss;
  pass.work.delta[place] = quotient(fit.slope, static_cast<float>(pass.batch_size));
}

// Grid: (slabs, parts, any number that strides over the row groups), one warp.
__global__ void backward(Spanning all) {
  const Slab slab = all.slabs[blockIdx.x];
  const Pass pass(all, slab.workspace);
  const Workspace& work = pass.work;
  const auto part = static_cast<int>(blockIdx.y);
  if (part * kPartTiles >= pass.tiles) return;

  const int first = slab.index * kSlabUnits + lane_index();
  const int end = lesser(pass.tiles, (part + 1) * kPartTiles);
  for (auto group = static_cast<int>(blockIdx.z); group * kRowGroup < work.rows;
       group += static_cast<int>(gridDim.z)) {
    const int row = group * kRowGroup;
    float G[kLaneUnits][kRowGroup] = {};
    for (int64_t tile = int64_t{part} * kPartTiles; tile < end; ++tile) {
      uint32_t masks[kLaneUnits];
#pragma unroll
      for (int64_t u = 0; u < kLaneUnits; ++u) {
        masks[u] = work.masks[tile * work.units() + first + u * kWarp];
      }
      accumulate_moments(G, masks, work.x_row(tile, row), work.delta + tile * kTile);
    }
#pragma unroll
    for (int r = 0; r < kRowGroup; ++r) {
#pragma unroll
      for (int u = 0; u < kLaneUnits; ++u) {
        float& sum = work.G_row(part, row + r)[first + u * kWarp];
        sum = pass.opens_batch ? G[u][r] : sum + G[u][r];
      }
    }
  }
}

// Grid: (slabs, kLaneUnits), kRowWarps warps, which share the rows of 32 units.
// Shared memory: a double for each thread.
__global__ void descend(Spanning all) {
  const Slab slab = all.slabs[blockIdx.x];
  const Pass pass(all, slab.workspace);
  const Job& job = pass.job;
  if (!pass.closes_batch) return;

  Progress progress = all.trajectory.progress[pass.work.network];
  const Step step = next_step(job, progress);
  const int k = slab.index * kSlabUnits + static_cast<int>(blockIdx.y) * kWarp + lane_index();
  const int parts = ceil_div(lesser(pass.batch_size, kPassTiles * kTile), kPartTiles * kTile);
  const auto G = [&](int row) {
    float sum = 0;
    for (int part = 0; part < parts; ++part) sum += __ldg(pass.work.G_row(part, row) + k);
    return sum;
  };
  // Returns the parameter as it was.
  const auto apply = [&](int row, float gradient) {
    const int64_t at = pass.at(row, k);
    const float before = all.problem.params[at];
    float param = before;
    float first = all.trajectory.first[at];
    float second = all.trajectory.second[at];
    step.apply(gradient, param, first, second);
    all.problem.params[at] = param;
    all.trajectory.first[at] = first;
    all.trajectory.second[at] = second;
    if (0 * param != 0) *pass.work.overflowed = 1;
    return before;
  };

  // In float64, w̃·G can take G with the centre put back, and does not cancel.
  double out_gradient = 0;
  if (k < job.width) {
    const float v = all.problem.params[pass.at(job.d + 1, k)];
    const double total = G(job.d);
    for (int j = warp_index(); j <= job.d; j += kRowWarps) {
      const double sum = j < job.d ? G(j) + all.problem.centres[job.centre + j] * total : total;
      out_gradient += apply(j, v * static_cast<float>(sum)) * sum;
    }
  }
  auto* shares = shared_memory<double>();
  shares[threadIdx.x] = out_gradient;
  __syncthreads();  // every warp has read v
  if (warp_index() != 0 || k >= job.width) return;
  for (int other = 1; other < kRowWarps; ++other) {
    out_gradient += shares[other * kWarp + lane_index()];
  }
  apply(job.d + 1, static_cast<float>(out_gradient));
}

// Grid: networks, one warp. Steps c, moves the cursor, and applies the stopping rule.
__global__ void advance(Spanning all) {
  const Pass pass(all, blockIdx.x);
  if (pass.count == 0) return;

  double loss = 0;
  float c_gradient = 0;
#pragma unroll 8
  for (int place = lane_index(); place < pass.tiles * kTile; place += kWarp) {
    loss += pass.work.loss[place];
    c_gradient += pass.work.delta[place];
  }
  loss = warp_sum(loss);
  c_gradient = warp_sum(c_gradient);
  __syncwarp();  // every lane has read the cursor
  if (lane_index() != 0) return;

  Progress& progress = all.trajectory.progress[pass.work.network];
  progress.loss_sum += loss;
  progress.cursor += pass.count;
  if (!pass.opens_batch) c_gradient += *pass.work.c_gradient;
  *pass.work.c_gradient = c_gradient;
  if (!pass.closes_batch) return;

  const int64_t at = out_bias_at(pass.job);
  float& c = all.problem.params[at];
  next_step(pass.job, progress)
      .apply(c_gradient, c, all.trajectory.first[at], all.trajectory.second[at]);
  if (progress.cursor == pass.job.n) {
    finish_epoch(pass.job, progress, *pass.work.overflowed == 0 && 0 * c == 0);
  }
}

}  // namespace sl::cuda
