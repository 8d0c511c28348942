#include "spool/writer.h"

#include "base/clock.h"

namespace rocproxy::spool {

bool Writer::advance(const Chunk& label, uint32_t bytes) noexcept {
  // On a full disk, asking again for every record would slow the program to a crawl.
  constexpr int64_t kRetryPause = clock::kMillisecond;
  close();
  if (retry_at_ != 0 && clock::nanoseconds() < retry_at_) return false;
  chunk_ = open_chunk(label, bytes);
  if (chunk_.entry == nullptr) {
    retry_at_ = clock::nanoseconds() + kRetryPause;
    return false;
  }
  retry_at_ = 0;
  cursor_ = chunk_.bytes;
  end_ = cursor_ + bytes;
  return true;
}

void Writer::close() noexcept {
  if (chunk_.entry == nullptr) return;
  commit();
  close_chunk(chunk_);
  chunk_ = {};
  cursor_ = end_ = nullptr;
}

}  // namespace rocproxy::spool
