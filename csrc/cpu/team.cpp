#include "cpu/team.h"

#include <memory>
#include <thread>

#include "cpu/threads.h"

namespace sl::cpu {

void Team::share(const Task& task, int count, void* scratch) {
  task_ = task;
  unfinished_ = count;
  unclaimed_ = count;
  for (int index = claim(); index >= 0; index = claim()) {
    task.run(task.context, index, scratch);
    --unfinished_;
  }
  // Tasks take microseconds, which is less than waking a thread would.
  while (unfinished_ != 0) std::this_thread::yield();
}

bool Team::help(Worker& helper) {
  const int index = claim();
  if (index < 0) return false;
  const auto finish = [](Team* team) { --team->unfinished_; };
  const std::unique_ptr<Team, decltype(finish)> even_without_memory(this, finish);
  task_.run(task_.context, index, helper.dirty_scratch(task_.scratch_bytes));
  return true;
}

// The owner cannot replace the task while a claim is unfinished, so it may be read after this.
int Team::claim() {
  int left = unclaimed_;
  while (left > 0 && !unclaimed_.compare_exchange_weak(left, left - 1)) {
  }
  return left - 1;
}

}  // namespace sl::cpu
