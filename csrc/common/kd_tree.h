// A k-d tree over a network's points, for full-batch training, where they never move.
#pragma once

#include "common/portable.h"

namespace sl {

// A node is a run of leaves, and its children are that run's halves.
struct Node {
  int first;
  int end;

  SL_INLINE bool is_leaf() const { return end - first == 1; }
  SL_INLINE int middle() const { return first + (end - first) / 2; }
  SL_INLINE Node child(int side) const {
    return side == 0 ? Node{first, middle()} : Node{middle(), end};
  }
  // Its place from left to right, where leaves and inner nodes alternate.
  SL_INLINE int64_t index() const {
    return is_leaf() ? 2 * int64_t{first} : 2 * int64_t{middle()} - 1;
  }
};

struct Tree {
  const int32_t* order;  // the points, leaf after leaf; only the last leaf may be short
  const float* boxes;    // [nodes][2][d], the lows and highs of each node's points

  SL_INLINE const float* box(Node node, int d) const { return boxes + node.index() * 2 * d; }
};

// The least and the most that a unit's z can be in a box.
//
// Each is the chain of multiply-adds that a point gets, at the extreme corner. Rounding is
// monotone, so they bound the rounded z of every point inside, and a plane that they clear of the
// box gives all those points the mask bit that the dense kernel would.
template <class T>
struct Reach {
  T least;
  T most;

  SL_INLINE void add(T w, T low, T high) {
    least = mul_add(w, if_positive(w, low, high), least);
    most = mul_add(w, if_positive(w, high, low), most);
  }
};

}  // namespace sl
