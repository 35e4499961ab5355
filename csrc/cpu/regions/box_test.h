// Whether a restricted plane meets the open box. Floating point proposes an answer, the evidence is
// checked rigorously, and integers settle whatever is left.
#pragma once

#include "cpu/pulse.h"
#include "cpu/regions/barrier.h"
#include "cpu/regions/path.h"

namespace sl::cpu {

class BoxTest {
 public:
  BoxTest(Path& path, const Pulse& pulse) : path_(path), pulse_(pulse) {}

  // Call after Path::start.
  void start();

  // For a row of a flat of three or more dimensions.
  bool meets(int depth, int row);
  // For a row of a flat of two. Also gives its segment, whose ends may be vague.
  bool meets_as_line(int depth, int row, Segment& segment);
  bool meets_exactly(int depth, int row);

 private:
  void list_planes(int depth, int row);
  bool point_is_inside(int depth, int row);
  bool box_is_below(std::span<const double> duals);

  Path& path_;
  const Pulse& pulse_;
  Barrier barrier_;
  std::vector<double> unit_planes_;         // [width][d + 1]
  std::vector<double> scales_;              // [width]
  std::vector<std::vector<double>> duals_;  // [depth][width][depth + 1]; children start from them
  std::vector<int> ids_;
  std::vector<double> rows_;
  std::vector<Ball> point_;
  std::vector<int> coordinates_;
  std::vector<int> eliminated_;
};

}  // namespace sl::cpu
