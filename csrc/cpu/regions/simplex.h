#pragma once

#include "cpu/pulse.h"
#include "cpu/regions/space.h"

namespace sl::cpu {

// Whether the intersection of these planes, whose normals are independent, meets the open box.
// Exact, and slow: for the cases that floating point leaves open.
bool meets_box_exactly(const Space& space, std::span<const int> planes, const Pulse& pulse);

}  // namespace sl::cpu
