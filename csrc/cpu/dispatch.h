#pragma once

#include <string>
#include <vector>

#include "cpu/kernels.h"

namespace sl::cpu {

// The instruction sets that this build has and this processor runs, best first.
std::vector<std::string> instruction_sets();

// The best of them, or the one that the environment variable SHATTERLAB_ISA names.
const Kernels& chosen_kernels();

}  // namespace sl::cpu
