#include "forks.h"

#include <pthread.h>

#include "base/thread.h"
#include "feature_list.h"
#include "service.h"

namespace rocproxy {
namespace {

void in_forked_child() {
  service::forget();
  for_each_feature([](const Feature& feature) { feature.after_fork(); });
  this_thread = {};  // last, because the features may still read it
}

}  // namespace

void watch_forks() {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] { pthread_atfork(nullptr, nullptr, in_forked_child); });
}

}  // namespace rocproxy
