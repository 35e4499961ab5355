// Launches spanning.cuh: a CUDA graph of several passes, replayed until its networks stop.
#include <algorithm>
#include <map>

#include "common/kd_builder.h"
#include "cuda/skipping.cuh"
#include "cuda/spanning.cuh"
#include "cuda/training.cuh"

namespace sl::cuda {
namespace {

// A replay does about this many multiply-adds, which is milliseconds, but at least one pass.
constexpr double kReplayWork = 2e10;
constexpr double kMaxPasses = 32;
constexpr int kMaxRowBlocks = 256;

using Graph = Owned<cudaGraphExec_t, cudaGraphExecDestroy>;

// The largest extents among the networks; the blocks that a smaller one has no use for return.
struct Extents {
  unsigned networks = 0;
  unsigned slabs = 0;
  unsigned tiles = 0;
  unsigned row_groups = 0;
};

void enqueue_pass(const Spanning& all, const Extents& most, bool skipping, cudaStream_t stream) {
  constexpr int kRowThreads = kRowWarps * kWarp;
  const unsigned parts = ceil_div<unsigned>(most.tiles, kPartTiles);
  launch(gather, {{most.networks, most.tiles}, kRowThreads}, stream, all);
  launch(skipping ? forward_leaves : forward, {{most.slabs, skipping ? parts : most.tiles}, kWarp},
         stream, all);
  launch(find_deltas, {{most.networks, most.tiles}, kWarp}, stream, all);
  launch(skipping ? backward_leaves : backward, {{most.slabs, parts, most.row_groups}, kWarp},
         stream, all);
  launch(descend, {{most.slabs, kLaneUnits}, kRowThreads, kRowThreads * sizeof(double)}, stream,
         all);
  launch(advance, {most.networks, kWarp}, stream, all);
}

Graph capture(const Training& training, const std::vector<Workspace>& workspaces) {
  Extents most;
  std::vector<Slab> slabs;
  double work = 0;
  for (const Workspace& space : workspaces) {
    for (int i = 0; i < space.slabs; ++i) slabs.push_back({static_cast<int>(most.networks), i});
    ++most.networks;
    most.slabs += space.slabs;
    most.tiles = std::max<unsigned>(most.tiles, space.tiles);
    most.row_groups =
        std::max<unsigned>(most.row_groups, std::min(space.rows / kRowGroup, kMaxRowBlocks));
    work += 2.0 * space.rows * static_cast<double>(space.points() * space.units());
  }
  Call& call = training.call;
  const Spanning all{training.problem, training.trajectory, call.upload(workspaces),
                     call.upload(slabs)};

  const bool skipping = training.jobs[workspaces[0].network].skipping != 0;

  // Thread-local capture leaves other threads of the process free to use CUDA meanwhile.
  const OwnedStream recorder = new_stream();
  check(cudaStreamBeginCapture(recorder.get(), cudaStreamCaptureModeThreadLocal));
  const auto passes = static_cast<int>(std::clamp(kReplayWork / work, 1.0, kMaxPasses));
  for (int pass = 0; pass < passes; ++pass) enqueue_pass(all, most, skipping, recorder.get());
  cudaGraph_t recorded = nullptr;
  check(cudaStreamEndCapture(recorder.get(), &recorded));
  const Owned<cudaGraph_t, cudaGraphDestroy> owner(recorded);
  cudaGraphExec_t graph = nullptr;
  check(cudaGraphInstantiateWithFlags(&graph, recorded, 0));
  return Graph(graph);
}

// Trees are built on the host, one for each set of points.
void plant_trees(const Training& training, std::vector<Workspace>& workspaces) {
  constexpr int kPollNodes = 256;
  int64_t nodes = 0;
  const auto go_on = [&] {
    if (++nodes % kPollNodes == 0) training.check_in();
    return true;
  };
  std::map<int64_t, Tree> trees;
  for (Workspace& space : workspaces) {
    const Job& job = training.jobs[space.network];
    if (job.skipping == 0) continue;
    if (job.d > kMaxSkippingD) throw std::invalid_argument("d is too large for tile skipping");
    if (!trees.contains(job.points)) {
      std::vector<float> points(size_t{1} * job.n * job.d);
      training.call.download(points.data(), training.problem.points + job.points, points.size());
      const TreeBuilder built(points.data(), job.n, job.d, kPartPoints, go_on);
      trees[job.points] = {training.call.upload(built.order), training.call.upload(built.boxes)};
      training.call.wait();
    }
    space.tree = trees[job.points];
  }
}

}  // namespace

void run_spanning(const Training& training, const std::vector<int>& networks) {
  if (networks.empty()) return;
  const auto lay_out = [&](Arena& arena) {
    std::vector<Workspace> spaces;
    spaces.reserve(networks.size());
    for (const int network : networks) spaces.emplace_back(network, training.jobs[network], arena);
    return spaces;
  };
  Arena measure;
  lay_out(measure);
  char* memory = training.call.allocate<char>(measure.used());
  Arena arena(memory);
  std::vector<Workspace> workspaces = lay_out(arena);
  training.call.fill_bytes(memory, measure.used(), 0);
  plant_trees(training, workspaces);

  const auto stopped = [&](const Workspace& space) { return training.stopped(space.network); };
  while (!workspaces.empty()) {
    // A stopped network costs only empty blocks, so the graph is rebuilt once a quarter have.
    const Graph graph = capture(training, workspaces);
    while (4 * std::ranges::count_if(workspaces, stopped) < std::ssize(workspaces)) {
      check(cudaGraphLaunch(graph.get(), training.call.stream()));
      training.check_in();
    }
    std::erase_if(workspaces, stopped);
  }
}

}  // namespace sl::cuda
