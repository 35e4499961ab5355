#include "cpu/regions/offload.h"

#include <bit>

namespace sl::cpu {

// A launch ends at the first of these. They bound its time, and the memory on both sides.
constexpr double kLaunchPairs = 2e9;
constexpr size_t kLaunchTasks = size_t{1} << 17;
constexpr size_t kLaunchValues = size_t{1} << 20;

void Offload::add_flat(Tree& tree, Path& path, int depth) {
  const Level& level = path[depth];
  const int walls = tree.space.walls();
  const auto start = static_cast<int64_t>(rows_.size());
  flats_.push_back({start, level.count(), walls, level.dimension, level.divisor, path.arithmetic});
  const auto append = [&](const Rows& from, int array, int count) {
    rows_.insert(rows_.end(), from.data + array * from.stride,
                 from.data + array * from.stride + count);
  };
  for (int array = 0; array < 2 * (level.dimension + 1); ++array) {
    append(level.rows(), array, level.count());
    if (walls > 0) append(path.walls(depth), array, walls);
  }
  origins_.push_back({&tree, depth, ids_.size()});
  for (int above = 1; above <= depth; ++above) ids_.push_back(path[above].id);
  ids_.insert(ids_.end(), level.ids.begin(), level.ids.end());
}

void Offload::add(Tree& tree, Path& path, int depth) {
  const Level& level = path[depth];
  const int step = level.dimension == 2 ? kTaskLines : 1;
  for (int row = 0; row < level.count() && !pulse_.cancelled(); row += step) {
    if (row == 0 || flats_.empty()) add_flat(tree, path, depth);
    const auto flat = static_cast<int32_t>(flats_.size() - 1);
    if (level.dimension == 2) {
      tasks_.push_back({flat, -1, row});
      pairs_ += 1.0 * kTaskLines * row;
    } else {
      for (int first = 0; first == 0 || first < row; first += kTaskLines) {
        tasks_.push_back({flat, row, first});
      }
      pairs_ += 0.5 * row * row;
    }
    if (pairs_ > kLaunchPairs || tasks_.size() > kLaunchTasks) flush();
  }
  if (rows_.size() > kLaunchValues) flush();
}

void Offload::flush() {
  counts_.resize(tasks_.size());
  if (!tasks_.empty() && !pulse_.cancelled()) gpu_({rows_, flats_, tasks_, counts_});
  for (size_t begin = 0, end = 0; begin < tasks_.size() && !pulse_.cancelled(); begin = end) {
    ++end;  // and the other tasks of the same plane
    while (end < tasks_.size() && tasks_[end].plane >= 0 && tasks_[end].first > 0) ++end;
    collect(begin, end);
  }
  rows_.clear();
  flats_.clear();
  origins_.clear();
  ids_.clear();
  tasks_.clear();
  pairs_ = 0;
}

void Offload::collect(size_t begin, size_t end) {
  const LineTask task = tasks_[begin];
  const Origin origin = origins_[task.flat];
  const int* row_ids = &ids_[origin.ids + origin.depth];
  const auto hand_back = [&](int line) {
    std::vector<int> planes(row_ids - origin.depth, row_ids);
    if (task.plane >= 0) planes.push_back(row_ids[task.plane]);
    if (line >= 0) planes.push_back(row_ids[line]);
    exact_.walk_from(*origin.tree, planes);
  };

  uint32_t verdict = kCounted;
  for (size_t i = begin; i < end; ++i) verdict = std::max(verdict, counts_[i].verdict);
  if (verdict == kUndecided) hand_back(-1);
  if (verdict != kCounted) return;

  int depth = origin.depth;
  if (task.plane >= 0) origin.tree->add(++depth, 1);
  for (size_t i = begin; i < end; ++i) {
    origin.tree->add(depth + 1, counts_[i].lines);
    origin.tree->add(depth + 2, counts_[i].points);
    for (uint64_t bits = counts_[i].undecided; bits != 0; bits &= bits - 1) {
      hand_back(tasks_[i].first + std::countr_zero(bits));
    }
  }
}

}  // namespace sl::cpu
