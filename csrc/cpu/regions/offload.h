// Collects flats of two and three dimensions for the GPU, and counts what it hands back undecided.
#pragma once

#include "cpu/regions/walker.h"

namespace sl::cpu {

class Offload {
 public:
  Offload(const Kernels& kernels, Pulse& pulse, const LineCounter& gpu)
      : gpu_(gpu), pulse_(pulse), exact_(kernels, pulse, nullptr) {}

  // The nodes below the path's flat at this depth will be added to the tree, by `flush` at the
  // latest.
  void add(Tree& tree, Path& path, int depth);
  void flush();

 private:
  // Where a flat came from. `ids` is the offset of the planes that lead to it, and then of its
  // rows'.
  struct Origin {
    Tree* tree;
    int depth;
    size_t ids;
  };

  void add_flat(Tree& tree, Path& path, int depth);
  void collect(size_t begin, size_t end);

  const LineCounter& gpu_;
  const Pulse& pulse_;
  Walker exact_;
  std::vector<double> rows_;
  std::vector<Flat> flats_;
  std::vector<Origin> origins_;
  std::vector<int> ids_;
  std::vector<LineTask> tasks_;
  std::vector<LineCounts> counts_;
  double pairs_ = 0;
};

}  // namespace sl::cpu
