// amdkfd's devices, and the files through which it describes the machine, held in memory.
#pragma once

#include <sys/types.h>

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/machine.h"

namespace rocproxy::sim {

class Sysfs {
 public:
  struct Entry {
    std::string path;
    mode_t mode;       // the type and the permissions
    std::string text;  // a file's contents, or a link's target
    dev_t device;
    ino_t inode;
  };
  // What becomes of a link at the end of a path.
  enum class Links : uint8_t { kFollow, kKeep };

  // A real folder, whose listing gains the GPUs.
  static constexpr const char* kPciFolder = "/sys/bus/pci/devices";

  explicit Sysfs(const Machine& machine);

  // Whether `path` lies in a part of /dev or /sys that the simulator replaces.
  static bool covers(std::string_view path);
  // An absolute path without dots, spare slashes or the simulator's links.
  static std::string resolve(std::string_view path, Links links);

  // Null if there is nothing at a resolved path.
  [[nodiscard]] const Entry* find(const std::string& path) const;
  [[nodiscard]] std::vector<const Entry*> list(const Entry& folder) const;

 private:
  // Adds the folders above it too.
  void add(const std::string& path, mode_t mode, std::string text, dev_t device = 0);
  void add_file(const std::string& path, std::string text);
  void add_cpu(const Machine& machine);
  void add_gpu(const Machine& machine, unsigned gpu);
  void add_pci_device(unsigned gpu);
  void add_links(const Machine& machine, unsigned node);

  std::map<std::string, Entry> entries_;  // by path
};

}  // namespace rocproxy::sim
