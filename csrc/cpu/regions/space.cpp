#include "cpu/regions/space.h"

#include <algorithm>

#include "common/exact_sign.h"
#include "cpu/backend.h"
#include "cpu/threads.h"

namespace sl::cpu {

void Space::write_wall(int wall, std::span<double> row) const {
  const int j = wall / 2;
  std::ranges::fill(row, 0);
  row[j] = wall % 2 == 0 ? 1 : -1;
  row[d] = wall % 2 == 0 ? -low[j] : high[j];
}

bool Space::is_cut_by(int index, std::span<double> scratch) const {
  const std::span<const double> row = plane(index);
  if (!has_box()) return std::any_of(row.begin(), row.end() - 1, [](double w) { return w != 0; });
  double* top = scratch.data();
  double* bottom = top + d;
  double* opposite = bottom + d;
  for (int j = 0; j < d; ++j) {
    top[j] = row[j] > 0 ? high[j] : low[j];
    bottom[j] = row[j] > 0 ? low[j] : high[j];
  }
  for (int j = 0; j <= d; ++j) opposite[j] = -row[j];
  return is_above(row.data(), 1, top, d) && is_above(opposite, 1, bottom, d);
}

bool Space::holds_origin() const {
  for (int j = 0; j < d && has_box(); ++j) {
    if (low[j] >= 0 || high[j] <= 0) return false;
  }
  return true;
}

double Space::reach() const {
  if (!has_box()) return DBL_MAX;
  return std::max({-*std::min_element(low, low + d), *std::max_element(high, high + d), kTiny});
}

double Space::write_unit_plane(int index, std::span<double> row) const {
  const std::span<const double> given = plane(index);
  double largest = 0;
  for (int j = 0; j < d; ++j) largest = std::max(largest, std::abs(given[j]));
  row[d] = given[d] / largest;
  double length = 0;
  for (int j = 0; j < d; ++j) {
    row[d] += given[j] / largest * (low[j] / 2 + high[j] / 2);
    row[j] = given[j] / largest * (high[j] / 2 - low[j] / 2);
    length = std::hypot(length, row[j]);
  }
  for (double& value : row) value /= length;
  return 1 / largest / length;
}

void mark_cutting(const Machine& machine, std::span<const Arrangement> arrangements,
                  const double* planes, const double* boxes, bool* cutting) {
  std::vector<bool*> flags = {cutting};
  for (const Arrangement& each : arrangements) flags.push_back(flags.back() + each.width);
  parallel_for(arrangements.size(), machine.threads, machine.poll, [&](size_t i, Worker&) {
    const Space space(arrangements[i], planes, boxes);
    std::vector<double> scratch(3 * space.d + 1);
    for (int index = 0; index < space.width; ++index)
      flags[i][index] = space.is_cut_by(index, scratch);
  });
}

}  // namespace sl::cpu
