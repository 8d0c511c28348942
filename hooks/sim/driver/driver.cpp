#include "driver/driver.h"

#include <pthread.h>

#include <atomic>
#include <cerrno>

#include "base/notice.h"
#include "queues/aql_queue.h"
#include "queues/sdma_queue.h"

namespace rocproxy::sim {
namespace {

using kfd::Request;

constexpr kfd::Version kVersion{1, 17};
constexpr size_t kUtilitySlots = 64;

// Released by Driver::get() and acquired by Driver::existing().
std::atomic<Driver*> instance;

template <class Arguments>
Arguments& as(void* argument) {
  return *static_cast<Arguments*>(argument);
}

int read_clocks(kfd::ClockCounters& clocks) {
  // One reading for both, or a translated time could lie after the host saw the work end.
  clocks.system_clock_counter = clock_ns(CLOCK_BOOTTIME);
  clocks.gpu_clock_counter = ticks_at(clocks.system_clock_counter);
  clocks.cpu_clock_counter = clock_ns(CLOCK_MONOTONIC_RAW);
  clocks.system_clock_freq = kNsPerSecond;
  return 0;
}

int set_xnack(kfd::XnackMode& mode) {
  if (mode.xnack_enabled > 0) {
    notice("XNACK (HSA_XNACK=1) is not simulated, and stays off.");
    return EPERM;
  }
  mode.xnack_enabled = 0;
  return 0;
}

int refuse(Request request) {
  switch (request) {
    case Request::kOldDebugTrap:  // ROCm 5 probes for it at every start
      break;
    case Request::kSvm:
      notice("shared virtual memory (SVM) is not simulated; the call fails.");
      break;
    default:
      notice("amdkfd ioctl %#x is not simulated; the call fails.", static_cast<unsigned>(request));
  }
  return EINVAL;
}

}  // namespace

Driver* Driver::existing() { return instance.load(std::memory_order_acquire); }

// Takes no lock that a fork could leave held. Making a driver has no effect outside it, so the
// loser of a race just drops its own.
Driver* Driver::get() {
  if (Driver* driver = existing()) return driver;
  const auto machine = Machine::from_environment();
  if (!machine) return nullptr;

  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] { pthread_atfork(nullptr, nullptr, forget_in_child); });
  std::unique_ptr<Driver> made(new Driver(*machine));
  Driver* winner = nullptr;
  if (!instance.compare_exchange_strong(winner, made.get(), std::memory_order_acq_rel)) {
    return winner;
  }
  return made.release();
}

// As on hardware, a child inherits no queue, event or GPU memory. The parent's driver is leaked,
// because threads that do not exist here may hold its locks.
void Driver::forget_in_child() {
  // Relaxed: the child has one thread.
  if (const Driver* inherited = instance.exchange(nullptr, std::memory_order_relaxed)) {
    inherited->hardware_.memory.abandon();
  }
}

int Driver::open_device() {
  const auto held = engine_.lock();
  return hardware_.memory.open();
}

bool Driver::has_skipped_kernels() const {
  // Relaxed: a count that is a moment old will do.
  return !hardware_.machine.compute && hardware_.machine.fault_at == 0 &&
         __atomic_load_n(&hardware_.program_dispatches, __ATOMIC_RELAXED) != 0;
}

int Driver::ioctl(Request request, void* argument) {
  switch (request) {
    case Request::kGetVersion:
      as<kfd::Version>(argument) = kVersion;
      return 0;
    case Request::kGetClockCounters:
      return read_clocks(as<kfd::ClockCounters>(argument));
    case Request::kGetApertures:
      return get_apertures(as<kfd::GetApertures>(argument));
    case Request::kSetXnackMode:
      return set_xnack(as<kfd::XnackMode>(argument));
    case Request::kGetTileConfig:
      as<kfd::TileConfig>(argument).num_tile_configs = 0;
      as<kfd::TileConfig>(argument).num_macro_tile_configs = 0;
      return 0;
    case Request::kCreateEvent:
      return hardware_.events.create(as<kfd::CreateEvent>(argument));
    case Request::kDestroyEvent:
      return hardware_.events.destroy(as<kfd::EventId>(argument).event_id);
    case Request::kSetEvent:
      return hardware_.events.raise(as<kfd::EventId>(argument).event_id);
    case Request::kResetEvent:
      return hardware_.events.reset(as<kfd::EventId>(argument).event_id);
    case Request::kWaitEvents:
      engine_.wake();
      return hardware_.events.wait(as<kfd::WaitEvents>(argument));
    case Request::kMapMemory:  // every GPU can reach all memory from its allocation on
    case Request::kUnmapMemory:
      as<kfd::MapMemory>(argument).n_success = as<kfd::MapMemory>(argument).n_devices;
      return 0;
    case Request::kAcquireVm:  // these matter only to code that runs on a GPU
    case Request::kAllocateGws:
    case Request::kSetMemoryPolicy:
    case Request::kSetScratchBacking:
    case Request::kSetTrapHandler:
      return 0;
    default:
      return locked_ioctl(request, argument);
  }
}

int Driver::locked_ioctl(Request request, void* argument) {
  const auto held = engine_.lock();
  switch (request) {
    case Request::kAllocateMemory:
      return allocate(as<kfd::AllocateMemory>(argument));
    case Request::kFreeMemory:
      return free(as<kfd::FreeMemory>(argument));
    case Request::kExportIpcHandle:
      return sharing_.export_handle(as<kfd::ExportIpcHandle>(argument));
    case Request::kImportIpcHandle:
      return sharing_.import_handle(as<kfd::ImportIpcHandle>(argument));
    case Request::kExportDmabuf:
      return sharing_.export_dmabuf(as<kfd::ExportDmabuf>(argument));
    case Request::kGetDmabufInfo:
      return sharing_.describe_dmabuf(as<kfd::DmabufInfo>(argument));
    case Request::kImportDmabuf:
      return sharing_.import_dmabuf(as<kfd::ImportDmabuf>(argument));
    case Request::kAvailableMemory:
      return available_memory(as<kfd::AvailableMemory>(argument));
    case Request::kCreateQueue:
      return create_queue(as<kfd::CreateQueue>(argument));
    case Request::kDestroyQueue:
      return engine_.remove(as<kfd::DestroyQueue>(argument).queue_id) ? 0 : EINVAL;
    case Request::kUpdateQueue:
      return update_queue(as<kfd::UpdateQueue>(argument));
    case Request::kSetCuMask:
      return set_cu_mask(as<kfd::SetCuMask>(argument));
    case Request::kRuntimeEnable:
      as<kfd::RuntimeEnable>(argument).capabilities_mask = kfd::kDriverDumpsCore;
      errors_as_exceptions_ = true;
      return 0;
    default:
      return refuse(request);
  }
}

std::optional<unsigned> Driver::gpu_with(uint32_t id) const {
  const unsigned gpu = id - kFirstGpuId;
  return gpu < hardware_.machine.gpus ? std::optional(gpu) : std::nullopt;
}

int Driver::get_apertures(kfd::GetApertures& request) const {
  constexpr uint64_t kLds = 1ULL << 48;
  constexpr uint64_t kScratch = 2ULL << 48;
  constexpr uint64_t kLowest = 1ULL << 24;
  constexpr uint64_t kHighest = (1ULL << 47) - 1;
  for (unsigned gpu = 0; gpu < std::min(hardware_.machine.gpus, request.num_of_nodes); ++gpu) {
    request.apertures[gpu] = {kLds,    kLds + UINT32_MAX, kScratch,   kScratch + UINT32_MAX,
                              kLowest, kHighest,          gpu_id(gpu)};
  }
  request.num_of_nodes = hardware_.machine.gpus;
  return 0;
}

int Driver::allocate(kfd::AllocateMemory& request) {
  sharing_.sweep();
  const auto gpu = gpu_with(request.gpu_id);
  return gpu ? hardware_.memory.allocate(request, *gpu) : EINVAL;
}

int Driver::free(const kfd::FreeMemory& request) {
  const int error = hardware_.memory.free(request.handle);
  sharing_.sweep();
  return error;
}

int Driver::available_memory(kfd::AvailableMemory& request) const {
  const auto gpu = gpu_with(request.gpu_id);
  if (!gpu) return EINVAL;
  request.available = hardware_.memory.free_vram(*gpu);
  return 0;
}

std::unique_ptr<Queue> Driver::make_queue(const kfd::CreateQueue& request, unsigned gpu,
                                          uint32_t id) {
  uint64_t& doorbell = hardware_.memory.doorbell(id);
  if (request.queue_type != kfd::QueueType::kAql) {
    return std::make_unique<SdmaQueue>(hardware_, request, gpu, doorbell);
  }
  // ROCr begins its utility queue before any other on a GPU, though another thread may overtake it.
  // Its blit queue is known by its kernels.
  const bool is_utility = request.ring_size == kUtilitySlots * sizeof(aql::Packet) &&
                          !engine_.has_aql_queue(gpu, kUtilitySlots);
  if (!is_utility && is_eager() && !has_eager_tool_) {
    notice("the eager mode is off, because the program changed HSA_TOOLS_LIB.");
  }
  const AqlQueue::Traits traits{is_utility, errors_as_exceptions_};
  return std::make_unique<AqlQueue>(hardware_, request, gpu, doorbell, traits);
}

int Driver::create_queue(kfd::CreateQueue& request) {
  if (request.queue_type == kfd::QueueType::kPm4) {
    notice("PM4 queues are not simulated; the call fails.");
    return EINVAL;
  }
  const auto gpu = gpu_with(request.gpu_id);
  if (!gpu || request.ring_size < sizeof(aql::Packet)) return EINVAL;
  const auto id = engine_.free_id();
  if (!id) {
    notice("a process can have at most %zu queues; the call fails.", Memory::kDoorbells);
    return ENOMEM;
  }
  try {
    if (!engine_.add(*id, make_queue(request, *gpu, *id))) return ENOMEM;
  } catch (const PageFault&) {
    return EFAULT;
  }
  request.queue_id = *id;
  request.doorbell_offset = *id * sizeof(uint64_t);
  return 0;
}

int Driver::update_queue(const kfd::UpdateQueue& request) {
  Queue* queue = engine_.find(request.queue_id);
  if (queue == nullptr) return EINVAL;
  queue->set_suspended(request.queue_percentage == 0);
  queue->set_priority(request.queue_priority);
  return 0;
}

int Driver::set_cu_mask(const kfd::SetCuMask& request) {
  Queue* queue = engine_.find(request.queue_id);
  if (queue == nullptr || request.num_cu_mask == 0) return EINVAL;
  CuMask mask;
  for (unsigned unit = 0; unit < std::min(request.num_cu_mask, hardware_.machine.compute_units);
       ++unit) {
    mask[unit] = (request.cu_mask_ptr[unit / 32] >> (unit % 32) & 1) != 0;
  }
  queue->set_cu_mask(mask);
  return 0;
}

}  // namespace rocproxy::sim
