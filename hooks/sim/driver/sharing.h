// Exporting and importing GPU memory, by amdkfd's IPC handles and by dma-buf. The runtime also
// uses a dma-buf within one process, to map a block at an address of the program's choice.
//
// An importer maps the exporter's own pages, so stores and atomics act on both at once. No process
// ever waits for another.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "abi/kfd.h"
#include "driver/dmabuf.h"
#include "gpu/memory.h"

namespace rocproxy::sim {

// Callers hold the engine's lock. Methods that return int give 0 or an errno value.
class Sharing {
 public:
  // From this offset of a render node on, the runtime maps imported memory. The file has nothing
  // there: the replaced mmap asks locate() where the pages are.
  static constexpr uint64_t kFirstImportOffset = 1ULL << 62;

  explicit Sharing(Memory& memory) : memory_(memory) {}

  int export_handle(kfd::ExportIpcHandle& request);
  int import_handle(kfd::ImportIpcHandle& request);
  int export_dmabuf(kfd::ExportDmabuf& request);
  int describe_dmabuf(kfd::DmabufInfo& request);
  int import_dmabuf(kfd::ImportDmabuf& request);

  // libdrm's buffer objects, each of which keeps its pages. 0 is no object's number.
  uint32_t open_object(int dmabuf);
  [[nodiscard]] std::shared_ptr<Pages> object(uint32_t number) const;
  void close_object(uint32_t number) { objects_.erase(number); }

  // Where in a render node the runtime can map the pages.
  uint64_t mmap_offset(const std::shared_ptr<Pages>& pages);
  struct Location {
    int fd;
    uint64_t offset;
  };
  [[nodiscard]] std::optional<Location> locate(uint64_t mmap_offset, uint64_t size) const;

  // Lets go of what only a closed dma-buf or a dead process was using.
  void sweep();

 private:
  struct OpenDmabuf {
    Descriptor watch;
    std::shared_ptr<Pages> pages;
  };

  std::optional<SharedName> publish(const std::shared_ptr<Pages>& pages);
  [[nodiscard]] std::shared_ptr<Pages> known(SharedName name) const;
  std::shared_ptr<Pages> attach(SharedName name, const Descriptor& path);
  std::shared_ptr<Pages> pages_of_dmabuf(int fd);
  void sweep_dmabufs();

  Memory& memory_;
  uint64_t key_ = 0;                                     // of our file
  std::map<uint64_t, std::weak_ptr<MemoryFile>> files_;  // by key
  std::map<SharedName, std::weak_ptr<Pages>> shared_;    // exported or imported
  std::map<uint64_t, std::weak_ptr<Pages>> mappable_;    // imported, by offset in a render node
  std::map<uint32_t, std::shared_ptr<Pages>> objects_;
  std::vector<OpenDmabuf> dmabufs_;
  // The runtime imports a dma-buf after it has asked for its size. If the exporter has died, only
  // this keeps the pages in between.
  std::shared_ptr<Pages> described_;
  uint64_t next_offset_ = kFirstImportOffset;
  uint32_t last_object_ = 0;
  size_t entries_after_pruning_ = 0;
};

}  // namespace rocproxy::sim
