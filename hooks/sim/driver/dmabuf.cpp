#include "driver/dmabuf.h"

#include <fcntl.h>
#include <sys/socket.h>

#include <array>
#include <cstring>

#include "gpu/memory_file.h"

namespace rocproxy::sim {
namespace {

// A name, with room for one descriptor.
struct Envelope {
  SharedName name{};
  iovec bytes{&name, sizeof name};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message{nullptr, 0, &bytes, 1, control.data(), CMSG_LEN(sizeof(int)), 0};
};

}  // namespace

std::optional<Dmabuf> Dmabuf::make(SharedName name, int file, bool close_on_exec) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) return std::nullopt;
  Dmabuf dmabuf{Descriptor(ends[0]), Descriptor(ends[1])};
  if (!close_on_exec) fcntl(ends[0], F_SETFD, 0);

  Envelope envelope{name};
  const Descriptor path = MemoryFile::reopen(file, O_PATH);
  if (const int fd = path.get(); path) {
    const cmsghdr rights{CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS};
    std::memcpy(envelope.control.data(), &rights, sizeof rights);
    std::memcpy(envelope.control.data() + CMSG_LEN(0), &fd, sizeof fd);
  } else {
    envelope.message.msg_controllen = 0;
  }
  if (sendmsg(ends[1], &envelope.message, MSG_NOSIGNAL) < 0) return std::nullopt;
  return dmabuf;
}

std::optional<DmabufContents> DmabufContents::read(int fd) {
  Envelope envelope;
  const ssize_t size =
      recvmsg(fd, &envelope.message, MSG_PEEK | MSG_DONTWAIT | MSG_TRUNC | MSG_CMSG_CLOEXEC);
  if (size < 0) return std::nullopt;
  int path = -1;
  const cmsghdr* rights = CMSG_FIRSTHDR(&envelope.message);
  if (rights != nullptr && rights->cmsg_type == SCM_RIGHTS) {
    std::memcpy(&path, CMSG_DATA(rights), sizeof path);
  }
  DmabufContents contents{envelope.name, Descriptor(path)};
  if (size != sizeof envelope.name) return std::nullopt;
  return contents;
}

}  // namespace rocproxy::sim
