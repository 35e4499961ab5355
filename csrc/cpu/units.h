// A network's parameters and moments, laid out for vectors: blocks of kLanes hidden units, each
// block the rows w₀ … w_{d−1}, b, v and the offset b + w·μ. Padding units are all zero and stay so.
#pragma once

#include "common/arena.h"
#include "common/optimizer.h"
#include "cpu/vectors.h"

namespace sl::cpu::SL_ISA {

class Units {
 public:
  const int d;
  const int width;
  const int blocks;

  Units(const Job& job, Arena& arena)
      : d(job.d),
        width(job.width),
        blocks(ceil_div(job.width, kLanes)),
        rows_(size_t{3} + job.d),
        centred_(job.centred != 0),
        params_(arena.take<Floats>(blocks * rows_)),
        moments_(arena.take<Moments>(blocks * rows_)) {}

  int bias_row() const { return d; }
  int out_row() const { return d + 1; }
  int offset_row() const { return d + 2; }
  const Floats* block(size_t index) const { return params_ + index * rows_; }
  Floats out_bias() const { return out_bias_; }

  void load(const Job& job, const Problem& problem, const Trajectory& trajectory) {
    centre_ = problem.centres + job.centre;
    pair_up(job, problem, trajectory, [](float& ours, const float& stored) { ours = stored; });
    out_bias_ = out_bias_[0];
    for (int index = 0; index < blocks; ++index) fold_centre(params_ + index * rows_);
  }

  void store(const Job& job, const Problem& problem, const Trajectory& trajectory) {
    pair_up(job, problem, trajectory, [](const float& ours, float& stored) { stored = ours; });
  }

  // One optimizer step for a block, where G(j) is row j of its Σᵢ mᵢₖ δᵢ x̃ᵢ.
  template <class Sums>
  SL_INLINE void update(size_t index, const Step& step, Sums G) {
    Floats* __restrict param = params_ + index * rows_;
    Moments* __restrict moment = moments_ + index * rows_;
    const auto descend = [&](int row, Floats gradient) {
      step.apply(gradient, param[row], moment[row].first, moment[row].second);
    };
    const Floats v = param[out_row()];
    const Floats total = G(bias_row());
    Floats out_gradient = param[offset_row()] * total;
    for (int j = 0; j < d; ++j) {
      const Floats sum = G(j);
      out_gradient = mul_add(param[j], sum, out_gradient);
      descend(j, v * mul_add(centre_[j], total, sum));
    }
    descend(bias_row(), v * total);
    descend(out_row(), out_gradient);
    fold_centre(param);
  }

  SL_INLINE void update_out_bias(const Step& step, float gradient) {
    step.apply(Floats(gradient), out_bias_, out_moments_.first, out_moments_.second);
    out_bias_ = out_bias_[0];
  }

  bool finite() const {
    Ints bad = out_bias_.raw * 0 != 0;
    for (size_t i = 0; i < blocks * rows_; ++i) bad |= params_[i].raw * 0 != 0;
    for (int lane = 0; lane < kLanes; ++lane) {
      if (bad[lane] != 0) return false;
    }
    return true;
  }

 private:
  struct Moments {
    Floats first;
    Floats second;
  };

  SL_INLINE void fold_centre(Floats* param) const {
    param[offset_row()] = param[bias_row()];
    if (!centred_) return;
    double offset[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) offset[lane] = param[bias_row()][lane];
    for (int j = 0; j < d; ++j) {
      for (int lane = 0; lane < kLanes; ++lane) offset[lane] += double{centre_[j]} * param[j][lane];
    }
    for (int lane = 0; lane < kLanes; ++lane) {
      param[offset_row()][lane] = static_cast<float>(offset[lane]);
    }
  }

  // Calls copy(ours, stored) for every parameter and moment.
  template <class Copy>
  void pair_up(const Job& job, const Problem& problem, const Trajectory& trajectory, Copy copy) {
    const auto copy_lane = [&](Floats& param, Moments& moments, int lane, int64_t at) {
      copy(param[lane], problem.params[at]);
      copy(moments.first[lane], trajectory.first[at]);
      copy(moments.second[lane], trajectory.second[at]);
    };
    for (int row = 0; row <= out_row(); ++row) {
      for (int k = 0; k < width; ++k) {
        const size_t ours = k / kLanes * rows_ + row;
        copy_lane(params_[ours], moments_[ours], k % kLanes, job.state + int64_t{row} * width + k);
      }
    }
    copy_lane(out_bias_, out_moments_, 0, out_bias_at(job));
  }

  size_t rows_;
  bool centred_;
  Floats* params_;
  Moments* moments_;
  const float* centre_ = nullptr;
  Floats out_bias_ = 0.0F;
  Moments out_moments_ = {0.0F, 0.0F};
};

}  // namespace sl::cpu::SL_ISA
