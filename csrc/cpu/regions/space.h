// One arrangement as the user gave it, and the questions that need no elimination.
#pragma once

#include <vector>

#include "common/regions.h"

namespace sl::cpu {

class Space {
 public:
  Space() = default;
  Space(const Arrangement& arrangement, const double* planes, const double* boxes)
      : d(static_cast<int>(arrangement.d)),
        width(static_cast<int>(arrangement.width)),
        low(arrangement.box < 0 ? nullptr : boxes + arrangement.box),
        high(arrangement.box < 0 ? nullptr : low + d),
        planes_(planes + arrangement.planes) {}

  int d = 0;
  int width = 0;
  const double* low = nullptr;
  const double* high = nullptr;

  bool has_box() const { return low != nullptr; }
  int walls() const { return has_box() ? 2 * d : 0; }
  std::span<const double> plane(int index) const {
    return {planes_ + index * (d + 1L), static_cast<size_t>(d + 1)};
  }

  // The row that is positive inside: xⱼ − low for wall 2j, and high − xⱼ for wall 2j + 1.
  void write_wall(int wall, std::span<double> row) const;
  // Whether the plane has points of the open box on both sides, exactly. `scratch` holds 3d + 1.
  bool is_cut_by(int index, std::span<double> scratch) const;
  bool holds_origin() const;
  double reach() const;
  // The plane in the coordinates that make the box [−1, 1]^d, scaled to a unit normal, and rounded.
  // Returns the scale.
  double write_unit_plane(int index, std::span<double> row) const;

 private:
  const double* planes_ = nullptr;
};

}  // namespace sl::cpu
