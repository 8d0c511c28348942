// seccomp before|after: installs a filter that kills on unusual system calls, before it executes
// itself or after the runtime has started. Then it sends packets from several threads, and leaves a
// barrier waiting for a signal whose value is 7.

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <thread>

#include "scenes.h"

using namespace program;

namespace {

void forbid(std::initializer_list<uint32_t> calls) {
  std::vector<sock_filter> steps{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  for (const uint32_t call : calls) {
    steps.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ, call, 0, 1));
    steps.push_back(BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS));
  }
  steps.push_back(BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW));
  const sock_fprog filter{static_cast<unsigned short>(steps.size()), steps.data()};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &filter) != 0) {
    std::exit(2);
  }
}

}  // namespace

int main(int /*count*/, char** arguments) {
  const std::string when = arguments[1];
  if (when == "before") {
    forbid({SYS_process_vm_writev, SYS_process_vm_readv, SYS_membarrier, SYS_close_range,
            SYS_mincore});
    execl(arguments[0], arguments[0], "inside", nullptr);
    return 3;
  }
  start_scenes();
  hsa_queue_t* queue = make_queue(gpu, 4096);
  if (when == "after") {
    forbid({SYS_process_vm_writev, SYS_membarrier, SYS_close_range, SYS_mincore});
  }
  std::vector<std::jthread> threads;
  for (int count = 0; count < 4; ++count) {
    threads.emplace_back([queue] {
      for (int packet = 0; packet < 5000; ++packet) submit(queue, barrier());
    });
  }
  threads.clear();
  finish(queue);
  submit(make_queue(gpu), barrier({}, make_signal(7)));
  usleep(300'000);
}
