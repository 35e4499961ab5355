#include "cuda/training.cuh"

namespace sl::cuda {

void train(const Machine& machine, const HostProblem& problem, const Trajectory& trajectory) {
  Call call(machine);
  const size_t values = problem.params.size();
  const std::span<Progress> progress(trajectory.progress, problem.jobs.size());
  const Training training{
      call,
      problem.jobs,
      progress,
      call.place(problem),
      {call.upload(std::span(trajectory.first, values)),
       call.upload(std::span(trajectory.second, values)), call.upload(progress)}};

  const size_t shared_limit = call.attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
  std::vector<int> resident;
  std::vector<int> spanning;
  for (int network = 0; network < std::ssize(problem.jobs); ++network) {
    if (training.stopped(network)) continue;
    (fits_resident(problem.jobs[network], shared_limit) ? resident : spanning).push_back(network);
  }
  run_resident(training, resident);
  run_spanning(training, spanning);

  call.download(problem.params.data(), training.problem.params, values);
  call.download(trajectory.first, training.trajectory.first, values);
  call.download(trajectory.second, training.trajectory.second, values);
}

}  // namespace sl::cuda
