#include "driver/dmabuf.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>

#include "base/file_limit.h"

namespace rocproxy::sim {

int export_block(kfd::ExportDmabuf& request) {
  const Ticket ticket{getpid(), request.handle};
  if (!fits_file_limit(sizeof ticket)) return ENOMEM;
  request.dmabuf_fd = memfd_create("rocproxy-sim-dmabuf", MFD_CLOEXEC);
  if (request.dmabuf_fd < 0) return errno;
  if (pwrite(request.dmabuf_fd, &ticket, sizeof ticket, 0) == sizeof ticket) return 0;
  close(request.dmabuf_fd);
  return ENOMEM;
}

}  // namespace rocproxy::sim
