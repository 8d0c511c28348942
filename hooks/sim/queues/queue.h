// What the two kinds of hardware queue share.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include "base/clock.h"
#include "base/machine.h"
#include "gpu/events.h"
#include "gpu/kernel_log.h"
#include "gpu/log.h"
#include "gpu/memory.h"
#include "kernels/emulation.h"
#include "kernels/kernels.h"

namespace rocproxy::sim {

// Everything that a queue acts on.
struct Hardware {
  explicit Hardware(const Machine& chosen) : machine(chosen), log(chosen.log_folder) {}

  const Machine machine;
  Memory memory{machine.vram_bytes};
  Events events;
  Kernels kernels{memory, machine.compute};
  Emulation emulation{machine, memory, events};
  Log log;
  KernelLog kernel_log{machine.kernel_log_folder};
  uint64_t program_dispatches = 0;  // of the program's own kernels, on all queues
};

// A queue never blocks: work that has to wait stays where it is until the next round, so one
// thread can serve all queues. Callers hold the engine's lock.
class Queue {
 public:
  static constexpr Ticks kNever = UINT64_MAX;

  Queue(unsigned gpu, uint64_t& doorbell) : gpu_(gpu), doorbell_(doorbell) {
    // Relaxed: the runtime learns of this doorbell only when the ioctl returns.
    doorbell_.store(kSilent, std::memory_order_relaxed);
  }
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  virtual ~Queue() = default;

  [[nodiscard]] unsigned gpu() const { return gpu_; }

  // A queue that is suspended, or that an error has halted, finishes none of the work in hand.
  [[nodiscard]] bool is_stopped() const { return suspended_ || halted_; }

  // Does a bounded amount of work and says whether there was any. Throws PageFault.
  bool serve() {
    if (is_stopped()) return false;
    if (const auto value = take_doorbell()) ring(*value);
    unsigned steps = 0;
    while (steps < kStepsPerRound && !halted_ && step()) ++steps;
    return (!halted_ && run_kernels()) || steps > 0;
  }

  // When the work in hand ends by itself.
  [[nodiscard]] virtual Ticks due() const { return kNever; }
  // Whether it stands still until the runtime's handler thread has answered a request.
  [[nodiscard]] virtual bool awaits_runtime() const { return false; }
  // Whether a kernel waits for a store to memory, which nothing announces.
  [[nodiscard]] virtual bool polls_memory() const { return false; }

  void set_suspended(bool suspended) { suspended_ = suspended; }
  virtual void set_priority(uint32_t /*priority*/) {}
  virtual void set_cu_mask(const CuMask& /*mask*/) {}

 protected:
  // The runtime stored `value` to the doorbell. Nothing runs without that.
  virtual void ring(uint64_t value) = 0;
  // Finishes one packet or command, if it can.
  virtual bool step() = 0;
  // Gives each emulated kernel a slice, and says whether any did more than wait.
  virtual bool run_kernels() { return false; }

  void halt() { halted_ = true; }

 private:
  static constexpr uint64_t kSilent = UINT64_MAX;
  static constexpr unsigned kStepsPerRound = 256;

  std::optional<uint64_t> take_doorbell() {
    // Relaxed: only a hint, which keeps an idle queue from writing to the doorbell's cache line.
    if (doorbell_.load(std::memory_order_relaxed) == kSilent) return std::nullopt;
    // Acquire: pairs with the runtime's release of the doorbell.
    return doorbell_.exchange(kSilent, std::memory_order_acquire);
  }

  unsigned gpu_;
  std::atomic_ref<uint64_t> doorbell_;
  bool suspended_ = false;
  bool halted_ = false;
};

}  // namespace rocproxy::sim
