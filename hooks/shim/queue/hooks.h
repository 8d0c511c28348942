// The hooks on everything that takes a queue or a doorbell. Queues that are not ours pass through.
#pragma once

namespace rocproxy {

void hook_queue_lifetime();  // create and destroy
void hook_queue_submit();    // indices and doorbells: the hot path
void hook_queue_control();   // priority, masks and the like

}  // namespace rocproxy
