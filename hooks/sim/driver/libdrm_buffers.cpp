// The calls into libdrm with which the runtime imports and maps a block: see dmabuf.h.

#include <unistd.h>

#include <cerrno>

#include "abi/drm.h"
#include "base/next.h"
#include "base/notice.h"
#include "driver/dmabuf.h"
#include "driver/driver.h"

namespace rocproxy::sim {
namespace {

uint64_t handle_of(void* buffer_object) { return static_cast<Ticket*>(buffer_object)->handle; }

}  // namespace

SIM_EXPORT int amdgpu_bo_import(void* /*device*/, int /*type*/, int fd, drm::ImportResult* result) {
  Ticket ticket{};
  if (pread(fd, &ticket, sizeof ticket, 0) != sizeof ticket || ticket.pid != getpid()) {
    notice("importing another process's memory is not simulated; the call fails.");
    return -EINVAL;
  }
  *result = {new Ticket(ticket), 0};
  return 0;
}

SIM_EXPORT int amdgpu_bo_free(void* buffer_object) {
  delete static_cast<Ticket*>(buffer_object);
  return 0;
}

SIM_EXPORT int amdgpu_bo_va_op(void* buffer_object, uint64_t offset, uint64_t size,
                               uint64_t address, uint64_t /*flags*/, uint32_t operation) {
  Driver* driver = Driver::existing();
  if (driver == nullptr) return -ENODEV;
  return -driver->with_memory([&](Memory& memory) {
    if (operation == drm::kUnmapOperation) return memory.unmap_block(address);
    if (operation != drm::kMapOperation) return EINVAL;
    return memory.map_block(handle_of(buffer_object), offset, size, address);
  });
}

// These two find where the host can map a block. The handle that the first gives to the second is
// the block's page number in the file.
SIM_EXPORT int amdgpu_bo_export(void* buffer_object, int /*type*/, uint32_t* name) {
  *name = static_cast<uint32_t>(handle_of(buffer_object) / kPageBytes);
  return 0;
}

SIM_EXPORT int drmCommandWriteRead(int fd, unsigned long command, void* data, unsigned long size) {
  const Driver* driver = Driver::existing();
  if (driver == nullptr || !driver->is_device(fd)) {
    const auto real = SIM_NEXT(drmCommandWriteRead);  // null if libdrm was opened privately
    return real != nullptr ? real(fd, command, data, size) : -ENODEV;
  }
  if (command != drm::kGemMmapCommand) return -EINVAL;
  auto& request = *static_cast<drm::GemMmap*>(data);
  const uint64_t page = request.handle;
  request.addr_ptr = page * kPageBytes;
  return 0;
}

}  // namespace rocproxy::sim
