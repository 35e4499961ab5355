// The runtime calls that csrc/cuda makes, rejecting what the hardware would.
#include <sys/mman.h>
#include <unistd.h>

#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "cuda_runtime.h"

struct EmulatedGraph {
  std::vector<std::function<cudaError_t()>> launches;
};

struct EmulatedStream {
  std::optional<EmulatedGraph> capture;
};

namespace {

constexpr int kMultiprocessors = 2;
constexpr size_t kMemory = size_t{4} << 30;
constexpr size_t kSharedWithoutOptIn = size_t{48} * 1024;
// A word of fewer bits is taken for integers. ASan maps nearly every address of under 45.
#ifdef __SANITIZE_ADDRESS__
constexpr int kPointerBits = 45;
#else
constexpr int kPointerBits = 32;
#endif

thread_local std::string last_error;
std::mutex tables;
std::map<uintptr_t, size_t> allocations;
std::map<const void*, size_t> shared_allowed;

cudaError_t reject(const std::string& why) {
  last_error = why;
  return why.empty() ? cudaSuccess : cudaErrorEmulated;
}

bool on_device(const void* start, size_t bytes) {
  const std::lock_guard lock(tables);
  const auto address = reinterpret_cast<uintptr_t>(start);
  auto after = allocations.upper_bound(address);
  if (after == allocations.begin()) return false;
  --after;
  return address + bytes <= after->first + after->second;
}

}  // namespace

const char* cudaGetErrorString(cudaError_t) { return last_error.c_str(); }

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int) {
  *properties = {"emulator", 9, 0, kMultiprocessors, kMemory};
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr which, int) {
  *value = which == cudaDevAttrMultiProcessorCount ? kMultiprocessors : int{simt::kSharedLimit};
  return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  *free = *total = kMemory;
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** memory, size_t bytes) {
  if (bytes > kMemory || posix_memalign(memory, 256, bytes) != 0) return reject("out of memory");
  std::memset(*memory, 0xFF, bytes);  // NaN, as float or double
  const std::lock_guard lock(tables);
  allocations[reinterpret_cast<uintptr_t>(*memory)] = bytes;
  return cudaSuccess;
}

cudaError_t cudaFree(void* memory) {
  const std::lock_guard lock(tables);
  allocations.erase(reinterpret_cast<uintptr_t>(memory));
  std::free(memory);
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* to, int byte, size_t bytes, cudaStream_t) {
  if (bytes == 0) return cudaSuccess;
  if (!on_device(to, bytes)) return reject("a fill outside device memory");
  std::memset(to, byte, bytes);
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t) {
  if (bytes == 0) return cudaSuccess;
  if (!on_device(kind == cudaMemcpyHostToDevice ? to : from, bytes)) {
    return reject("a copy outside device memory");
  }
  std::memcpy(to, from, bytes);
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) {
  *stream = new EmulatedStream;
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, int) {
  stream->capture.emplace();
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  if (!stream->capture) return reject("the stream is not capturing");
  *graph = new EmulatedGraph(*stream->capture);
  stream->capture.reset();
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* copy, cudaGraph_t graph, int) {
  *copy = new EmulatedGraph(*graph);
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t) {
  for (const auto& launch : graph->launches) {
    if (const cudaError_t status = launch()) return status;
  }
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

namespace simt {

cudaError_t allow_shared(const void* kernel, size_t bytes) {
  if (bytes > kSharedLimit) return reject("more shared memory than the device has");
  const std::lock_guard lock(tables);
  shared_allowed[kernel] = bytes;
  return cudaSuccess;
}

// A word counts as a host pointer if it points into a mapped page that cudaMalloc did not give.
cudaError_t require_no_host_pointer(std::span<const std::byte> argument) {
  for (size_t at = 0; at + sizeof(void*) <= argument.size(); at += sizeof(void*)) {
    char* word = nullptr;
    std::memcpy(static_cast<void*>(&word), &argument[at], sizeof word);
    const auto address = reinterpret_cast<uintptr_t>(word);
    if (address >> kPointerBits == 0 || on_device(word, 0)) continue;
    if (msync(word - address % getpagesize(), 1, MS_ASYNC) == 0) return reject("host pointer");
  }
  return cudaSuccess;
}

cudaError_t enqueue(const cudaLaunchConfig_t& config, const void* kernel,
                    const std::function<void()>& body) {
  const dim3 grid = config.gridDim;
  const dim3 block = config.blockDim;
  if (grid.x == 0 || grid.y == 0 || grid.z == 0) return reject("empty grid");
  if (grid.x > INT32_MAX || grid.y > 65535 || grid.z > 65535) return reject("grid too large");
  if (block.x == 0 || block.x > 1024 || block.x % 32 != 0 || block.y * block.z != 1) {
    return reject("a block must be one row of up to 32 whole warps");
  }
  {
    const std::lock_guard lock(tables);
    if (config.dynamicSmemBytes > std::max(kSharedWithoutOptIn, shared_allowed[kernel])) {
      return reject("over 48 KB of shared memory without the opt-in");
    }
  }
  const auto launch = [=] { return reject(run_grid(grid, block, config.dynamicSmemBytes, body)); };
  std::optional<EmulatedGraph>& capture = config.stream->capture;
  if (!capture) return launch();
  capture->launches.emplace_back(launch);
  return cudaSuccess;
}

}  // namespace simt
