#include "driver/sysfs.h"

#include <unistd.h>

#include <initializer_list>
#include <utility>

namespace rocproxy::sim {
namespace {

constexpr std::string_view kDevice = "/sys/devices/virtual/kfd/kfd";
constexpr std::string_view kDeviceAlias = "/sys/class/kfd/kfd";
constexpr std::string_view kModule = "/sys/module/amdgpu";
constexpr std::string_view kHostNode = "/sys/devices/system/node/node0";

constexpr unsigned kCpuNode = 0;  // GPU n is node n + 1
constexpr unsigned kSimdsPerComputeUnit = 4;
constexpr uint64_t kFirstSimdId = 0x80001000;
constexpr unsigned kFirstRenderMinor = 128;
constexpr unsigned kAmdVendorId = 0x1002;
// A device id that the runtime knows would override the target.
constexpr unsigned kUnlistedDeviceId = 0x7fff;
constexpr unsigned kPlainDoorbell = 2U << 12;
// Without it, ROCm 6.4 and later cannot initialise a second time.
constexpr unsigned kDebugFirmware = 1U << 29;
constexpr unsigned kHeapSystem = 0;
constexpr unsigned kHeapPublicVram = 1;
constexpr unsigned kGpuDataCache = 9;
constexpr unsigned kLinkPcie = 2;
constexpr unsigned kLinkEnabled = 1;

std::string properties(std::initializer_list<std::pair<const char*, uint64_t>> entries) {
  std::string text;
  for (const auto& [name, value] : entries) {
    text.append(name).append(" ").append(std::to_string(value)).append("\n");
  }
  return text;
}

std::string topology_path(const std::string& rest) {
  return std::string(kDevice) + "/topology/" + rest;
}

std::string node_path(unsigned node, const std::string& rest) {
  return topology_path("nodes/" + std::to_string(node) + "/" + rest);
}

bool is_within(std::string_view path, std::string_view folder) {
  return path.starts_with(folder) && (path.size() == folder.size() || path[folder.size()] == '/');
}

std::string canonical(std::string_view path) {
  std::string result;
  if (is_within(path, kDeviceAlias)) {
    result = kDevice;
    path.remove_prefix(kDeviceAlias.size());
  }
  for (const char c : path) {
    if (c != '/' || !result.ends_with('/')) result += c;
  }
  return result;
}

uint64_t host(int name) { return static_cast<uint64_t>(sysconf(name)); }

}  // namespace

Sysfs::Sysfs(const Machine& machine) {
  files_[std::string(kModule) + "/initstate"] = "live\n";
  files_[topology_path("generation_id")] = "1\n";
  files_[topology_path("system_properties")] =
      properties({{"platform_oem", 0}, {"platform_id", 0}, {"platform_rev", 0}});
  add_cpu(machine);
  for (unsigned gpu = 0; gpu < machine.gpus; ++gpu) add_gpu(machine, gpu);
}

void Sysfs::add_cpu(const Machine& machine) {
  files_[node_path(kCpuNode, "gpu_id")] = "0\n";
  files_[node_path(kCpuNode, "properties")] = properties({
      {"cpu_cores_count", host(_SC_NPROCESSORS_ONLN)},
      {"simd_count", 0},
      {"mem_banks_count", 1},
      {"io_links_count", machine.gpus},
      {"cpu_core_id_base", 0},
      {"gfx_target_version", 0},
  });
  files_[node_path(kCpuNode, "mem_banks/0/properties")] = properties({
      {"heap_type", kHeapSystem},
      {"size_in_bytes", host(_SC_PHYS_PAGES) * host(_SC_PAGESIZE)},
      {"width", 64},
      {"mem_clk_max", 3200},
  });
  add_links(machine, kCpuNode);

  // ROCm 5 does not start unless the host lists a CPU cache. See covers().
  const std::string cache = std::string(kHostNode) + "/cpu0/cache/index0/";
  files_[cache + "shared_cpu_list"] = "0\n";
  files_[cache + "shared_cpu_map"] = "1\n";
  files_[cache + "level"] = "1\n";
  files_[cache + "type"] = "Data\n";
  files_[cache + "size"] = "32K\n";
  files_[cache + "coherency_line_size"] = "64\n";
  files_[cache + "ways_of_associativity"] = "8\n";
  files_[cache + "physical_line_partition"] = "1\n";
}

void Sysfs::add_gpu(const Machine& machine, unsigned gpu) {
  const unsigned node = gpu + 1;
  const Arch& arch = machine.arch;
  files_[node_path(node, "gpu_id")] = std::to_string(gpu_id(gpu)) + "\n";
  files_[node_path(node, "properties")] = properties({
      {"cpu_cores_count", 0},
      {"simd_count", machine.compute_units * kSimdsPerComputeUnit},
      {"mem_banks_count", 1},
      {"caches_count", 2},
      {"io_links_count", machine.gpus},
      {"simd_id_base", kFirstSimdId},
      {"max_waves_per_simd", 8},
      {"lds_size_in_kb", kGroupMemoryBytes >> 10},
      {"wave_front_size", arch.major >= 10 ? 32 : 64},
      {"array_count", 1},
      {"simd_arrays_per_engine", 1},
      {"cu_per_simd_array", machine.compute_units},
      {"simd_per_cu", kSimdsPerComputeUnit},
      {"max_slots_scratch_cu", 32},
      {"gfx_target_version", arch.major * 10000 + arch.minor * 100 + arch.stepping},
      {"vendor_id", kAmdVendorId},
      {"device_id", kUnlistedDeviceId},
      {"location_id", node << 8},  // the PCI bus
      {"drm_render_minor", kFirstRenderMinor + gpu},
      {"num_sdma_engines", 2},
      {"num_sdma_queues_per_engine", 8},
      {"num_gws", 64},  // without any, there are no cooperative queues
      {"num_cp_queues", 24},
      {"max_engine_clk_fcompute", 1700},
      {"fw_version", 1000},
      {"sdma_fw_version", 1000},
      {"capability", kPlainDoorbell | kDebugFirmware},
      {"unique_id", gpu_id(gpu)},
      {"num_xcc", 1},
  });
  files_[node_path(node, "mem_banks/0/properties")] = properties({
      {"heap_type", kHeapPublicVram},
      {"size_in_bytes", machine.vram_bytes},
      {"width", 4096},
      {"mem_clk_max", 1600},
  });
  for (const unsigned level : {1, 2}) {
    files_[node_path(node, "caches/" + std::to_string(level - 1) + "/properties")] = properties({
        {"processor_id_low", kFirstSimdId},
        {"level", level},
        {"size", level == 1 ? 16 : 8192},  // in KiB
        {"cache_line_size", 64 * level},
        {"type", kGpuDataCache},
    });
  }
  add_links(machine, node);
}

// Every node has a link to every other. From the CPU's links the runtime concludes that the host
// can address all of VRAM, and from the GPUs' that they can reach each other's memory.
void Sysfs::add_links(const Machine& machine, unsigned node) {
  unsigned link = 0;
  for (unsigned other = 0; other <= machine.gpus; ++other) {
    if (other == node) continue;
    files_[node_path(node, "io_links/" + std::to_string(link++) + "/properties")] = properties({
        {"type", kLinkPcie},
        {"node_from", node},
        {"node_to", other},
        {"weight", node == kCpuNode || other == kCpuNode ? 20 : 40},
        {"max_bandwidth", 32000},
        {"flags", kLinkEnabled},
    });
  }
}

bool Sysfs::covers(std::string_view path) {
  // The host's own description is better, but /sys may not be mounted.
  if (is_within(path, kHostNode)) return access("/sys/devices/system/cpu", F_OK) != 0;
  return is_within(path, kDevice) || is_within(path, kDeviceAlias) || is_within(path, kModule);
}

const std::string* Sysfs::file(std::string_view path) const {
  const auto found = files_.find(canonical(path));
  return found == files_.end() ? nullptr : &found->second;
}

std::vector<std::string> Sysfs::list(std::string_view path) const {
  const std::string folder = canonical(std::string(path) + "/");
  std::vector<std::string> names;
  for (auto entry = files_.lower_bound(folder);
       entry != files_.end() && entry->first.starts_with(folder); ++entry) {
    const size_t end = entry->first.find('/', folder.size());
    std::string name = entry->first.substr(folder.size(), end - folder.size());
    if (names.empty() || names.back() != name) names.push_back(std::move(name));
  }
  return names;
}

}  // namespace rocproxy::sim
