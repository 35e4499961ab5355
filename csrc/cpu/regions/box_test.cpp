#include "cpu/regions/box_test.h"

#include <algorithm>
#include <numeric>

#include "common/exact_sign.h"
#include "cpu/regions/simplex.h"

namespace sl::cpu {
namespace {

// A sum of products and a bound on its error, which is zero if every product is.
class Enclosure {
 public:
  void add(double a, double b) {
    value_ += a * b;
    size_ += std::abs(a * b);
    terms_ += a != 0 && b != 0;
  }
  Ball ball() const { return {value_, terms_ != 0 ? rounding_bound(terms_, size_) : 0}; }

 private:
  double value_ = 0;
  double size_ = 0;
  int terms_ = 0;
};

}  // namespace

void BoxTest::start() {
  const Space& space = path_.space;
  if (!space.has_box() || space.d <= 3) return;  // only flats below the root need the barrier
  const size_t columns = space.d + 1;
  unit_planes_.resize(space.width * columns);
  scales_.resize(space.width);
  for (const int id : path_[0].ids) {
    scales_[id] = space.write_unit_plane(id, {&unit_planes_[id * columns], columns});
  }
  duals_.resize(std::min(space.d, path_[0].count()) + 1);
  duals_[0].assign(space.width, 0);
}

void BoxTest::list_planes(int depth, int row) {
  ids_.clear();
  for (int above = 1; above <= depth; ++above) ids_.push_back(path_[above].id);
  ids_.push_back(path_[depth].ids[row]);
}

bool BoxTest::meets_exactly(int depth, int row) {
  if (!path_.space.has_box()) return true;
  list_planes(depth, row);
  return meets_box_exactly(path_.space, ids_, pulse_);
}

bool BoxTest::meets_as_line(int depth, int row, Segment& segment) {
  segment = Line(path_[depth].rows(), row, path_.arithmetic)
                .inside(path_.walls(depth), path_.space.walls(), path_.arithmetic);
  return !segment.is_empty() && (segment.is_open() || depth == 0 || meets_exactly(depth, row));
}

bool BoxTest::meets(int depth, int row) {
  list_planes(depth, row);
  const size_t columns = path_.space.d + 1;
  rows_.resize(ids_.size() * columns);
  for (size_t i = 0; i < ids_.size(); ++i) {
    std::copy_n(&unit_planes_[ids_[i] * columns], columns, &rows_[i * columns]);
  }
  duals_[depth].resize(path_.space.width * ids_.size());
  const std::span<double> duals(&duals_[depth][ids_.back() * ids_.size()], ids_.size());
  std::copy_n(&duals_[depth - 1][static_cast<size_t>(path_[depth].id) * depth], depth,
              duals.begin());
  duals.back() = 0;

  const Barrier::Outcome guess = barrier_.solve(rows_, duals);
  if (guess == Barrier::kInside && point_is_inside(depth, row)) return true;
  if (guess == Barrier::kOutside && box_is_below(duals)) return false;
  std::ranges::fill(duals, 0);
  return meets_exactly(depth, row);
}

// Takes the free coordinates from the guess, and solves for the others, back up the path. That
// encloses a point that is exactly on the flat.
bool BoxTest::point_is_inside(int depth, int row) {
  const Space& space = path_.space;
  const Level& last = path_[depth];
  const int last_column = best_pivot(last.rows(), row, last.dimension);
  const auto column_at = [&](int k) { return k > depth ? last_column : path_[k].pivot_column; };
  coordinates_.resize(space.d);
  std::iota(coordinates_.begin(), coordinates_.end(), 0);
  eliminated_.clear();
  for (int k = 1; k <= depth + 1; ++k) {
    eliminated_.push_back(coordinates_[column_at(k)]);
    coordinates_.erase(coordinates_.begin() + column_at(k));
  }
  point_.clear();
  for (const int j : coordinates_) {
    const double x = std::lerp(space.low[j], space.high[j], (barrier_.point()[j] + 1) / 2);
    if (!(space.low[j] < x && x < space.high[j])) return false;
    point_.push_back({x, 0});
  }
  point_.push_back({1, 0});

  for (int k = depth + 1; k >= 1; --k) {
    const auto entry = [&](size_t j) -> Ball {
      if (k > depth) return last.rows().at(row, static_cast<int64_t>(j));
      return {path_[k].pivot_row[j].value, path_[k].pivot_row[j].error};
    };
    const auto unknown = point_.insert(point_.begin() + column_at(k), Ball{0, 0});
    Enclosure rest;
    double spread = kTiny;
    for (size_t j = 0; j < point_.size(); ++j) {
      const Ball a = entry(j);
      const Ball x = point_[j];
      rest.add(a.value, x.value);
      spread += a.radius * std::abs(x.value) + (std::abs(a.value) + a.radius) * x.radius;
    }
    const Ball beta = {rest.ball().value, rest.ball().radius + 1.01 * spread};
    const Interval x = crossing(entry(column_at(k)), beta, {path_.arithmetic.reach, false});
    const int j = eliminated_[k - 1];
    if (!(space.low[j] < x.low && x.high < space.high[j])) return false;
    const double middle = std::midpoint(x.low, x.high);
    *unknown = {middle, std::max(middle - x.low, x.high - middle) * kWiden};
  }
  return true;
}

// Whether this combination of the planes, which is zero on their flat, is negative in the open box.
bool BoxTest::box_is_below(std::span<const double> duals) {
  const Space& space = path_.space;
  Enclosure most;
  bool sloped = false;
  for (int j = 0; j <= space.d; ++j) {
    Enclosure sum;
    for (size_t i = 0; i < ids_.size(); ++i) {
      sum.add(duals[i] * scales_[ids_[i]], space.plane(ids_[i])[j]);
    }
    const Ball g = sum.ball();
    if (j == space.d || g.clearance() > 0) {
      const double x = j == space.d ? 1 : g.value > 0 ? space.high[j] : space.low[j];
      most.add(g.value, x);
      most.add(g.radius, std::abs(x));
      sloped |= j < space.d;
    } else {
      most.add(2 * g.radius, std::max(-space.low[j], space.high[j]));
    }
  }
  return sloped && most.ball().value + most.ball().radius <= 0;
}

}  // namespace sl::cpu
