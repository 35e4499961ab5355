#include <algorithm>
#include <bit>
#include <mutex>

#include "cuda/lines.cuh"
#include "cuda/runtime.cuh"

namespace sl::cuda {
namespace {

constexpr int kPlanesAWarp = 256;  // a block gets a warp for each, up to kMaxWarps
constexpr int kMaxWarps = 8;
constexpr uint32_t kMaxSlots = 16384;
constexpr int64_t kScratchValues = int64_t{1} << 27;

// Device memory that grows to the largest size asked of it.
template <class T>
class Growing {
 public:
  T* reserve(Call& call, size_t count) {
    if (count > capacity_) {
      capacity_ = std::max(count, 2 * capacity_);
      data_ = call.allocate<T>(capacity_);
    }
    return data_;
  }

  const T* upload(Call& call, std::span<const T> host) {
    call.copy_in(reserve(call, host.size()), host.data(), host.size());
    return data_;
  }

 private:
  T* data_ = nullptr;
  size_t capacity_ = 0;
};

// Threads take turns: one launch fills the GPU, while the others walk on to their next batches.
class Counter {
 public:
  explicit Counter(int device) : machine_{device, {}, {}}, call_(machine_) {
    check(cudaFuncSetAttribute(count_lines, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               call_.attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin)));
  }

  void count(const LineBatch& batch) {
    const int planes = std::ranges::max(batch.flats, {}, &Flat::planes).planes;
    const int walls = std::ranges::max(batch.flats, {}, &Flat::walls).walls;
    const int threads = kWarp * std::min(ceil_div(planes, kPlanesAWarp), kMaxWarps);
    LineLaunch work{};
    work.task_count = batch.tasks.size();
    work.stride = threads + walls + planes;
    work.slots = std::min(2 * std::bit_ceil<uint32_t>(planes), kMaxSlots);
    const auto shared_bytes = [&] { return sizeof(LineMemory) + work.slots * sizeof(uint32_t); };
    const size_t shared_limit = call_.attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
    while (shared_bytes() > shared_limit) work.slots /= 2;

    const std::lock_guard turn(mutex_);
    check(cudaSetDevice(machine_.device));
    int each = 0;
    check(
        cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, count_lines, threads, shared_bytes()));
    const int64_t blocks =
        std::min<int64_t>({int64_t{each} * call_.attribute(cudaDevAttrMultiProcessorCount),
                           work.task_count, ceil_div(kScratchValues, 6 * work.stride)});
    work.rows = rows_.upload(call_, batch.rows);
    work.flats = flats_.upload(call_, batch.flats);
    work.tasks = tasks_.upload(call_, batch.tasks);
    work.counts = counts_.reserve(call_, work.task_count);
    work.scratch = scratch_.reserve(call_, 6 * work.stride * blocks);
    work.next_task = next_task_.reserve(call_, 1);
    call_.fill_bytes(work.next_task, 1, 0);
    launch(count_lines, {dim3(blocks), threads, shared_bytes()}, call_.stream(), work);
    call_.download(batch.counts.data(), work.counts, work.task_count);
  }

 private:
  Machine machine_;
  Call call_;
  std::mutex mutex_;
  Growing<double> rows_;
  Growing<Flat> flats_;
  Growing<LineTask> tasks_;
  Growing<LineCounts> counts_;
  Growing<double> scratch_;
  Growing<uint32_t> next_task_;
};

}  // namespace

LineCounter line_counter(int device) {
  return [counter = std::make_shared<Counter>(device)](const LineBatch& batch) {
    counter->count(batch);
  };
}

}  // namespace sl::cuda
