// Trains one network to the end, evaluating every point against every unit. The maths is at the top
// of common/training.h.
//
// Forward, points lie along the lanes, so no sum crosses lanes and a comparison yields a unit's
// mask word directly. Backward, units lie along the lanes, and Gₖ is a product with a 0/1 matrix:
// the method of Four Russians tabulates the subset sums of kDigitBits points in one register, and
// one permute then adds those points for kLanes units.
#pragma once

#include "common/logistic.h"
#include "common/shuffle.h"
#include "cpu/pulse.h"
#include "cpu/units.h"

namespace sl::cpu::SL_ISA {

constexpr int kTileVectors = kTile / kLanes;
constexpr int kDigits = ceil_div(kTile, kDigitBits);
// The forward pass holds two vectors of points by this many units: half of the registers.
constexpr int kForwardUnits = kRegisters / 4;

// One value for each point of a tile.
struct TileRow {
  Floats at[kTileVectors];

  SL_INLINE float& operator[](int point) { return reinterpret_cast<float*>(at)[point]; }
};

class DenseTrainer {
 public:
  DenseTrainer(const Job& job, Arena& arena)
      : job_(job),
        units_(job, arena),
        shuffle_(job.n),
        x_(arena.take<TileRow>(job.d)),
        masks_(arena.take<Ints>(units_.blocks)),
        tables_(arena.take<Floats>((size_t{1} + job.d) * kDigits)),
        sums_(arena.take<Floats>(job.batch > kTile ? (size_t{1} + job.d) * units_.blocks : 0)) {}

  void run(const Problem& problem, const Trajectory& trajectory, Progress& progress, Pulse& pulse) {
    points_ = problem.points + job_.points;
    labels_ = problem.labels + job_.labels;
    units_.load(job_, problem, trajectory);
    while (progress.status == kRunning) {
      if (is_shuffled(job_)) shuffle_.start_epoch(job_.seed, progress.epoch);
      while (progress.cursor < job_.n) {
        if (!train_batch(progress, pulse)) return;
      }
      finish_epoch(job_, progress, units_.finite());
      pulse.report(share_done(job_, progress));
    }
    units_.store(job_, problem, trajectory);
  }

 private:
  // Returns false if cancelled.
  bool train_batch(Progress& progress, const Pulse& pulse) {
    const int size = lesser(job_.batch, job_.n - progress.cursor);
    const Step step = next_step(job_, progress);
    float out_gradient = 0;
    for (int left = size; left > 0; left -= kTile) {
      if (pulse.cancelled()) return false;
      const int count = lesser(left, kTile);
      gather_tile(progress.cursor, count);
      progress.cursor += count;
      forward_tile(count);
      progress.loss_sum += find_deltas(1.0F / static_cast<float>(size));
      out_gradient += total<float>(delta_);
      tabulate_tile();
      const bool carried = left < size;
      if (left > kTile) {
        carried ? accumulate_moments<true>() : accumulate_moments<false>();
      } else {
        carried ? descend<true>(step) : descend<false>(step);
      }
    }
    units_.update_out_bias(step, out_gradient);
    return true;
  }

  // Transposes the next `count` points into x_. The rest repeat the last, with a sign of 0.
  void gather_tile(int start, int count) {
    uint32_t order[kTile];
    for (int i = 0; i < kTile; ++i) order[i] = start + lesser(i, count - 1);
    if (is_shuffled(job_)) {
      for (uint32_t& point : order) point = shuffle_.permute(point);
      for (uint32_t& point : order) point = shuffle_.settle(point);
    }
    const size_t d = job_.d;
    for (size_t j = 0; j < d; ++j) {
      for (int i = 0; i < kTile; ++i) x_[j][i] = points_[order[i] * d + j];
    }
    for (int i = 0; i < kTile; ++i) sign_[i] = 1.0F - 2.0F * static_cast<float>(labels_[order[i]]);
    for (int i = count; i < kTile; ++i) sign_[i] = 0;
  }

  // Fills logit_ and masks_, one strip of two vectors at a time.
  void forward_tile(int count) {
    constexpr int kStripBytes = 2 * kLanes / 8;
    const Units units = units_;  // in registers: the stores to masks_ could alias the member
    const TileRow* x = x_;
    for (int strip = 0; strip * 2 * kLanes < count; ++strip) {
      Floats logit[2] = {units.out_bias(), units.out_bias()};
      char* mask = reinterpret_cast<char*>(masks_) + strip * kStripBytes;
      for (size_t k = 0; k < static_cast<size_t>(units.width); k += kForwardUnits) {
        const float* w = reinterpret_cast<const float*>(units.block(k / kLanes)) + k % kLanes;
        const float* offset = w + size_t{kLanes} * units.offset_row();
        const float* v = w + size_t{kLanes} * units.out_row();

        Floats z[kForwardUnits][2];
        for (int u = 0; u < kForwardUnits; ++u) z[u][0] = z[u][1] = offset[u];
        int j = 0;
        do {
          for (int u = 0; u < kForwardUnits; ++u) {
            for (int h = 0; h < 2; ++h) z[u][h] = mul_add(w[u], x[j].at[2 * strip + h], z[u][h]);
          }
          w += kLanes;
        } while (++j < units.d);

        Floats sum[2] = {0.0F, 0.0F};  // apart from `logit`, so that iterations overlap
        for (int u = 0; u < kForwardUnits; ++u, mask += sizeof(uint32_t)) {
          const uint32_t bits = positive_bits(z[u][0], z[u][1]);
          __builtin_memcpy(mask, &bits, kStripBytes);
          for (int h = 0; h < 2; ++h) sum[h] = mul_add(v[u], relu(z[u][h]), sum[h]);
        }
        for (int h = 0; h < 2; ++h) logit[h] = logit[h] + sum[h];
      }
      for (int h = 0; h < 2; ++h) logit_.at[2 * strip + h] = logit[h];
    }
  }

  // Fills delta_, and returns the tile's loss.
  double find_deltas(float weight) {
    TileRow loss;
    for (int h = 0; h < kTileVectors; ++h) {
      const auto fit = logistic(logit_.at[h], sign_.at[h]);
      loss.at[h] = fit.loss;
      delta_.at[h] = fit.slope * weight;
    }
    return total<double>(loss);
  }

  // Fills tables_ with the subset sums of δᵢx̃ᵢ, for each row of x̃ and digit of the mask.
  void tabulate_tile() {
    for (int j = 0; j <= job_.d; ++j) {
      Floats terms[kTileVectors + 1];
      for (int h = 0; h < kTileVectors; ++h) {
        terms[h] = j < job_.d ? delta_.at[h] * x_[j].at[h] : delta_.at[h];
      }
      terms[kTileVectors] = 0.0F;  // the last digit may reach past the tile
      for (int q = 0; q < kDigits; ++q) {
        tables_[size_t{kDigits} * j + q] =
            subset_sums(reinterpret_cast<const float*>(terms) + q * kDigitBits);
      }
    }
  }

  // Returns G(j), the rows of G for one block: this tile's share, plus the earlier tiles'.
  template <bool kCarried>
  SL_INLINE auto moments_of(size_t block) const {
    struct {
      Ints at[kDigits];
    } digits;
    for (int q = 0; q < kDigits; ++q) digits.at[q] = digit(masks_[block], q);
    const Floats* earlier = kCarried ? sums_ + block * (job_.d + 1) : nullptr;
    return [digits, earlier, tables = tables_](size_t j) __attribute__((always_inline)) {
      const Floats* table = tables + kDigits * j;
      Floats sum[2] = {lookup(table[0], digits.at[0]), lookup(table[1], digits.at[1])};
      for (int q = 2; q < kDigits; ++q) sum[q % 2] = sum[q % 2] + lookup(table[q], digits.at[q]);
      return kCarried ? sum[0] + sum[1] + earlier[j] : sum[0] + sum[1];
    };
  }

  template <bool kCarried>
  void accumulate_moments() {
    const size_t rows = size_t{1} + job_.d;
    for (int block = 0; block < units_.blocks; ++block) {
      const auto G = moments_of<kCarried>(block);
      Floats* sums = sums_ + block * rows;
      for (size_t j = 0; j < rows; ++j) sums[j] = G(j);
    }
  }

  // A batch's last tile goes straight into the optimizer, so a batch of 32 never stores G.
  template <bool kCarried>
  void descend(const Step step) {
    for (int block = 0; block < units_.blocks; ++block) {
      units_.update(block, step, moments_of<kCarried>(block));
    }
  }

  // Sums pairwise, which the compiler can do in vectors.
  template <class T>
  SL_INLINE static T total(TileRow& row) {
    T sums[kTile];
    for (int i = 0; i < kTile; ++i) sums[i] = row[i];
    for (int half = kTile / 2; half > 0; half /= 2) {
      for (int i = 0; i < half; ++i) sums[i] += sums[i + half];
    }
    return sums[0];
  }

  const Job job_;
  Units units_;
  Shuffle shuffle_;
  const float* points_ = nullptr;
  const uint8_t* labels_ = nullptr;
  TileRow* x_;      // [d]
  Ints* masks_;     // [blocks], a word for each unit
  Floats* tables_;  // [d + 1][kDigits]
  Floats* sums_;    // [blocks][d + 1], G over the batch's earlier tiles
  TileRow sign_{};
  TileRow logit_{};
  TileRow delta_{};
};

inline size_t dense_bytes(const Job& job) {
  Arena arena;
  const DenseTrainer measured(job, arena);
  return arena.used();
}

inline void train_dense(const Problem& problem, const Trajectory& trajectory, size_t index,
                        void* scratch, Pulse& pulse) {
  const FlushDenormals flush;
  Arena arena(scratch);
  Progress progress = trajectory.progress[index];  // neighbours' records share its cache line
  DenseTrainer(problem.jobs[index], arena).run(problem, trajectory, progress, pulse);
  trajectory.progress[index] = progress;
}

}  // namespace sl::cpu::SL_ISA
