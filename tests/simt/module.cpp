// The package's own CUDA bindings over the emulator, and some kernels that break its rules.
#include "bindings/buffers.h"
#include "cuda/runtime.cuh"
#include "cuda/warp.cuh"

namespace sl::cuda {
namespace {

void shuffle_in_a_branch(float* data) {
  if (threadIdx.x < 16) data[0] = warp_sum(data[1]);
}

void barrier_in_a_branch(float*) {
  if (warp_index() == 0) __syncthreads();
}

void load_off_by_one(float* data) {
  const float4 four = *reinterpret_cast<const float4*>(data + 1);
  data[0] = four.x;
}

void read_fresh_memory(float* data) { data[0] = shared_memory<float>()[0]; }

// Returns the first two floats of global memory afterwards.
std::array<float, 2> misbehave(const std::string& how) {
  const Machine machine{0, {}, {}};
  Call call(machine);
  auto* data = call.allocate<float>(8);
  std::array<float, 2> host{};
  if (how == "warp") launch(shuffle_in_a_branch, {1, 32}, call.stream(), data);
  if (how == "barrier") launch(barrier_in_a_branch, {1, 64}, call.stream(), data);
  if (how == "alignment") launch(load_off_by_one, {1, 32}, call.stream(), data);
  if (how == "pointer") launch(read_fresh_memory, {1, 32, 4}, call.stream(), host.data());
  if (how == "grid") launch(read_fresh_memory, {0, 32, 4}, call.stream(), data);
  if (how == "shared") launch(read_fresh_memory, {1, 32, 49153}, call.stream(), data);
  if (how == "fresh") launch(read_fresh_memory, {1, 32, 4}, call.stream(), data);
  call.download(host.data(), data, host.size());
  return host;
}

}  // namespace
}  // namespace sl::cuda

PYBIND11_MODULE(simt, module) {
  sl::bindings::bind_cuda(module);
  module.def("misbehave", sl::cuda::misbehave);
  module.def("configure", [](bool reverse, int64_t barrier_cycles) {
    simt::settings = {reverse, barrier_cycles};
  });
}
