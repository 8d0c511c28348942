#include "process/process.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <string_view>
#include <utility>

#include "base/atomic.h"
#include "base/guest.h"
#include "base/settings.h"
#include "children/spool_folder.h"
#include "hsa/api.h"
#include "process/masking.h"
#include "spool/events.h"
#include "spool/file.h"

namespace rocproxy::process {
namespace {

constexpr int32_t kMostGpus = 256;
uint64_t gpu_handles[kMostGpus];
int32_t gpu_count = 0;

// Several threads can begin their first range at once, and none may get ahead of the anchors.
constinit Mutex starting;
bool is_started = false;

void describe_command() {
  constexpr size_t kMostBytes = 64 * size_t{1024};  // the launcher keeps its own copy, uncut
  const Buffer<char> text = try_allocate<char>(kMostBytes);
  const Buffer<char> masked = try_allocate<char>(kMostBytes);
  const int file = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
  if (file < 0) return;
  const ssize_t length = text && masked ? read(file, text.get(), kMostBytes) : 0;
  close(file);
  if (length > 0) {
    const std::string_view arguments(text.get(), static_cast<size_t>(length));
    spool::write_fact(spool::FactKey::kCommand,
                      masking::mask_arguments(arguments, {masked.get(), kMostBytes}));
  }
}

// Returns NAME=value, NAME alone if the value may be a secret, or nothing if it is not recorded.
std::string_view kept_part(std::string_view variable) {
  const std::string_view name = masking::before(variable, variable.find('='));
  const std::string_view value = masking::from(variable, name.size() + 1);
  for (std::string_view list = settings().kept_variables; !list.empty();) {
    const std::string_view prefix = masking::before(list, list.find(':'));
    list = masking::from(list, prefix.size() + 1);
    if (prefix.empty() || !variable.starts_with(prefix)) continue;
    const bool is_harmless =
        prefix.ends_with('=') ? masking::find_secret(value) == masking::kNowhere
                              : masking::is_switch_value(value) && !masking::is_secret_name(name);
    return is_harmless ? variable : name;
  }
  return {};
}

void describe_environment() {
  for (char** variable = environ; variable != nullptr && *variable != nullptr; ++variable) {
    const std::string_view kept = kept_part(*variable);
    if (!kept.empty()) spool::write_fact(spool::FactKey::kVariable, kept);
  }
}

hsa::Status describe_agent(hsa::Agent agent, void* /*unused*/) {
  char name[hsa::kAgentNameBytes + 1] = {};
  uint32_t device = 0;
  spool::Agent event{agent.handle, 0, -1};
  hsa::agent_get_info(agent, hsa::AgentInfo::kName, name);
  hsa::agent_get_info(agent, hsa::AgentInfo::kNode, &event.node);
  hsa::agent_get_info(agent, hsa::AgentInfo::kDevice, &device);
  if (device == hsa::kGpuDevice && gpu_count < kMostGpus) {
    event.gpu = gpu_count++;
    gpu_handles[event.gpu] = agent.handle;
  }
  spool::write_event(spool::EventKind::kAgent, event, name);
  return hsa::kSuccess;
}

int is_runtime(dl_phdr_info* object, size_t /*unused*/, void* /*unused*/) {
  return std::strstr(object->dlpi_name, "libhsa-runtime64") != nullptr ? 1 : 0;
}

}  // namespace

void start_recording() {
  const Lock lock(starting);
  if (!lock || std::exchange(is_started, true)) return;
  clock::choose_source();
  const clock::Reading before = clock::read_all();
  spool::open_file();
  spool::write_anchor(before);
  spool::write_anchor();
  describe_command();
  describe_environment();
}

void start_recording_without_runtime() {
  static std::atomic<bool> watches_exit{false};  // relaxed: it orders nothing
  start_recording();
  if (watches_exit.exchange(true, kRelaxed)) return;
  on_exit([](int status, void* /*unused*/) { spool::note_exit(status); }, nullptr);
}

void forget_recording() {
  starting = {};
  is_started = false;
}

void describe_runtime(const hsa::RootTable& root) {
  char text[PATH_MAX];
  Dl_info library{};
  if (dladdr(&root, &library) != 0 && realpath(library.dli_fname, text) != nullptr) {
    spool::write_fact(spool::FactKey::kRuntimeFile, text);
  }
  std::snprintf(text, sizeof text, "%u.%u.%u", root.version.major, root.version.bytes,
                root.version.step);
  spool::write_fact(spool::FactKey::kRuntimeApi, text);
}

void describe_agents() {
  gpu_count = 0;
  hsa::iterate_agents(describe_agent, nullptr);
}

int32_t gpu_number(hsa::Agent agent) {
  for (int32_t gpu = 0; gpu < gpu_count; ++gpu) {
    if (gpu_handles[gpu] == agent.handle) return gpu;
  }
  return -1;
}

void report_never_attached() {
  if (dl_iterate_phdr(is_runtime, nullptr) == 0) return;
  spool::LaunchCounters* counters = spool::open_launch_counters();
  if (counters == nullptr) return;
  // Relaxed: counters, which the launcher reads after we have ended.
  shared(counters->never_attached).fetch_add(1, kRelaxed);
  const char* allowed = std::getenv("HSA_TOOLS_ROCPROFILER_V1_TOOLS");
  if (allowed == nullptr || std::strcmp(allowed, "1") != 0) {
    children::announce_skipped();
    shared(counters->tools_lib_changed).fetch_add(1, kRelaxed);
  }
}

}  // namespace rocproxy::process
