#include "children/launcher.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <climits>
#include <cstddef>
#include <cstring>

#include "base/guest.h"
#include "children/text.h"

namespace rocproxy::children {
namespace {

// A launcher that is stopped must not stop the program, so we wait this long, and only once.
constexpr int kPatienceSeconds = 10;
std::atomic<bool> has_timed_out;

// How many descriptors, just below the limit or below 1024, `move_aside` chooses from.
constexpr int kAsideCount = 16;

int first_aside() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return std::max(static_cast<int>(std::min<rlim_t>(limit.rlim_cur, 1024)) - kAsideCount, 3);
}

class Owned {
 public:
  explicit Owned(int number) : number_(number) {}
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() { reset(); }

  void reset() {
    const int error = errno;
    if (number_ >= 0) close(release());
    errno = error;
  }
  int release() { return std::exchange(number_, -1); }
  [[nodiscard]] int get() const { return number_; }

 private:
  int number_;
};

struct Address {
  sockaddr_un socket{AF_UNIX, {}};
  socklen_t length = sizeof socket;

  sockaddr* data() { return reinterpret_cast<sockaddr*>(&socket); }
};

Address address_of(const Launch& launch) {
  Address address;
  const char* name =
      (Text(std::span(address.socket.sun_path).subspan(1)) << launch.address).finish();
  address.length = offsetof(sockaddr_un, sun_path) + 1 + std::strlen(name);
  return address;
}

int connect_to(const Launch& launch) {
  if (launch.address.empty()) return -1;
  Owned connection(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  Address address = address_of(launch);
  if (connect(connection.get(), address.data(), address.length) != 0) return -1;
  const timeval patience{kPatienceSeconds, 0};
  setsockopt(connection.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  return connection.release();
}

// A datagram with room for one descriptor.
struct Message {
  char text[512] = {};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
  iovec piece{text, sizeof text - 1};
  msghdr header{nullptr, 0, &piece, 1, control, sizeof control, 0};
};

template <typename Call>
auto despite_signals(Call call) {
  auto result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

bool send_request(int connection, Message& request, int answer_to) {
  request.piece.iov_len = std::strlen(request.text);
  cmsghdr* rights = CMSG_FIRSTHDR(&request.header);
  rights->cmsg_len = CMSG_LEN(sizeof(int));
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(rights), &answer_to, sizeof answer_to);
  if (despite_signals([&] { return sendmsg(connection, &request.header, MSG_NOSIGNAL); }) >= 0) {
    return true;
  }
  if (errno == EAGAIN) has_timed_out = true;
  return false;
}

// Polls in short steps: a program's timer signal would restart one long wait for ever.
bool await_answer(int socket) {
  constexpr int kStepsPerSecond = 1000;
  pollfd wanted{socket, POLLIN, 0};
  for (int step = 0; step < kPatienceSeconds * kStepsPerSecond; ++step) {
    if (poll(&wanted, 1, 1000 / kStepsPerSecond) > 0) return true;
  }
  has_timed_out = true;
  return false;
}

std::optional<int> receive_answer(int socket, std::string_view proof) {
  Message answer;
  if (recvmsg(socket, &answer.header, MSG_CMSG_CLOEXEC | MSG_DONTWAIT) <= 0) return std::nullopt;
  int number = -1;
  const cmsghdr* rights = CMSG_FIRSTHDR(&answer.header);
  if (rights != nullptr && rights->cmsg_type == SCM_RIGHTS) {
    std::memcpy(&number, CMSG_DATA(rights), sizeof number);
  }
  Owned descriptor(number);
  std::string_view text = answer.text;
  if (take_item(text, " ") != proof) return std::nullopt;
  int error = (answer.header.msg_flags & MSG_CTRUNC) != 0 ? EMFILE : 0;
  if (error == 0) std::from_chars(text.begin(), text.end(), error);
  errno = error;
  return error != 0 ? -1 : std::max(descriptor.release(), 0);
}

}  // namespace

Launch Launch::parse(std::string_view text) {
  return {take_item(text, " "), take_item(text, " "), take_item(text, " "), text};
}

std::optional<int> ask(const Launch& launch, std::string_view verb, std::string_view argument) {
  if (has_timed_out) return std::nullopt;
  const Owned fresh(connect_to(launch));
  const int connection = fresh.get() >= 0 ? fresh.get() : kept_connection(launch);
  int ends[2];
  if (connection < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
    return std::nullopt;
  }
  const Owned ours(ends[0]);
  Owned theirs(ends[1]);
  Message request;
  (Text(request.text) << launch.password << " " << verb << " " << argument).finish();
  if (!send_request(connection, request, theirs.get())) return std::nullopt;
  theirs.reset();  // so that the wait ends if the launcher does
  return await_answer(ours.get()) ? receive_answer(ours.get(), launch.proof) : std::nullopt;
}

void keep_connection(const Launch& launch) {
  const PreserveErrno preserve_errno;
  if (kept_connection(launch) < 0) move_aside(connect_to(launch));
}

int kept_connection(const Launch& launch) {
  if (launch.address.empty()) return -1;
  Address wanted = address_of(launch);
  const int first = first_aside();
  for (int number = first; number < first + kAsideCount; ++number) {
    // Asked first, because a sandbox's seccomp filter may forbid calls on sockets.
    if (fcntl(number, F_GETFD) < 0) continue;
    Address found;
    if (getpeername(number, found.data(), &found.length) == 0 && found.length == wanted.length &&
        std::memcmp(found.data(), wanted.data(), wanted.length) == 0) {
      return number;
    }
  }
  return -1;
}

int move_aside(int descriptor) {
  const Owned original(descriptor);
  return fcntl(descriptor, F_DUPFD, first_aside());
}

}  // namespace rocproxy::children
