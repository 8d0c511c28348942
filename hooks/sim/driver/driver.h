// The simulated amdkfd driver of this process.
#pragma once

#include "abi/kfd.h"
#include "driver/sharing.h"
#include "driver/sysfs.h"
#include "queues/engine.h"
#include "queues/queue.h"

namespace rocproxy::sim {

class Driver {
 public:
  // The driver, made on first use; null if its settings are malformed. It is never destroyed,
  // because the runtime calls it from exit handlers. A forked child starts without one.
  static Driver* get();
  // The driver, if it has been made.
  static Driver* existing();

  [[nodiscard]] const Sysfs& sysfs() const { return sysfs_; }

  // Opens /dev/kfd or a render node. Returns a descriptor, or -1 and errno.
  int open_device();
  [[nodiscard]] bool is_device(int fd) const { return hardware_.memory.is_device(fd); }

  // Calls `use` with the GPUs' memory and its sharing, while no queue is served.
  template <class Use>
  auto with_memory(Use use) {
    const auto held = engine_.lock();
    return use(hardware_.memory, sharing_);
  }

  // Whether kernels of the program's own have ended without computing. It takes no lock.
  [[nodiscard]] bool has_skipped_kernels() const;

  [[nodiscard]] bool is_eager() const { return hardware_.machine.eager; }
  // The runtime has loaded the eager mode's tool, before the program could make a queue.
  void note_eager_tool() { has_eager_tool_ = true; }
  [[nodiscard]] bool settle() { return engine_.settle(); }

  // Returns 0 or an errno value.
  int ioctl(kfd::Request request, void* argument);

 private:
  explicit Driver(const Machine& machine) : sysfs_(machine), hardware_(machine) {}
  static void forget_in_child();

  int locked_ioctl(kfd::Request request, void* argument);
  int get_apertures(kfd::GetApertures& request) const;
  int allocate(kfd::AllocateMemory& request);
  int free(const kfd::FreeMemory& request);
  int available_memory(kfd::AvailableMemory& request) const;
  int create_queue(kfd::CreateQueue& request);
  std::unique_ptr<Queue> make_queue(const kfd::CreateQueue& request, unsigned gpu, uint32_t id);
  int update_queue(const kfd::UpdateQueue& request);
  int set_cu_mask(const kfd::SetCuMask& request);
  [[nodiscard]] std::optional<unsigned> gpu_with(uint32_t id) const;

  Sysfs sysfs_;
  Hardware hardware_;
  Sharing sharing_{hardware_.memory};
  Engine engine_{hardware_};
  bool errors_as_exceptions_ = false;
  bool has_eager_tool_ = false;
};

}  // namespace rocproxy::sim
