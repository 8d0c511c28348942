// queue_lives SCENE: queues that are made, shared, destroyed and abandoned.
#include <map>

#include "scenes.h"

using namespace program;

namespace {

void send_and_finish(hsa_queue_t* queue, int count) {
  send_each(queue, count);
  finish(queue);
}

void three() {
  for (const char* name : {"first", "second", "third"}) {
    hsa_queue_t* queue = queue_for(name);
    send_and_finish(queue, 10);
    CHECK(hsa_queue_destroy(queue));
  }
}

hsa_queue_t* soft_queue() {
  hsa_region_t region{};
  const auto take_first = [](hsa_region_t found, void* result) {
    *static_cast<hsa_region_t*>(result) = found;
    return HSA_STATUS_INFO_BREAK;
  };
  hsa_agent_iterate_regions(agents(HSA_DEVICE_TYPE_CPU).at(0), take_first, &region);
  hsa_queue_t* queue = nullptr;
  CHECK(hsa_soft_queue_create(region, 64, HSA_QUEUE_TYPE_MULTI, HSA_QUEUE_FEATURE_AGENT_DISPATCH,
                              make_signal(), &queue));
  return queue;
}

// One more than the tracer has room for, and then another when there is room again. The driver has
// no more room than the tracer, so most of the crowd are soft queues.
void crowd() {
  for (int count = 0; count < 1023; ++count) soft_queue();
  hsa_queue_t* last_traced = queue_for("last_traced");
  send_and_finish(last_traced, 10);
  hsa_queue_t* untraced = make_queue(gpu);
  send_and_finish(untraced, 20);
  CHECK(hsa_queue_destroy(last_traced));
  send_and_finish(queue_for("after"), 30);
  CHECK(hsa_queue_destroy(untraced));
}

void churn() {
  on_threads(16, [](int thread) {
    for (int round = 0; round < 8; ++round) {
      hsa_queue_t* queue = make_queue(gpu);
      const int count = 1 + thread * 8 + round;
      say("churned", queue->id, count, gettid());
      send_and_finish(queue, count);
      CHECK(hsa_queue_destroy(queue));
    }
  });
}

void cooperative() {
  hsa_queue_t* queues[2];
  for (hsa_queue_t*& queue : queues) {
    CHECK(hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_COOPERATIVE, nullptr, nullptr, UINT32_MAX,
                           UINT32_MAX, &queue));
  }
  say("same_handle", queues[0] == queues[1]);
  send_each(named("cooperative", queues[0]), 10);
  CHECK(hsa_queue_destroy(queues[0]));
  send_and_finish(queues[1], 10);
  CHECK(hsa_queue_destroy(queues[1]));
}

// Sends 5 packets that finish, a barrier that never opens, and 10 packets behind it.
hsa_queue_t* stuck_queue() {
  hsa_queue_t* queue = make_queue(gpu);
  send_and_finish(queue, 4);
  submit(queue, barrier({}, make_signal()));
  send_each(queue, 10);
  return queue;
}

void restart() {
  CHECK(hsa_queue_destroy(stuck_queue()));
  // Left alive, but idle: a GPU that still waited for a signal would fault once that is freed.
  send_and_finish(make_queue(gpu), 14);
  CHECK(hsa_shut_down());
  gpu = start();
  kernel = kernel_object(load(gpu), gpu, "stage");
  send_and_finish(make_queue(gpu), 100);
  CHECK(hsa_shut_down());
}

// Each GPU waits for the one before it, and gets its packets before that one does.
void chain() {
  const std::vector<hsa_agent_t> gpus = agents(HSA_DEVICE_TYPE_GPU);
  std::vector<hsa_signal_t> links;
  while (links.size() <= gpus.size()) links.push_back(make_signal());
  for (size_t number = gpus.size(); number-- > 0;) {
    kernel = kernel_object(load(gpus[number]), gpus[number]);
    hsa_queue_t* queue = make_queue(gpus[number]);
    submit(queue, barrier({}, links[number]));
    send_each(queue, 10);
    submit(queue, barrier(links[number + 1]));
  }
  hsa_signal_store_screlease(links.front(), 0);
  wait_for_zero(links.back());
}

void no_wait() { send_each(named("no_wait", make_queue(gpu, 1024)), 400); }

}  // namespace

int main(int, char** argv) {
  const std::map<std::string, void (*)()> scenes = {
      {"three", three},     {"crowd", crowd}, {"churn", churn},     {"cooperative", cooperative},
      {"restart", restart}, {"chain", chain}, {"no_wait", no_wait},
  };
  start_scenes();
  scenes.at(argv[1])();
}
