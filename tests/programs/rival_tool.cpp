// Another HSA tool. RIVAL chooses how it watches packets, and it prints their grid sizes at exit:
//   intercept   answers hsa_queue_create with the runtime's intercept queue, through the live table
//   idle        the same through its own copy of the table, as rocprofiler-sdk does
//   renumber    as idle, but changes the id by which the shim knows the queue that the GPU reads
//   chain       as idle, but moves a dispatch's signal to a barrier behind it
//   record      as chain, and gives each dispatch a signal that it destroys at once afterwards, as
//               rocprofiler-sdk does while it records
//   interpose   keeps the write index to itself, and publishes packets at a doorbell that it knows
//               by the signal's kind and queue, as the newer rocprofiler-sdk does
//   doorbell    reads the ring at each doorbell
//   spoil       makes the fifth dispatch ask for too much LDS, which is a queue error
//   no_signals  refuses the signals that --timing asks for
//   none        patches nothing
// RIVAL_START=register makes it take the tables through rocprofiler-register's function, and
// RIVAL_START=late makes it wait until the program calls rival_start. With -DPRIORITY, it is loaded
// from LD_PRELOAD alone.
//
// It borrows the shim's table access, to fit any release.
#include <dlfcn.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "../../hooks/shim/hsa/api.cpp"

using namespace rocproxy;

const hsa::RootTable* runtime_tables;

// A rocprofiler client is known by this name.
extern "C" void* rocprofiler_configure() { return nullptr; }

#ifdef PRIORITY
extern "C" const uint32_t HSA_AMD_TOOL_PRIORITY = PRIORITY;
#endif

namespace {

using Writer = void (*)(const void*, uint64_t);
using SignalHandler = bool(int64_t, void*);
hsa::Amd<7, hsa::Status(hsa::Signal, uint32_t, int64_t, SignalHandler*, void*)> when_signal{};

std::string& mode = *new std::string;
std::string* seen;
hsa::Queue* watched;
uint64_t next_index;

bool is_dispatch(const hsa::Packet& packet) { return (packet.first_word & 0xff) == 2; }

void note(const hsa::Packet& packet) {
  if (is_dispatch(packet)) *seen += " " + std::to_string(packet.head[2]);
}

uint64_t make_short_lived_signal() {
  constexpr uint32_t kEqual = 0;
  hsa::Signal signal{};
  hsa::amd_signal_create(1, 0, nullptr, 0, &signal);
  const auto destroy = [](int64_t, void* handle) {
    hsa::signal_destroy({reinterpret_cast<uintptr_t>(handle)});
    return false;
  };
  when_signal(signal, kEqual, 0, destroy, reinterpret_cast<void*>(signal.handle));
  return signal.handle;
}

void pass_on(const hsa::Packet* packets, uint64_t count, uint64_t, void*, Writer write) {
  constexpr uint32_t kBarrierAfterAll = 3 | 1 << 8;
  const bool moves_signals = mode == "chain" || mode == "record";
  std::vector<hsa::Packet> sent;
  for (uint64_t i = 0; i < count; ++i) {
    note(packets[i]);
    sent.push_back(packets[i]);
    if (!moves_signals || !is_dispatch(packets[i])) continue;
    hsa::Packet barrier{kBarrierAfterAll, {}, {}};
    hsa::completion_signal(barrier) = hsa::completion_signal(sent.back());
    hsa::completion_signal(sent.back()) = mode == "record" ? make_short_lived_signal() : 0;
    if (hsa::completion_signal(barrier) != 0) sent.push_back(barrier);
  }
  write(sent.data(), sent.size());
}

hsa::Status intercept(hsa::Agent agent, uint32_t size, uint32_t type,
                      hsa::QueueErrorCallback callback, void* data, uint32_t private_bytes,
                      uint32_t group_bytes, hsa::Queue** created) {
  const size_t slot = hsa::amd_queue_intercept_create.kSlot;
  // The shim may have patched the live table after us.
  void* create =
      mode == "intercept" ? *hsa::locate(hsa::kAmd, slot) : hsa::detail::saved[hsa::kAmd][slot];
  const hsa::Status status = reinterpret_cast<hsa::QueueCreate*>(create)(
      agent, size, type, callback, data, private_bytes, group_bytes, created);
  if (status != hsa::kSuccess) return status;
  if (mode == "renumber") (*created)->id += 1000;
  return hsa::amd_queue_intercept_register(*created, reinterpret_cast<void*>(pass_on), nullptr);
}

hsa::Status watch(hsa::Agent agent, uint32_t size, uint32_t type, hsa::QueueErrorCallback callback,
                  void* data, uint32_t private_bytes, uint32_t group_bytes, hsa::Queue** created) {
  const hsa::Status status =
      hsa::queue_create(agent, size, type, callback, data, private_bytes, group_bytes, created);
  watched = *created;
  return status;
}

void ring(hsa::Signal signal, int64_t index) {
  if (watched != nullptr && signal.handle == watched->doorbell.handle) {
    while (next_index <= static_cast<uint64_t>(index)) note(watched->ring[next_index++]);
  }
  hsa::signal_store_screlease(signal, index);
}

// Null unless the signal looks like a hardware queue's doorbell.
hsa::AmdQueue* queue_of(hsa::Signal signal) {
  struct Doorbell {
    std::atomic<int64_t> kind;
    uint64_t others[5];
    hsa::AmdQueue* queue;
  };
  const auto& doorbell = *reinterpret_cast<Doorbell*>(signal.handle);
  return doorbell.kind < 0 ? doorbell.queue : nullptr;
}

void spoil(hsa::Signal signal, int64_t index) {
  static int dispatches;
  if (hsa::AmdQueue* found = queue_of(signal)) {
    hsa::Packet& packet = found->queue.ring[index & (found->queue.size - 1)];
    if (is_dispatch(packet) && ++dispatches == 5) packet.tail[1] = uint64_t{1} << 62;
  }
  hsa::signal_store_screlease(signal, index);
}

namespace interposition {

struct Indices {
  uint64_t reserved;
  uint64_t published;
};
std::mutex mutex;
auto& queues = *new std::map<const void*, Indices>;

// A queue is discovered at its first use.
Indices& indices_of(const hsa::Queue* queue) {
  const uint64_t written = reinterpret_cast<const hsa::AmdQueue*>(queue)->write_index;
  return queues.try_emplace(queue, Indices{written, written}).first->second;
}

uint64_t add(const hsa::Queue* queue, uint64_t count) {
  const std::lock_guard lock(mutex);
  return (indices_of(queue).reserved += count) - count;
}

uint64_t load(const hsa::Queue* queue) { return add(queue, 0); }

void store(const hsa::Queue* queue, uint64_t index) {
  const std::lock_guard lock(mutex);
  indices_of(queue).reserved = index;
}

void ring(hsa::Signal signal, int64_t value) {
  if (hsa::AmdQueue* found = queue_of(signal)) {
    const std::lock_guard lock(mutex);
    auto& [reserved, published] = indices_of(&found->queue);
    const uint64_t end = std::min(reserved, published + found->queue.size);
    for (; published < end; ++published) {
      hsa::Packet& packet = found->queue.ring[published & (found->queue.size - 1)];
      if (!hsa::is_valid(std::atomic_ref(packet.first_word).load())) break;
      note(packet);
    }
    std::atomic_ref(found->write_index).store(published);
    value = static_cast<int64_t>(published) - 1;
  }
  hsa::signal_store_screlease(signal, value);
}

void hook() {
  hsa::queue_add_write_index_relaxed.hook(add);
  hsa::queue_add_write_index_screlease.hook(add);
  hsa::queue_load_write_index_relaxed.hook(load);
  hsa::queue_load_write_index_scacquire.hook(load);
  hsa::queue_store_write_index_relaxed.hook(store);
  hsa::queue_store_write_index_screlease.hook(store);
  hsa::signal_store_screlease.hook(ring);
}

}  // namespace interposition

bool is_beneath_shim() {
  Dl_info owner{};
  dladdr(*hsa::locate(hsa::kCore, hsa::queue_create.kSlot), &owner);
  return std::strstr(owner.dli_fname, "librocproxy_shim") == nullptr;
}

[[gnu::destructor]] void report() {
  if (seen != nullptr) std::printf("rival saw%s\n", seen->c_str());
}

}  // namespace

extern "C" void rival_start() {
  mode = std::getenv("RIVAL");
  if (mode == "none") return;
  if (!hsa::adopt_tables(*runtime_tables)) std::abort();
  std::fprintf(stderr, "rival is %s\n", is_beneath_shim() ? "beneath" : "above");
  if (mode == "no_signals") {
    constexpr hsa::Status kOutOfResources = 0x1008;
    hsa::amd_signal_create.hook([](auto, auto, auto, auto, auto) { return kOutOfResources; });
    return;
  }
  if (mode == "spoil") return hsa::signal_store_screlease.hook(spoil);
  seen = new std::string;
  if (mode == "interpose") return interposition::hook();
  hsa::queue_create.hook(mode == "doorbell" ? watch : intercept);
  if (mode == "doorbell") hsa::signal_store_screlease.hook(ring);
}

// Stands for rocprofiler-register, which none of the runtimes under test is built with.
extern "C" int rocprofiler_register_library_api_table(const char*, void*, uint32_t, void** tables,
                                                      uint64_t, void*) {
  runtime_tables = static_cast<const hsa::RootTable*>(tables[0]);
  rival_start();
  return 0;
}

extern "C" bool OnLoad(hsa::RootTable* root, uint64_t, uint64_t, const char* const*) {
  const char* setting = std::getenv("RIVAL_START");
  const std::string start = setting != nullptr ? setting : "";
  if (start == "register") {
    void* tables = root;
    uint64_t id = 0;
    return rocprofiler_register_library_api_table("hsa", nullptr, 0, &tables, 1, &id) == 0;
  }
  runtime_tables = root;
  if (start != "late") rival_start();
  return true;
}
