#include <algorithm>
#include <numeric>

#include "cpu/backend.h"
#include "cpu/threads.h"

namespace sl::cpu {
namespace {

// The longest networks start first, so that the last thread to finish is not left with one.
std::vector<size_t> costliest_first(const Job* jobs, size_t count) {
  const auto cost = [&](size_t index) {
    const Job& job = jobs[index];
    return (job.d + 2.0) * job.n * job.width * static_cast<double>(job.max_epochs);
  };
  std::vector<size_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](size_t a, size_t b) { return cost(a) > cost(b); });
  return order;
}

}  // namespace

void train(const Machine& machine, const Problem& problem, const Trajectory& trajectory,
           size_t count) {
  const std::vector<size_t> order = costliest_first(problem.jobs, count);
  parallel_for(count, machine.threads, machine.poll, [&](size_t item, Worker& worker) {
    const size_t index = order[item];
    if (trajectory.progress[index].status != kRunning) return;
    void* scratch = worker.scratch(machine.kernels.train_bytes(problem.jobs[index]));
    machine.kernels.train(problem, trajectory, index, scratch, worker.pulse);
  });
}

void score(const Machine& machine, const Problem& problem, std::span<Score> scores) {
  parallel_for(scores.size(), machine.threads, machine.poll, [&](size_t index, Worker& worker) {
    void* scratch = worker.scratch(machine.kernels.score_bytes(problem.jobs[index]));
    scores[index] = machine.kernels.score(problem, index, scratch, worker.pulse);
  });
}

}  // namespace sl::cpu
