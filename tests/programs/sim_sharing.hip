// Scenes in which two processes share GPU memory. The one that is named runs.
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <map>
#include <string>
#include <vector>

#include "hip_program.h"

constexpr size_t kBytes = 4 << 20;
constexpr hipMemLocation kGpu{hipMemLocationTypeDevice, 0};
int channel;  // to the other process
pid_t exporter;

void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "%s failed\n", what);
  std::exit(1);
}

// A cmsghdr, and the descriptor that follows it.
struct Rights {
  size_t size = CMSG_LEN(sizeof(int));
  int level = SOL_SOCKET;
  int type = SCM_RIGHTS;
  int fd = -1;
};

// Sends a value, and with it a descriptor, which is of no interest unless it is given.
template <class T>
void send(T value, int fd = STDERR_FILENO) {
  Rights rights;
  rights.fd = fd;
  iovec bytes{&value, sizeof value};
  const msghdr message{nullptr, 0, &bytes, 1, &rights, sizeof rights, 0};
  require(sendmsg(channel, &message, 0) == sizeof value, "send");
}

template <class T>
T receive(int* fd = nullptr) {
  T value{};
  Rights rights;
  iovec bytes{&value, sizeof value};
  msghdr message{nullptr, 0, &bytes, 1, &rights, fd != nullptr ? sizeof rights : 0, 0};
  require(recvmsg(channel, &message, 0) == sizeof value, "receive");
  if (fd != nullptr) *fd = rights.fd;
  return value;
}

void meet() {
  send(0);
  receive<int>();
}

void fill(void* buffer, int value, size_t size = kBytes) {
  CHECK(hipMemset(buffer, value, size));
  CHECK(hipDeviceSynchronize());
}

// Prints the value of a buffer's bytes, or -1 if they differ.
void show(const char* name, const void* buffer, size_t size = kBytes) {
  std::vector<char> bytes(size);
  CHECK(hipMemcpy(bytes.data(), buffer, size, hipMemcpyDeviceToHost));
  const bool alike = size_t(std::count(bytes.begin(), bytes.end(), bytes[0])) == size;
  std::printf("%s %d\n", name, alike ? bytes[0] : -1);
}

// The simulator's files that this process has open, with the host memory that each takes.
std::map<ino_t, long> memory_files() {
  std::map<ino_t, long> mebibytes;
  for (int fd = 0; fd < 256; ++fd) {
    char name[64] = {};
    struct stat status;
    const std::string link = "/proc/self/fd/" + std::to_string(fd);
    if (readlink(link.c_str(), name, 63) > 0 && std::strstr(name, "memfd:rocproxy-sim ") &&
        fstat(fd, &status) == 0) {
      mebibytes[status.st_ino] = status.st_blocks / 2048;
    }
  }
  return mebibytes;
}

long mebibytes_used() {
  long sum = 0;
  for (const auto& file : memory_files()) sum += file.second;
  return sum;
}

void* share(int value, size_t size = kBytes, unsigned flags = hipDeviceMallocDefault) {
  void* buffer = nullptr;
  hipIpcMemHandle_t handle;
  CHECK(hipExtMallocWithFlags(&buffer, size, flags));
  fill(buffer, value, size);
  CHECK(hipIpcGetMemHandle(&handle, buffer));
  send(handle);
  return buffer;
}

int hip_version() {
  int version = 0;
  CHECK(hipRuntimeGetVersion(&version));
  return version;
}

hipError_t open_handle(void** buffer, hipIpcMemHandle_t handle) {
  // HIP 6 changed the value of hipIpcMemLazyEnablePeerAccess.
  return hipIpcOpenMemHandle(buffer, handle, hip_version() < 60000000 ? 0 : 1);
}

void* open_shared() {
  void* buffer = nullptr;
  CHECK(open_handle(&buffer, receive<hipIpcMemHandle_t>()));
  return buffer;
}

void kill_exporter() {
  kill(exporter, SIGKILL);
  waitpid(exporter, nullptr, 0);
}

// The small buffers are fragments of one allocation. The exporter uses the second GPU.
void both_ways(bool exports) {
  if (exports) {
    CHECK(hipSetDevice(1));
    void* large = share(1);
    share(2, 4096);
    share(3, 4096);
    share(4, kBytes, hipDeviceMallocFinegrained);
    meet();
    show("written", large);
    CHECK(hipFree(large));
    meet();
    pause();
  }
  void* buffers[] = {open_shared(), open_shared(), open_shared(), open_shared()};
  for (int i = 0; i < 4; ++i) show("read", buffers[i], 4096);
  fill(buffers[0], 5);
  meet();
  meet();
  show("freed", buffers[0]);
  kill_exporter();
  show("orphaned", buffers[3]);
  for (void* buffer : buffers) CHECK(hipIpcCloseMemHandle(buffer));
}

// Prints how many buffers of 32 MiB have been given back to the host after each step.
void giving_back(bool exports) {
  constexpr size_t kLarge = 32 << 20;
  if (exports) {
    void* freed = share(1, kLarge);
    share(2, kLarge);
    share(3, kLarge);
    share(4, 4096);
    meet();
    CHECK(hipFree(freed));
    meet();
    pause();
  }
  void* buffers[] = {open_shared(), open_shared()};
  receive<hipIpcMemHandle_t>();
  void* small = open_shared();
  const long before = mebibytes_used();
  const auto report = [&](const char* step) {
    std::printf("%s %ld\n", step, (before - mebibytes_used() + 16) / 32);
  };
  meet();
  meet();
  report("freed");
  CHECK(hipIpcCloseMemHandle(buffers[0]));
  report("closed");
  kill_exporter();
  CHECK(hipIpcCloseMemHandle(small));
  report("died");
  show("kept", buffers[1], kLarge);
}

// Prints whether handles are refused: of freed memory, of good memory, and of a dead exporter's.
void stale(bool exports) {
  if (exports) {
    CHECK(hipFree(share(1, 64 << 20)));
    share(2);
    share(3);
    pause();
  }
  hipIpcMemHandle_t handles[3];
  for (auto& handle : handles) handle = receive<hipIpcMemHandle_t>();
  for (int i = 0; i < 3; ++i) {
    if (i == 2) kill_exporter();
    void* buffer = nullptr;
    const bool refused = open_handle(&buffer, handles[i]) != hipSuccess;
    std::printf("refused %d\n", refused);
    if (!refused) CHECK(hipIpcCloseMemHandle(buffer));
  }
}

// The importer waits for an event that follows a slow kernel and a fill.
__global__ void rocproxy_sleep() {}

void events(bool exports) {
  hipEvent_t event;
  hipIpcEventHandle_t handle;
  if (exports) {
    void* buffer = share(1);
    CHECK(hipEventCreateWithFlags(&event, hipEventInterprocess | hipEventDisableTiming));
    CHECK(hipIpcGetEventHandle(&handle, event));
    send(handle);
    meet();
    rocproxy_sleep<<<200, 256>>>();
    CHECK(hipMemsetAsync(buffer, 2, kBytes, nullptr));
    CHECK(hipEventRecord(event));
    meet();
    meet();
    CHECK(hipEventDestroy(event));
    meet();
    pause();
  }
  void* buffer = open_shared();
  CHECK(hipIpcOpenEventHandle(&event, receive<hipIpcEventHandle_t>()));
  meet();
  meet();
  CHECK(hipEventSynchronize(event));
  show("after", buffer);
  CHECK(hipEventDestroy(event));
  meet();
  meet();
}

void signals(bool exports) {
  constexpr int kRounds = 100'000;
  hsa_signal_t signal;
  hsa_amd_ipc_signal_t handle;
  require(hsa_init() == HSA_STATUS_SUCCESS, "hsa_init");
  if (exports) {
    require(!hsa_amd_signal_create(0, 0, nullptr, HSA_AMD_SIGNAL_IPC, &signal), "create");
    require(!hsa_amd_ipc_signal_create(signal, &handle), "export");
    send(handle);
  } else {
    handle = receive<hsa_amd_ipc_signal_t>();
    require(!hsa_amd_ipc_signal_attach(&handle, &signal), "attach");
  }
  meet();
  for (int round = 0; round < kRounds; ++round) hsa_signal_add_screlease(signal, 1);
  meet();
  if (exports) pause();
  std::printf("sum %ld\n", hsa_signal_load_scacquire(signal));
}

// Both processes' kernels add to one word, and each waits until the other has done so too.
__global__ void add_and_wait(int* word, int total) {
  __hip_atomic_fetch_add(word, 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM);
  while (__hip_atomic_load(word, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM) < total) {
  }
}

void atomics(bool exports) {
  void* word = exports ? share(0, 4096, hipDeviceMallocFinegrained) : open_shared();
  add_and_wait<<<2, 128>>>(static_cast<int*>(word), 512);
  int sum = 0;
  CHECK(hipMemcpy(&sum, word, sizeof sum, hipMemcpyDeviceToHost));
  if (exports) pause();
  std::printf("sum %d\n", sum);
}

// The exporter releases its block and dies before the importer looks at the descriptor.
void blocks(bool exports) {
  constexpr auto kType = hipMemHandleTypePosixFileDescriptor;
  hipMemGenericAllocationHandle_t block;
  int fd = -1;
  if (exports) {
    // HIP 6 reordered hipMemAllocationProp, and only HIP 6 implements these calls.
    struct {
      hipMemAllocationType type = hipMemAllocationTypePinned;
      hipMemAllocationHandleType handle_type = kType;
      hipMemLocation location = kGpu;
      uint64_t rest[2] = {};
    } properties;
    CHECK(hipMemCreate(&block, kBytes, reinterpret_cast<hipMemAllocationProp*>(&properties), 0));
  } else {
    receive<int>(&fd);
    kill_exporter();
    // HIP 6 takes the descriptor's address, and later ones its value.
    void* argument = hip_version() < 70100000 ? &fd : reinterpret_cast<void*>(intptr_t{fd});
    CHECK(hipMemImportFromShareableHandle(&block, argument, kType));
    close(fd);
  }
  void* base = nullptr;
  const hipMemAccessDesc access{kGpu, hipMemAccessFlagsProtReadWrite};
  CHECK(hipMemAddressReserve(&base, kBytes, 0, nullptr, 0));
  CHECK(hipMemMap(base, kBytes, 0, block, 0));
  CHECK(hipMemSetAccess(base, kBytes, &access, 1));
  if (!exports) return show("mapped", base);
  fill(base, 7);
  CHECK(hipMemExportToShareableHandle(&fd, block, kType, 0));
  CHECK(hipMemUnmap(base, kBytes));
  CHECK(hipMemRelease(block));
  send(0, fd);
  pause();
}

int main(int, char** argv) {
  const std::map<std::string, void (*)(bool)> scenes = {
      {"both_ways", both_ways}, {"giving_back", giving_back}, {"stale", stale},  {"events", events},
      {"signals", signals},     {"atomics", atomics},         {"blocks", blocks}};
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  int ends[2];
  require(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0, "socketpair");
  exporter = fork();
  const bool exports = exporter == 0;
  if (exports) prctl(PR_SET_PDEATHSIG, SIGKILL);
  channel = ends[exports];
  close(ends[!exports]);
  scenes.at(argv[1])(exports);
}
