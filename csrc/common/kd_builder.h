// Builds a Tree on the host, by median splits of each node's longest side.
#pragma once

#include <algorithm>
#include <functional>
#include <numeric>
#include <vector>

#include "common/kd_tree.h"

namespace sl {

class TreeBuilder {
 public:
  std::vector<int32_t> order;
  std::vector<float> boxes;

  // `go_on` is asked at every node. If it says no, the tree is left unfinished.
  TreeBuilder(const float* points, int n, int d, int leaf_points,
              const std::function<bool()>& go_on)
      : order(n), points_(points), d_(d), leaf_points_(leaf_points) {
    const Node root{0, ceil_div(n, leaf_points)};
    boxes.resize((2 * size_t{1} * root.end - 1) * 2 * d);
    std::iota(order.begin(), order.end(), 0);
    split(root, go_on);
  }

  Tree tree() const { return {order.data(), boxes.data()}; }

 private:
  void split(Node node, const std::function<bool()>& go_on) {
    if (!go_on()) return;
    float* low = &boxes[node.index() * 2 * d_];
    float* high = low + d_;
    int64_t longest = 0;
    for (int64_t j = 0; j < d_; ++j) {
      low[j] = high[j] = points_[*start(node.first) * d_ + j];
      for (const int32_t* point = start(node.first); point != start(node.end); ++point) {
        low[j] = std::min(low[j], points_[*point * d_ + j]);
        high[j] = std::max(high[j], points_[*point * d_ + j]);
      }
      if (high[j] - low[j] > high[longest] - low[longest]) longest = j;
    }
    if (node.is_leaf()) return;

    const float* column = points_ + longest;
    std::nth_element(start(node.first), start(node.middle()), start(node.end),
                     [&](int32_t a, int32_t b) { return column[a * d_] < column[b * d_]; });
    split(node.child(0), go_on);
    split(node.child(1), go_on);
  }

  int32_t* start(int leaf) {
    return order.data() + std::min<int64_t>(leaf * leaf_points_, std::ssize(order));
  }

  const float* points_;
  int64_t d_;
  int64_t leaf_points_;
};

}  // namespace sl
