// The calls into libdrm and libdrm_amdgpu that the runtime makes for each GPU's render node.

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>

#include "abi/drm.h"
#include "base/clock.h"
#include "base/next.h"
#include "driver/driver.h"

namespace sim = rocproxy::sim;

namespace {

// What an amdgpu_device_handle points at.
struct Device {
  int fd;
};

}  // namespace

SIM_EXPORT int drmOpenRender(int /*minor*/) {
  sim::Driver* driver = sim::Driver::get();
  return driver != nullptr ? driver->open_device() : -ENODEV;
}

SIM_EXPORT int drmClose(int fd) { return close(fd); }

SIM_EXPORT int amdgpu_device_initialize(int fd, uint32_t* major, uint32_t* minor, void** device) {
  const int own_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
  if (own_fd < 0) return -errno;
  *major = 3;
  *minor = 57;
  *device = new Device{own_fd};
  return 0;
}

SIM_EXPORT int amdgpu_device_deinitialize(void* device) {
  close(static_cast<Device*>(device)->fd);
  delete static_cast<Device*>(device);
  return 0;
}

SIM_EXPORT int amdgpu_device_get_fd(void* device) { return static_cast<Device*>(device)->fd; }

SIM_EXPORT const char* amdgpu_get_marketing_name(void* /*device*/) { return "Simulated GPU"; }

SIM_EXPORT int amdgpu_query_gpu_info(void* /*device*/, sim::drm::GpuInfo* info) {
  *info = {};
  info->family_id = sim::drm::kFamilyVega;
  info->gpu_counter_freq = sim::kNsPerSecond / sim::kTickNs / 1000;
  return 0;
}
