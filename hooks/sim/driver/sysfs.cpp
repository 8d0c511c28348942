#include "driver/sysfs.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <initializer_list>
#include <utility>

namespace rocproxy::sim {
namespace {

constexpr std::string_view kDevice = "/sys/devices/virtual/kfd/kfd";
constexpr std::string_view kDeviceLink = "/sys/class/kfd/kfd";
constexpr std::string_view kRenderFolder = "/dev/dri";
constexpr std::string_view kRenderNode = "/dev/dri/renderD";
constexpr std::string_view kDrmClass = "/sys/class/drm";
constexpr std::string_view kModule = "/sys/module/amdgpu";
constexpr std::string_view kHostNode = "/sys/devices/system/node/node0";
constexpr std::array<std::string_view, 5> kReplaced = {"/dev/kfd", "/sys/devices/virtual/kfd",
                                                       "/sys/class/kfd", kDrmClass, kModule};
// The GPUs have a PCI domain of their own, so that no real device has the address of one.
constexpr unsigned kPciDomain = 0x51;
constexpr std::string_view kPciDevice = "/sys/bus/pci/devices/0051:";

constexpr mode_t kFolder = S_IFDIR | 0555;
constexpr mode_t kCharacterDevice = S_IFCHR | 0666;
constexpr unsigned kKfdMajor = 235;  // Linux chooses one as the driver loads
constexpr unsigned kDrmMajor = 226;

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
// The emulator behaves as a GPU with SRAM ECC, and code that is compiled at run time must know.
constexpr unsigned kSramEcc = 1U << 26;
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

std::string pci_folder(unsigned gpu) {
  return std::string(kPciDevice) + "0" + std::to_string(gpu + 1) + ":00.0";
}

// The two names under which DRM lists a GPU.
std::array<std::string, 2> drm_names(unsigned gpu) {
  return {"/card" + std::to_string(gpu), "/renderD" + std::to_string(kFirstRenderMinor + gpu)};
}

std::string drm_folder(unsigned gpu, const std::string& name) {
  return pci_folder(gpu) + "/drm" + name;
}

// Where one of the simulator's links leads. Any other path stays as it is.
std::string followed(const std::string& path) {
  if (path == kDeviceLink) return std::string(kDevice);
  if (!path.starts_with(kDrmClass) && !path.starts_with(kPciDevice)) return path;
  for (unsigned gpu = 0; gpu < kMaxGpus; ++gpu) {
    for (const std::string& name : drm_names(gpu)) {
      std::string folder = drm_folder(gpu, name);
      if (path == std::string(kDrmClass) + name) return folder;
      if (path == folder + "/device") return pci_folder(gpu);
    }
  }
  return path;
}

uint64_t host(int name) { return static_cast<uint64_t>(sysconf(name)); }

}  // namespace

Sysfs::Sysfs(const Machine& machine) {
  add("/dev/kfd", kCharacterDevice, "", makedev(kKfdMajor, 0));
  add(std::string(kDeviceLink), S_IFLNK | 0777, "../../devices/virtual/kfd/kfd");
  add_file(std::string(kModule) + "/initstate", "live\n");
  add_file(topology_path("generation_id"), "1\n");
  add_file(topology_path("system_properties"),
           properties({{"platform_oem", 0}, {"platform_id", 0}, {"platform_rev", 0}}));
  add_cpu(machine);
  for (unsigned gpu = 0; gpu < machine.gpus; ++gpu) add_gpu(machine, gpu);
}

void Sysfs::add(const std::string& path, mode_t mode, std::string text, dev_t device) {
  entries_[path] = {path, mode, std::move(text), device, entries_.size() + 1};
  const std::string folder = path.substr(0, path.rfind('/'));
  if (!folder.empty() && !entries_.contains(folder)) add(folder, kFolder, "");
}

void Sysfs::add_file(const std::string& path, std::string text) {
  add(path, S_IFREG | 0444, std::move(text));
}

void Sysfs::add_cpu(const Machine& machine) {
  add_file(node_path(kCpuNode, "name"), "\n");
  add_file(node_path(kCpuNode, "gpu_id"), "0\n");
  add_file(node_path(kCpuNode, "properties"), properties({
                                                  {"cpu_cores_count", host(_SC_NPROCESSORS_ONLN)},
                                                  {"simd_count", 0},
                                                  {"mem_banks_count", 1},
                                                  {"io_links_count", machine.gpus},
                                                  {"cpu_core_id_base", 0},
                                                  {"gfx_target_version", 0},
                                                  {"caches_count", 0},
                                                  {"p2p_links_count", 0},
                                                  {"vendor_id", 0},
                                                  {"device_id", 0},
                                                  {"location_id", 0},
                                                  {"domain", 0},
                                                  {"drm_render_minor", 0},
                                                  {"hive_id", 0},
                                              }));
  add_file(node_path(kCpuNode, "mem_banks/0/properties"),
           properties({
               {"heap_type", kHeapSystem},
               {"size_in_bytes", host(_SC_PHYS_PAGES) * host(_SC_PAGESIZE)},
               {"width", 64},
               {"mem_clk_max", 3200},
           }));
  add_links(machine, kCpuNode);

  // ROCm 5 does not start unless the host lists a CPU cache. See covers().
  const std::string cache = std::string(kHostNode) + "/cpu0/cache/index0/";
  add_file(cache + "shared_cpu_list", "0\n");
  add_file(cache + "shared_cpu_map", "1\n");
  add_file(cache + "level", "1\n");
  add_file(cache + "type", "Data\n");
  add_file(cache + "size", "32K\n");
  add_file(cache + "coherency_line_size", "64\n");
  add_file(cache + "ways_of_associativity", "8\n");
  add_file(cache + "physical_line_partition", "1\n");
}

void Sysfs::add_gpu(const Machine& machine, unsigned gpu) {
  const unsigned node = gpu + 1;
  const Arch& arch = machine.arch;
  const unsigned minor = kFirstRenderMinor + gpu;
  add(std::string(kRenderNode) + std::to_string(minor), kCharacterDevice, "",
      makedev(kDrmMajor, minor));
  add_file(node_path(node, "name"), "ip discovery\n");  // as amdkfd names every recent GPU
  add_file(node_path(node, "gpu_id"), std::to_string(gpu_id(gpu)) + "\n");
  add_file(node_path(node, "properties"),
           properties({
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
               {"domain", kPciDomain},
               {"drm_render_minor", minor},
               {"hive_id", 0},
               {"p2p_links_count", 0},
               {"local_mem_size", 0},
               {"num_sdma_xgmi_engines", 0},
               {"num_sdma_engines", 2},
               {"num_sdma_queues_per_engine", 8},
               {"num_gws", 64},  // without any, there are no cooperative queues
               {"num_cp_queues", 24},
               {"max_engine_clk_fcompute", 1700},
               {"fw_version", 1000},
               {"sdma_fw_version", 1000},
               {"capability", kPlainDoorbell | kDebugFirmware | (machine.compute ? kSramEcc : 0)},
               {"unique_id", gpu_id(gpu)},
               {"num_xcc", 1},
           }));
  add_file(node_path(node, "mem_banks/0/properties"), properties({
                                                          {"heap_type", kHeapPublicVram},
                                                          {"size_in_bytes", machine.vram_bytes},
                                                          {"width", 4096},
                                                          {"mem_clk_max", 1600},
                                                      }));
  for (const unsigned level : {1, 2}) {
    add_file(node_path(node, "caches/" + std::to_string(level - 1) + "/properties"),
             properties({
                 {"processor_id_low", kFirstSimdId},
                 {"level", level},
                 {"size", level == 1 ? 16 : 8192},  // in KiB
                 {"cache_line_size", 64 * level},
                 {"type", kGpuDataCache},
             }));
  }
  add_links(machine, node);
  add_pci_device(gpu);
}

// hwloc, and through it MPI and others, find a GPU's NUMA node here.
void Sysfs::add_pci_device(unsigned gpu) {
  const std::string folder = pci_folder(gpu) + "/";
  // ROCm SMI, which RCCL starts, comes here through these links.
  for (const std::string& name : drm_names(gpu)) {
    const std::string drm = drm_folder(gpu, name);
    add(std::string(kDrmClass) + name, S_IFLNK | 0777, "../../.." + drm);
    add(drm + "/device", S_IFLNK | 0777, "../..");
  }
  add_file(folder + "vendor", "0x1002\n");
  add_file(folder + "device", "0x7fff\n");
  add_file(folder + "class", "0x038000\n");  // a display controller of no particular kind
  for (const char* name : {"subsystem_vendor", "subsystem_device", "revision", "irq"}) {
    add_file(folder + name, "0\n");
  }
  std::string header("\x02\x10\xff\x7f\0\0\0\0\0\0\x80\x03", 12);  // the same ids and class
  header.resize(64);
  add_file(folder + "config", header);
  add_file(folder + "resource", "");
  add_file(folder + "numa_node", "0\n");
  for (const char* limit : {"current", "max"}) {
    add_file(folder + limit + "_link_speed", "16.0 GT/s PCIe\n");
    add_file(folder + limit + "_link_width", "16\n");
  }
}

// Every node has a link to every other. From the CPU's links the runtime concludes that the host
// can address all of VRAM, and from the GPUs' that they can reach each other's memory.
void Sysfs::add_links(const Machine& machine, unsigned node) {
  unsigned link = 0;
  for (unsigned other = 0; other <= machine.gpus; ++other) {
    if (other == node) continue;
    add_file(node_path(node, "io_links/" + std::to_string(link++) + "/properties"),
             properties({
                 {"type", kLinkPcie},
                 {"node_from", node},
                 {"node_to", other},
                 {"weight", node == kCpuNode || other == kCpuNode ? 20 : 40},
                 {"min_latency", 0},
                 {"max_latency", 0},
                 {"min_bandwidth", 2000},  // in MB/s
                 {"max_bandwidth", 32000},
                 {"flags", kLinkEnabled},
             }));
  }
}

bool Sysfs::covers(std::string_view path) {
  // The host's own description is better, but /sys may not be mounted.
  if (is_within(path, kHostNode)) return access("/sys/devices/system/cpu", F_OK) != 0;
  // Other devices in the render nodes' folder stay real.
  if (is_within(path, kRenderFolder)) {
    return path.starts_with(kRenderNode) ||
           path.find_first_not_of("/.", kRenderFolder.size()) == std::string_view::npos;
  }
  if (path.starts_with(kPciDevice)) return true;
  return std::ranges::any_of(kReplaced, [path](auto root) { return is_within(path, root); });
}

std::string Sysfs::resolve(std::string_view path, Links links) {
  std::string result;
  while (!path.empty()) {
    const size_t slash = path.find('/');
    const std::string_view name = path.substr(0, slash);
    const bool is_last = slash == std::string_view::npos;
    path.remove_prefix(is_last ? path.size() : slash + 1);
    if (name == "..") {
      if (!result.empty()) result.erase(result.rfind('/'));
    } else if (!name.empty() && name != ".") {
      result.append("/").append(name);
    }
    if (!is_last || links == Links::kFollow) result = followed(result);
  }
  return result.empty() ? "/" : result;
}

const Sysfs::Entry* Sysfs::find(const std::string& path) const {
  const auto found = entries_.find(path);
  return found == entries_.end() ? nullptr : &found->second;
}

std::vector<const Sysfs::Entry*> Sysfs::list(const Entry& folder) const {
  const std::string prefix = folder.path + "/";
  std::vector<const Entry*> found;
  for (auto entry = entries_.lower_bound(prefix);
       entry != entries_.end() && entry->first.starts_with(prefix); ++entry) {
    if (entry->first.find('/', prefix.size()) == std::string::npos) found.push_back(&entry->second);
  }
  return found;
}

}  // namespace rocproxy::sim
