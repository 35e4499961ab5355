// Stands in for CUDA's header, so that csrc/cuda compiles unchanged as host C++. A thread is a
// fiber (scheduler.cpp) and a device is the heap (runtime.cpp).
//
// This checks logic and barriers. It says nothing of speed, streams or memory ordering.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <functional>
#include <span>
#include <string>
#include <tuple>

#define __global__
#define __device__
#define __shared__
#define __forceinline__ inline
#define __launch_bounds__(...)

#define CUDART_VERSION 13000

struct dim3 {
  unsigned x, y, z;
  dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) noexcept : x(x), y(y), z(z) {}
};
extern dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace simt {

constexpr size_t kSharedLimit = size_t{227} * 1024;

struct Settings {
  bool reverse = false;          // run blocks, warps and lanes from last to first
  int64_t barrier_cycles = 4e6;  // how far the clock moves at a barrier
};
extern Settings settings;

// Ends the launch with this error. Only a kernel may call it.
[[noreturn]] void fault(const char* what);
void require_aligned(const void* address, size_t alignment);

// Each waits for the rest of the warp or block, which must come from the same line of source.
const uint64_t* exchange(unsigned mask, uint64_t value, int line);
int count_votes(bool vote, int line);

void copy_later(void* to, const void* from, size_t bytes);
void finish_copies();
int64_t cycles();

// Returns the error, or nothing.
std::string run_grid(dim3 grid, dim3 block, size_t shared_bytes, const std::function<void()>& body);

}  // namespace simt

struct alignas(8) float2 {
  float x, y;
};

struct alignas(16) float4 {
  float x, y, z, w;
  float4() = default;
  float4(float x, float y, float z, float w) : x(x), y(y), z(z), w(w) {}
  float4(const float4& other) { *this = other; }
  float4& operator=(const float4& other) {
    simt::require_aligned(this, 16);
    simt::require_aligned(&other, 16);
    x = other.x, y = other.y, z = other.z, w = other.w;
    return *this;
  }
};

inline void __syncthreads(int line = __builtin_LINE()) { simt::count_votes(false, line); }
inline int __syncthreads_or(bool vote, int line = __builtin_LINE()) {
  return simt::count_votes(vote, line) != 0;
}
inline int __syncthreads_and(bool vote, int line = __builtin_LINE()) {
  return simt::count_votes(!vote, line) == 0;
}
inline void __syncwarp(unsigned mask = ~0U, int line = __builtin_LINE()) {
  simt::exchange(mask, 0, line);
}

template <class T>
T __shfl_sync(unsigned mask, T value, unsigned lane, int line = __builtin_LINE()) {
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  std::memcpy(&value, simt::exchange(mask, bits, line) + lane % 32, sizeof value);
  return value;
}

template <class T>
T __shfl_xor_sync(unsigned mask, T value, unsigned distance, int line = __builtin_LINE()) {
  return __shfl_sync(mask, value, threadIdx.x ^ distance, line);
}

inline unsigned __ballot_sync(unsigned mask, bool vote, int line = __builtin_LINE()) {
  const uint64_t* votes = simt::exchange(mask, vote, line);
  unsigned bits = 0;
  for (int lane = 0; lane < 32; ++lane) bits |= votes[lane] << lane;
  return bits;
}

inline int64_t clock64() { return simt::cycles(); }
inline int __popc(unsigned bits) { return std::popcount(bits); }
inline int __clz(unsigned bits) { return std::countl_zero(bits); }
inline unsigned __umulhi(unsigned a, unsigned b) { return uint64_t{a} * b >> 32; }
inline unsigned __float_as_uint(float value) { return std::bit_cast<unsigned>(value); }
inline float __uint_as_float(unsigned bits) { return std::bit_cast<float>(bits); }
inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
  return (uint64_t{high} << 32 | low) << shift % 32 >> 32;
}

template <class T>
T __ldg(const T* address) {
  return *address;
}

// One fiber runs at a time, so every access is atomic. There is no float form, on purpose.
template <std::integral T>
T atomicAdd(T* address, std::type_identity_t<T> value) {
  *address += value;
  return *address - value;
}
template <std::integral T>
T atomicMin(T* address, T value) {
  const T old = *address;
  *address = std::min(old, value);
  return old;
}
template <std::integral T>
T atomicMax(T* address, T value) {
  const T old = *address;
  *address = std::max(old, value);
  return old;
}
template <std::integral T>
T atomicCAS(T* address, T expected, T value) {
  const T old = *address;
  if (old == expected) *address = value;
  return old;
}

enum cudaError_t : uint8_t {
  cudaSuccess,
  cudaErrorEmulated,
  cudaErrorInsufficientDriver,
  cudaErrorNoDevice,
  cudaErrorNoKernelImageForDevice
};
enum cudaMemcpyKind : uint8_t { cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost };
enum cudaDeviceAttr : uint8_t {
  cudaDevAttrMultiProcessorCount,
  cudaDevAttrMaxSharedMemoryPerBlockOptin
};
enum : uint8_t {
  cudaStreamNonBlocking,
  cudaEventDisableTiming,
  cudaStreamCaptureModeThreadLocal,
  cudaFuncAttributeMaxDynamicSharedMemorySize
};

using cudaStream_t = struct EmulatedStream*;
using cudaEvent_t = struct EmulatedEvent*;
using cudaGraph_t = struct EmulatedGraph*;
using cudaGraphExec_t = cudaGraph_t;

struct cudaFuncAttributes {};
struct cudaDeviceProp {
  const char* name;
  int major, minor, multiProcessorCount;
  size_t totalGlobalMem;
};
struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  size_t dynamicSmemBytes;
  cudaStream_t stream;
};

const char* cudaGetErrorString(cudaError_t status);
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device);
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr which, int device);
cudaError_t cudaMemGetInfo(size_t* free, size_t* total);
cudaError_t cudaMalloc(void** memory, size_t bytes);
cudaError_t cudaFree(void* memory);
cudaError_t cudaMemsetAsync(void* to, int byte, size_t bytes, cudaStream_t stream);
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream);
cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags);
cudaError_t cudaStreamDestroy(cudaStream_t stream);
cudaError_t cudaStreamBeginCapture(cudaStream_t stream, int mode);
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph);
cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* copy, cudaGraph_t graph, int flags);
cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream);
cudaError_t cudaGraphDestroy(cudaGraph_t graph);
inline cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graph) { return cudaGraphDestroy(graph); }

// There is one device, and work is done as soon as it is queued.
inline cudaError_t cudaGetLastError() { return cudaSuccess; }
inline cudaError_t cudaGetDeviceCount(int* count) { return *count = 1, cudaSuccess; }
inline cudaError_t cudaGetDevice(int* device) { return *device = 0, cudaSuccess; }
inline cudaError_t cudaSetDevice(int) { return cudaSuccess; }
inline cudaError_t cudaStreamSynchronize(cudaStream_t) { return cudaSuccess; }
inline cudaError_t cudaEventCreateWithFlags(cudaEvent_t*, unsigned) { return cudaSuccess; }
inline cudaError_t cudaEventRecord(cudaEvent_t, cudaStream_t) { return cudaSuccess; }
inline cudaError_t cudaStreamWaitEvent(cudaStream_t, cudaEvent_t, unsigned) { return cudaSuccess; }
inline cudaError_t cudaEventDestroy(cudaEvent_t) { return cudaSuccess; }
inline cudaError_t cudaFuncGetAttributes(cudaFuncAttributes*, void (*)()) { return cudaSuccess; }

namespace simt {

cudaError_t allow_shared(const void* kernel, size_t bytes);
cudaError_t require_no_host_pointer(std::span<const std::byte> argument);
cudaError_t enqueue(const cudaLaunchConfig_t& config, const void* kernel,
                    const std::function<void()>& body);

}  // namespace simt

template <class Kernel>
cudaError_t cudaFuncSetAttribute(Kernel kernel, int /*attribute*/, int bytes) {
  return simt::allow_shared(reinterpret_cast<const void*>(kernel), bytes);
}

template <class Kernel>
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, Kernel, int, size_t) {
  return *blocks = 2, cudaSuccess;
}

template <class... Params, class... Args>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Params...),
                               const Args&... args) {
  if ((simt::require_no_host_pointer(std::as_bytes(std::span(&args, 1))) || ...)) {
    return cudaErrorEmulated;
  }
  return simt::enqueue(*config, reinterpret_cast<const void*>(kernel), [=] { kernel(args...); });
}
