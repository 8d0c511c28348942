// The calls with which the runtime imports a dma-buf into libdrm and maps it: see sharing.h.

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

#include "abi/drm.h"
#include "base/next.h"
#include "driver/driver.h"

namespace rocproxy::sim {
namespace {

// An amdgpu_bo_handle is no pointer here, but the number of a buffer object.
uint32_t number_of(void* handle) {
  return static_cast<uint32_t>(reinterpret_cast<uintptr_t>(handle));
}

// `use` gets the pages, the memory and the sharing, and returns an errno value. libdrm negates it.
template <class Use>
int with_object(uint32_t number, Use use) {
  Driver* driver = Driver::existing();
  if (driver == nullptr) return -ENODEV;
  return -driver->with_memory([&](Memory& memory, Sharing& sharing) {
    const auto pages = sharing.object(number);
    return pages ? use(pages, memory, sharing) : EINVAL;
  });
}

[[gnu::constructor]] void find_mmap() { SIM_NEXT(mmap); }

}  // namespace

SIM_EXPORT int amdgpu_bo_import(void* /*device*/, int /*type*/, int fd, drm::ImportResult* result) {
  Driver* driver = Driver::existing();
  if (driver == nullptr) return -ENODEV;
  return driver->with_memory([&](Memory&, Sharing& sharing) {
    const uint32_t number = sharing.open_object(fd);
    if (number == 0) return -EINVAL;
    *result = {reinterpret_cast<void*>(uintptr_t{number}), sharing.object(number)->size()};
    return 0;
  });
}

SIM_EXPORT int amdgpu_bo_free(void* handle) {
  return with_object(number_of(handle), [&](const auto&, Memory&, Sharing& sharing) {
    sharing.close_object(number_of(handle));
    sharing.sweep();
    return 0;
  });
}

SIM_EXPORT int amdgpu_bo_va_op(void* handle, uint64_t offset, uint64_t size, uint64_t address,
                               uint64_t /*flags*/, uint32_t operation) {
  return with_object(number_of(handle), [&](const auto& pages, Memory& memory, Sharing&) {
    if (operation == drm::kUnmapOperation) return memory.unmap_block(address);
    if (operation != drm::kMapOperation) return EINVAL;
    return memory.map_block(pages, offset, size, address);
  });
}

SIM_EXPORT int amdgpu_bo_cpu_map(void* handle, void** host) {
  return with_object(number_of(handle), [&](const auto& pages, Memory&, Sharing&) {
    *host = pages->host();
    return 0;
  });
}

// From ROCm 7, the exporter leaves a number in the metadata, by which an importer checks a handle.
SIM_EXPORT int amdgpu_bo_set_metadata(void* handle, const drm::Metadata* metadata) {
  return with_object(number_of(handle), [&](const auto& pages, Memory&, Sharing&) {
    if (metadata->size_metadata > drm::kMetadataBytes) return EINVAL;
    pages->header().metadata = *metadata;
    return 0;
  });
}

SIM_EXPORT int amdgpu_bo_query_info(void* handle, drm::BufferInfo* info) {
  return with_object(number_of(handle), [&](const auto& pages, Memory&, Sharing&) {
    const Pages::Header& header = pages->header();
    const uint32_t heap = header.owner.is_vram ? drm::kDomainVram : drm::kDomainGtt;
    *info = {pages->size(), kPageBytes, heap, 0, header.metadata};
    return 0;
  });
}

// The next two find where the host can map a buffer object, and the third maps it.
SIM_EXPORT int amdgpu_bo_export(void* handle, int type, uint32_t* number) {
  *number = number_of(handle);
  return type == drm::kKmsHandle ? 0 : -EINVAL;
}

SIM_EXPORT int drmCommandWriteRead(int fd, unsigned long command, void* data, unsigned long size) {
  const Driver* driver = Driver::existing();
  if (driver == nullptr || !driver->is_device(fd)) {
    const auto real = SIM_NEXT(drmCommandWriteRead);  // null if libdrm was opened privately
    return real != nullptr ? real(fd, command, data, size) : -ENODEV;
  }
  if (command != drm::kGemMmapCommand) return -EINVAL;
  auto& request = *static_cast<drm::GemMmap*>(data);
  return with_object(request.handle, [&](const auto& pages, Memory&, Sharing& sharing) {
    request.addr_ptr = sharing.mmap_offset(pages);
    return 0;
  });
}

}  // namespace rocproxy::sim

SIM_EXPORT void* mmap(void* address, size_t size, int protection, int flags, int fd,
                      off_t offset) noexcept {
  using rocproxy::sim::Driver;
  using rocproxy::sim::Sharing;
  const auto map = [&](int file, off_t at) {
    if (const auto real = SIM_FOUND(mmap)) return real(address, size, protection, flags, file, at);
    return reinterpret_cast<void*>(syscall(SYS_mmap, address, size, protection, flags, file, at));
  };
  Driver* driver = offset >= off_t{Sharing::kFirstImportOffset} ? Driver::existing() : nullptr;
  if (driver == nullptr || !driver->is_device(fd)) return map(fd, offset);
  return driver->with_memory([&](auto&, const Sharing& sharing) {
    const auto location = sharing.locate(static_cast<uint64_t>(offset), size);
    if (location) return map(location->fd, static_cast<off_t>(location->offset));
    errno = EINVAL;
    return MAP_FAILED;
  });
}

SIM_EXPORT void* mmap64(void* address, size_t size, int protection, int flags, int fd,
                        off_t offset) noexcept __attribute__((alias("mmap")));
