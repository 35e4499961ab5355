// Deals the trees of a batch out to threads.
#include <algorithm>
#include <optional>

#include "cpu/backend.h"
#include "cpu/regions/offload.h"
#include "cpu/threads.h"

namespace sl::cpu {
namespace {

// A smaller tree is done before a second thread has started.
constexpr double kLeastShared = 5000;

struct Item {
  size_t tree;
  bool leads;
  double cost;
};

struct Crew {
  std::optional<Offload> offload;
  std::optional<Walker> walker;
};

}  // namespace

void count_regions(const Machine& machine, std::span<const Arrangement> arrangements,
                   const double* planes, const double* boxes, const LineCounter* gpu,
                   uint64_t* counts) {
  std::vector<Tree> trees(arrangements.size());
  double total = 0;
  for (size_t i = 0; i < trees.size(); ++i) {
    trees[i].space = Space(arrangements[i], planes, boxes);
    trees[i].counts = counts + arrangements[i].counts;
    total += most_nodes(trees[i].space.width, trees[i].space.d);
  }
  std::vector<Item> items;
  for (size_t i = 0; i < trees.size(); ++i) {
    const double cost = most_nodes(trees[i].space.width, trees[i].space.d);
    if (cost > kLeastShared && cost * 16 * machine.threads > total) {
      trees[i].walkers = machine.threads;
    }
    for (int walker = 0; walker < trees[i].walkers; ++walker)
      items.push_back({i, walker == 0, cost});
  }
  std::ranges::stable_sort(items, std::greater(), &Item::cost);

  const double scale = static_cast<double>(trees.size()) / static_cast<double>(items.size());
  std::vector<Crew> crews(machine.threads);
  parallel_for(
      items.size(), machine.threads, [&](double done) { machine.poll(done * scale); },
      [&](size_t index, Worker& worker) {
        Crew& crew = crews[worker.index];
        if (!crew.walker) {
          Offload* offload =
              gpu ? &crew.offload.emplace(machine.kernels, worker.pulse, *gpu) : nullptr;
          crew.walker.emplace(machine.kernels, worker.pulse, offload);
        }
        crew.walker->walk(trees[items[index].tree], items[index].leads);
      },
      [&](Worker& worker) {
        if (auto& offload = crews[worker.index].offload) offload->flush();
      });
}

}  // namespace sl::cpu
