// Launches resident.cuh: one grid for each block shape, side by side, a slice of time at once.
#include <algorithm>
#include <map>

#include "cuda/resident.cuh"
#include "cuda/training.cuh"

namespace sl::cuda {
namespace {

// A round of launches lasts about this long, near 50 ms, which keeps Ctrl-C and progress prompt.
constexpr double kRoundCycles = 1e8;
// A block pauses only between steps, so a larger batch is spread over blocks instead.
constexpr int kMaxBatch = 4096;

struct Variant {
  int d;
  int warp_units;
  int max_warps;
  size_t block_bytes;
  size_t warp_bytes;
  void (*kernel)(Problem, Trajectory, const int*, uint32_t);

  int warps(const Job& job) const { return ceil_div(job.width, warp_units); }
  size_t shared_bytes(int warps) const { return block_bytes + warps * warp_bytes; }
};

template <int D, int U, int kMaxWarps>
Variant variant() {
  return {D,
          U * kWarp,
          kMaxWarps,
          sizeof(BlockMemory<D>),
          sizeof(WarpMemory<D, U>),
          train_resident<D, U, kMaxWarps * kWarp>};
}

// More units a thread share each load of a point. The limit is the register file: 128 registers a
// thread at 16 warps, and 255 at 8.
const Variant* variant_for(const Job& job) {
  static const Variant variants[] = {variant<2, 4, 16>(), variant<3, 4, 16>(), variant<4, 4, 16>(),
                                     variant<6, 4, 8>(),  variant<8, 4, 8>(),  variant<10, 4, 8>(),
                                     variant<12, 4, 8>(), variant<16, 2, 8>(), variant<20, 2, 8>(),
                                     variant<24, 2, 8>(), variant<32, 2, 8>()};
  for (const Variant& candidate : variants) {
    if (candidate.d >= job.d) return &candidate;
  }
  return nullptr;
}

// The networks that share a kernel and a block size.
struct Grid {
  const Variant* variant;
  int warps;
  std::vector<int> networks;
  int* device_networks;
  int at_once;  // blocks that the whole device holds
  OwnedStream stream;
};

std::vector<Grid> plan_grids(const Training& training, const std::vector<int>& networks) {
  std::map<std::pair<int, const Variant*>, std::vector<int>, std::greater<>> by_shape;
  for (const int network : networks) {
    const Variant* variant = variant_for(training.jobs[network]);
    by_shape[{variant->warps(training.jobs[network]), variant}].push_back(network);
  }

  Call& call = training.call;
  int* lists = call.allocate<int>(networks.size());
  std::vector<Grid> grids;
  for (auto& [shape, members] : by_shape) {
    const auto [warps, variant] = shape;
    // Blocks start in order as others end, so the longest networks go first.
    std::stable_sort(members.begin(), members.end(),
                     [&](int a, int b) { return training.jobs[a].n > training.jobs[b].n; });
    check(cudaFuncSetAttribute(variant->kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               call.attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin)));
    int each = 0;
    check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, variant->kernel, warps * kWarp,
                                                        variant->shared_bytes(warps)));
    const int at_once = each * call.attribute(cudaDevAttrMultiProcessorCount);
    grids.push_back({variant, warps, members, lists, at_once, new_stream()});
    lists += members.size();
  }
  return grids;
}

}  // namespace

bool fits_resident(const Job& job, size_t shared_limit) {
  const Variant* variant = variant_for(job);
  return variant != nullptr && job.skipping == 0 && job.batch <= kMaxBatch &&
         variant->warps(job) <= variant->max_warps &&
         variant->shared_bytes(variant->warps(job)) <= shared_limit;
}

void run_resident(const Training& training, const std::vector<int>& networks) {
  std::vector<Grid> grids = plan_grids(training, networks);
  while (!grids.empty()) {
    double waves = 0;
    for (const Grid& grid : grids) {
      training.call.copy_in(grid.device_networks, grid.networks.data(), grid.networks.size());
      waves += static_cast<double>(grid.networks.size()) / grid.at_once;
    }
    training.call.wait();

    const auto slice = static_cast<uint32_t>(kRoundCycles / std::ceil(waves));
    for (const Grid& grid : grids) {
      const Shape shape{dim3(grid.networks.size()), grid.warps * kWarp,
                        grid.variant->shared_bytes(grid.warps)};
      launch(grid.variant->kernel, shape, grid.stream.get(), training.problem, training.trajectory,
             grid.device_networks, slice);
    }
    for (const Grid& grid : grids) check(cudaStreamSynchronize(grid.stream.get()));

    training.check_in();
    for (Grid& grid : grids) {
      std::erase_if(grid.networks, [&](int network) { return training.stopped(network); });
    }
    std::erase_if(grids, [](const Grid& grid) { return grid.networks.empty(); });
  }
}

}  // namespace sl::cuda
