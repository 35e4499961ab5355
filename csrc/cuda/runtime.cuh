// The CUDA runtime behind owners and exceptions.
#pragma once

#include <cuda_runtime.h>

#include <memory>
#include <stdexcept>

#include "cuda/backend.h"

namespace sl::cuda {

inline void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or the next call would report it again
  throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(status));
}

template <auto kRelease>
struct Releaser {
  template <class T>
  void operator()(T* handle) const {
    kRelease(handle);
  }
};

template <class Handle, auto kRelease>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Releaser<kRelease>>;
using OwnedStream = Owned<cudaStream_t, cudaStreamDestroy>;

inline OwnedStream new_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return OwnedStream(stream);
}

struct Shape {
  dim3 grid;
  int threads;
  size_t shared_bytes = 0;
};

template <class... Params, class... Args>
void launch(void (*kernel)(Params...), const Shape& shape, cudaStream_t stream, Args... args) {
  cudaLaunchConfig_t config{};
  config.gridDim = shape.grid;
  config.blockDim = dim3(shape.threads);
  config.dynamicSmemBytes = shape.shared_bytes;
  config.stream = stream;
  check(cudaLaunchKernelEx(&config, kernel, args...));
}

// Makes a device current, and gives the caller's back afterwards.
class DeviceScope {
 public:
  explicit DeviceScope(int device) {
    check(cudaGetDevice(&previous_));
    check(cudaSetDevice(device));
    changed_ = previous_ != device;
  }
  ~DeviceScope() {
    if (changed_) cudaSetDevice(previous_);
  }
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;

 private:
  int previous_ = 0;
  bool changed_ = false;
};

// One call's device, stream and memory. Its work comes after what is queued on the caller's stream.
class Call {
 public:
  explicit Call(const Machine& machine)
      : machine_(machine), scope_(machine.device), stream_(new_stream()) {
    if (!machine.stream) return;
    cudaEvent_t event = nullptr;
    check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    const Owned<cudaEvent_t, cudaEventDestroy> owner(event);
    // NOLINTNEXTLINE(performance-no-int-to-ptr): Python holds the handle as an integer
    check(cudaEventRecord(event, reinterpret_cast<cudaStream_t>(*machine.stream)));
    check(cudaStreamWaitEvent(stream(), event, 0));
  }

  cudaStream_t stream() const { return stream_.get(); }
  void wait() const { check(cudaStreamSynchronize(stream())); }
  void poll(double done) const { machine_.poll(done); }

  int attribute(cudaDeviceAttr which) const {
    int value = 0;
    check(cudaDeviceGetAttribute(&value, which, machine_.device));
    return value;
  }

  template <class T>
  T* allocate(size_t count) {
    void* memory = nullptr;
    if (count != 0) check(cudaMalloc(&memory, count * sizeof(T)));
    memory_.emplace_back(memory);
    return static_cast<T*>(memory);
  }

  template <class T>
  void fill_bytes(T* device, size_t count, int byte) const {
    check(cudaMemsetAsync(device, byte, count * sizeof(T), stream()));
  }

  template <class T>
  void copy_in(T* device, const T* host, size_t count) const {
    if (count == 0) return;
    check(cudaMemcpyAsync(device, host, count * sizeof(T), cudaMemcpyHostToDevice, stream()));
  }

  template <class Range>
  auto* upload(const Range& host) {
    auto* device = allocate<typename Range::value_type>(host.size());
    copy_in(device, host.data(), host.size());
    return device;
  }

  template <class T>
  void download(T* host, const T* device, size_t count) const {
    if (count == 0) return;
    check(cudaMemcpyAsync(host, device, count * sizeof(T), cudaMemcpyDeviceToHost, stream()));
    wait();
  }

  template <class T>
  const T* place_points(std::span<const T> points) {
    return machine_.stream ? points.data() : upload(points);
  }

  Problem place(const HostProblem& host) {
    return {upload(host.jobs), place_points(host.points), upload(host.labels), upload(host.centres),
            upload(host.params)};
  }

 private:
  const Machine& machine_;
  DeviceScope scope_;
  OwnedStream stream_;
  std::vector<Owned<void*, cudaFree>> memory_;
};

}  // namespace sl::cuda
