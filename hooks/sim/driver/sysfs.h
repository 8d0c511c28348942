// The files through which amdkfd describes the machine, held in memory.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/machine.h"

namespace rocproxy::sim {

class Sysfs {
 public:
  explicit Sysfs(const Machine& machine);

  // Whether `path` lies in a part of /sys that the simulator replaces.
  static bool covers(std::string_view path);

  // A file's text, or null if there is no such file.
  [[nodiscard]] const std::string* file(std::string_view path) const;

  // The names in a folder; none if there is no such folder.
  [[nodiscard]] std::vector<std::string> list(std::string_view path) const;

 private:
  void add_cpu(const Machine& machine);
  void add_gpu(const Machine& machine, unsigned gpu);
  void add_links(const Machine& machine, unsigned node);

  std::map<std::string, std::string> files_;
};

}  // namespace rocproxy::sim
