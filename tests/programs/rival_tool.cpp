// Another HSA tool. RIVAL chooses how it watches packets, and it prints their grid sizes at exit:
//   intercept  answers hsa_queue_create with the runtime's intercept queue, as profilers do
//   doorbell   reads the ring at each doorbell
//   no_signals refuses the signals that --timing asks for
//   none       patches nothing
// It borrows the shim's table access, to fit any release.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

#include "../../hooks/shim/hsa/api.cpp"

using namespace rocproxy;

const hsa::RootTable* runtime_tables;

// A rocprofiler client is known by this name.
extern "C" void* rocprofiler_configure() { return nullptr; }

namespace {

std::string* seen;
hsa::Queue* watched;
uint64_t next_index;

void note(const hsa::Packet& packet) {
  constexpr uint32_t kDispatch = 2;
  if ((packet.first_word & 0xff) == kDispatch) *seen += " " + std::to_string(packet.head[2]);
}

void pass_on(const hsa::Packet* packets, uint64_t count, uint64_t, void*,
             void (*write)(const void*, uint64_t)) {
  for (uint64_t i = 0; i < count; ++i) note(packets[i]);
  write(packets, count);
}

hsa::Status intercept(hsa::Agent agent, uint32_t size, uint32_t type,
                      hsa::QueueErrorCallback callback, void* data, uint32_t private_bytes,
                      uint32_t group_bytes, hsa::Queue** created) {
  // Through the live table, which the shim may have patched after us.
  const auto create = *hsa::locate(hsa::kAmd, hsa::amd_queue_intercept_create.kSlot);
  const hsa::Status status = reinterpret_cast<hsa::QueueCreate*>(create)(
      agent, size, type, callback, data, private_bytes, group_bytes, created);
  if (status != hsa::kSuccess) return status;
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

[[gnu::destructor]] void report() {
  if (seen != nullptr) std::printf("rival saw%s\n", seen->c_str());
}

}  // namespace

extern "C" bool OnLoad(const hsa::RootTable* root, uint64_t, uint64_t, const char* const*) {
  runtime_tables = root;
  const std::string mode = std::getenv("RIVAL");
  if (mode == "none") return true;
  if (!hsa::adopt_tables(*root)) std::abort();
  if (mode == "no_signals") {
    constexpr hsa::Status kOutOfResources = 0x1008;
    hsa::amd_signal_create.hook([](auto, auto, auto, auto, auto) { return kOutOfResources; });
    return true;
  }
  seen = new std::string;
  hsa::queue_create.hook(mode == "intercept" ? intercept : watch);
  if (mode == "doorbell") hsa::signal_store_screlease.hook(ring);
  return true;
}
