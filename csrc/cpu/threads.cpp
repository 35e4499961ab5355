#include "cpu/threads.h"

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <chrono>
#include <future>

namespace sl::cpu {

constexpr std::chrono::milliseconds kPollInterval{50};

void parallel_for(size_t count, int threads, const Poll& poll,
                  const std::function<void(size_t, Worker&)>& task,
                  const std::function<void(Worker&)>& at_end) {
  std::vector<Worker> workers(at_end ? threads : std::min<size_t>(count, threads));
  std::atomic<size_t> next{0};
  const auto cancel = [&] {
    for (Worker& worker : workers) worker.pulse.cancel();
  };
  const auto work = [&](Worker& worker) {
    std::fesetenv(FE_DFL_ENV);  // a thread inherits its maker's rounding and flush-to-zero modes
    try {
      for (size_t item = next++; item < count && !worker.pulse.cancelled(); item = next++) {
        task(item, worker);
        worker.pulse.finish_item();
      }
      if (at_end) at_end(worker);
    } catch (...) {
      cancel();
      throw;
    }
  };

  std::vector<std::future<void>> running;  // joins them all when it goes
  running.reserve(workers.size());
  try {
    for (Worker& worker : workers) {
      worker.index = running.size();
      running.push_back(std::async(std::launch::async, work, std::ref(worker)));
    }
    for (std::future<void>& thread : running) {
      while (thread.wait_for(kPollInterval) != std::future_status::ready) {
        double done = 0;
        for (const Worker& worker : workers) done += worker.pulse.done();
        poll(done);
      }
      thread.get();
    }
  } catch (...) {
    cancel();
    throw;
  }
}

}  // namespace sl::cpu
