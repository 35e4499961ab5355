// Lets threads that have run out of work take a share of another's.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace sl::cpu {

class Worker;

// One thread owns a team, and any number may help it.
class alignas(64) Team {
 public:
  struct Task {
    void (*run)(const void* context, int index, void* scratch);
    const void* context;
    size_t scratch_bytes;
  };

  // Returns once the task has run for each index below `count`. `scratch` is the owner's.
  void share(const Task& task, int count, void* scratch);

  // Runs the task for one index, if one is left.
  bool help(Worker& helper);

 private:
  int claim();

  Task task_{};
  std::atomic<int> unclaimed_{0};
  std::atomic<int> unfinished_{0};
};

}  // namespace sl::cpu
