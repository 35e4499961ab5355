#include "cuda/training.cuh"

namespace sl::cuda {

void train(const Machine& machine, const HostProblem& problem, const Trajectory& trajectory) {
  Call call(machine);
  const size_t values = problem.params.size();
  const std::span<Progress> progress(trajectory.progress, problem.jobs.size());
  const Recording& recording = trajectory.recording;
  const std::span<float> snapshots(recording.params, recording.count * values);
  const Training training{call,
                          problem.jobs,
                          progress,
                          call.place(problem),
                          {call.upload(std::span(trajectory.first, values)),
                           call.upload(std::span(trajectory.second, values)),
                           call.upload(progress),
                           {call.upload(std::span(recording.epochs, recording.count)),
                            recording.count, call.upload(snapshots), recording.stride}}};

  const size_t shared_limit = call.attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
  std::vector<int> resident;
  std::vector<int> dense;
  std::vector<int> skipping;
  for (int network = 0; network < std::ssize(problem.jobs); ++network) {
    if (training.stopped(network)) continue;
    const Job& job = problem.jobs[network];
    std::vector<int>& spanning = job.skipping != 0 ? skipping : dense;
    (fits_resident(job, shared_limit) ? resident : spanning).push_back(network);
  }
  run_resident(training, resident);
  run_spanning(training, dense);
  run_spanning(training, skipping);

  call.download(problem.params.data(), training.problem.params, values);
  call.download(trajectory.first, training.trajectory.first, values);
  call.download(trajectory.second, training.trajectory.second, values);
  call.download(snapshots.data(), training.trajectory.recording.params, snapshots.size());
}

}  // namespace sl::cuda
