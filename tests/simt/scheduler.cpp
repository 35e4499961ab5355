// Runs a grid one block at a time, and a block one warp at a time, each as far as it can go. That
// is as unfair as the hardware may be, so a missing barrier gives a wrong answer in one of the
// orders.
#undef _FORTIFY_SOURCE  // its longjmp refuses to change stacks

#include <setjmp.h>
#include <ucontext.h>

#include <memory>
#include <mutex>
#include <vector>

#include "cuda_runtime.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
// ASan wraps the library's longjmp in a system call, and forgets the guards on the stack it leaves.
#define _setjmp(registers) __builtin_setjmp(reinterpret_cast<void**>(registers))
#define _longjmp(registers, value) jump(reinterpret_cast<void**>(registers))
[[gnu::noipa, gnu::no_sanitize_address]] static void jump(void** to) { __builtin_longjmp(to, 1); }
#endif

dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace sl::cuda {
float4 block_memory[simt::kSharedLimit / sizeof(float4)];
}

namespace simt {

Settings settings;

namespace {

constexpr size_t kStackBytes = size_t{256} * 1024;

struct Context {
  jmp_buf registers{};
  const void* stack = nullptr;
  size_t stack_bytes = 0;
};

struct Copy {
  void* to;
  const void* from;
  size_t bytes;
};

enum class State : uint8_t { kReady, kAtWarp, kAtBlock, kDone };

struct Fiber {
  Context context;
  std::unique_ptr<char[]> stack;
  State state = State::kDone;
  int line = 0;
  uint64_t value = 0;
  std::vector<Copy> copies;
};

// Fibers outlive launches, since starting one costs system calls and resuming one does not.
std::vector<std::unique_ptr<Fiber>> fibers;
Context scheduler;
Fiber* current = nullptr;
const std::function<void()>* kernel = nullptr;
const char* error = nullptr;
uint64_t exchanged[32];
int votes = 0;
int64_t now = 0;

// AddressSanitizer has to be told of every change of stack.
void leave_for([[maybe_unused]] const Context& to) {
#ifdef __SANITIZE_ADDRESS__
  __sanitizer_start_switch_fiber(nullptr, to.stack, to.stack_bytes);
#endif
}

void arrive_from([[maybe_unused]] Context* from) {
#ifdef __SANITIZE_ADDRESS__
  __sanitizer_finish_switch_fiber(nullptr, from ? &from->stack : nullptr,
                                  from ? &from->stack_bytes : nullptr);
#endif
}

void suspend(State state, int line) {
  current->state = state;
  current->line = line;
  if (_setjmp(current->context.registers) == 0) {
    leave_for(scheduler);
    _longjmp(scheduler.registers, 1);
  }
  arrive_from(&scheduler);
}

void fiber_main() {
  arrive_from(&scheduler);
  for (;;) {
    (*kernel)();
    suspend(State::kDone, 0);
  }
}

// This frame is abandoned, so ASan must leave no guards in it.
[[noreturn, gnu::noinline, gnu::no_sanitize_address]] void start_current() {
  current->stack.reset(new char[kStackBytes]);
  current->context.stack = current->stack.get();
  current->context.stack_bytes = kStackBytes;
  ucontext_t start;
  getcontext(&start);
  start.uc_stack = {current->stack.get(), 0, kStackBytes};
  makecontext(&start, fiber_main, 0);
  leave_for(current->context);
  setcontext(&start);
  std::abort();
}

void resume(unsigned thread) {
  current = fibers[thread].get();
  threadIdx = {thread, 0, 0};
  if (_setjmp(scheduler.registers) == 0) {
    if (!current->stack) start_current();
    leave_for(current->context);
    _longjmp(current->context.registers, 1);
  }
  arrive_from(nullptr);
}

unsigned in_order(unsigned index, unsigned count) {
  return settings.reverse ? count - 1 - index : index;
}

// Whether any of these threads waits in `state`. If one does, all must, and on the same line.
bool meet(unsigned first, unsigned count, State state) {
  const std::span group(fibers.data() + first, count);
  if (std::ranges::none_of(group, [&](auto& fiber) { return fiber->state == state; })) return false;
  for (const auto& fiber : group) {
    if (fiber->state != state || fiber->line != group[0]->line) {
      error = state == State::kAtWarp ? "divergent warp collective" : "divergent barrier";
    }
  }
  return error == nullptr;
}

void run_warp(unsigned first) {
  for (;;) {
    for (unsigned lane = 0; lane < 32 && !error; ++lane) resume(first + in_order(lane, 32));
    if (error || !meet(first, 32, State::kAtWarp)) return;
    for (unsigned lane = 0; lane < 32; ++lane) exchanged[lane] = fibers[first + lane]->value;
  }
}

void run_block(unsigned threads) {
  for (unsigned thread = 0; thread < threads; ++thread) fibers[thread]->copies.clear();
  for (;;) {
    const unsigned warps = threads / 32;
    for (unsigned warp = 0; warp < warps && !error; ++warp) run_warp(32 * in_order(warp, warps));
    if (error || !meet(0, threads, State::kAtBlock)) return;
    votes = 0;
    for (unsigned thread = 0; thread < threads; ++thread) votes += fibers[thread]->value != 0;
    now += settings.barrier_cycles;
  }
}

}  // namespace

void fault(const char* what) {
  error = what;
  suspend(State::kDone, 0);
  std::abort();
}

void require_aligned(const void* address, size_t alignment) {
  if (reinterpret_cast<uintptr_t>(address) % alignment != 0) fault("misaligned address");
}

const uint64_t* exchange(unsigned mask, uint64_t value, int line) {
  if (mask != ~0U) fault("the emulator has only whole-warp collectives");
  current->value = value;
  suspend(State::kAtWarp, line);
  return exchanged;
}

int count_votes(bool vote, int line) {
  current->value = vote;
  suspend(State::kAtBlock, line);
  return votes;
}

void copy_later(void* to, const void* from, size_t bytes) {
  std::memset(to, 0xFF, bytes);
  current->copies.push_back({to, from, bytes});
}

void finish_copies() {
  for (const Copy& copy : current->copies) std::memcpy(copy.to, copy.from, copy.bytes);
  current->copies.clear();
}

// Threads read slightly different times, as on a GPU.
int64_t cycles() { return now + threadIdx.x * (settings.barrier_cycles / 256); }

std::string run_grid(dim3 grid, dim3 block, size_t shared_bytes,
                     const std::function<void()>& body) {
  static std::mutex one_at_a_time;
  const std::lock_guard lock(one_at_a_time);
  while (fibers.size() < block.x) fibers.push_back(std::make_unique<Fiber>());
  gridDim = grid, blockDim = block, kernel = &body, error = nullptr;
  auto* shared = reinterpret_cast<char*>(sl::cuda::block_memory);
#ifdef __SANITIZE_ADDRESS__
  ASAN_POISON_MEMORY_REGION(shared, kSharedLimit);
  ASAN_UNPOISON_MEMORY_REGION(shared, shared_bytes);
#endif

  const unsigned blocks = grid.x * grid.y * grid.z;
  for (unsigned i = 0; i < blocks && !error; ++i) {
    const unsigned index = in_order(i, blocks);
    blockIdx = {index % grid.x, index / grid.x % grid.y, index / grid.x / grid.y};
    std::memset(shared, 0xFF, shared_bytes);  // NaN, as float or double
    run_block(block.x);
  }
  if (!error) return "";
  fibers.clear();  // they were left in the middle of the kernel
  return error;
}

}  // namespace simt
