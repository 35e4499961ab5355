#include "cpu/dispatch.h"

#include <cstdlib>
#include <stdexcept>

namespace sl::cpu {
namespace {

std::vector<const Kernels*> runnable() {
  std::vector<const Kernels*> found;
#ifdef SL_X86_KERNELS
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl")) {
      found.push_back(&avx512::kernels);
    }
    found.push_back(&avx2::kernels);
  }
#endif
  found.push_back(&baseline::kernels);
  return found;
}

}  // namespace

std::vector<std::string> instruction_sets() {
  std::vector<std::string> names;
  for (const Kernels* kernels : runnable()) names.emplace_back(kernels->name);
  return names;
}

const Kernels& chosen_kernels() {
  const char* setting = std::getenv("SHATTERLAB_ISA");
  const std::string wanted = setting != nullptr ? setting : "";
  std::string choices;
  for (const Kernels* kernels : runnable()) {
    if (wanted.empty() || wanted == kernels->name) return *kernels;
    choices += (choices.empty() ? "" : ", ") + std::string(kernels->name);
  }
  throw std::invalid_argument("SHATTERLAB_ISA is '" + wanted + "', but this processor runs " +
                              choices);
}

}  // namespace sl::cpu
