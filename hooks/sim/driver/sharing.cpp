#include "driver/sharing.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/random.h>

#include <array>
#include <bit>
#include <cerrno>
#include <cstring>
#include <string>

#include "base/notice.h"

namespace rocproxy::sim {
namespace {

constexpr unsigned kKeyBits = 44;

// The 16 bytes of amdkfd's IPC handle. The importer reaches the file through /proc, which Linux
// allows only to the same user.
struct IpcHandle {
  uint64_t key : kKeyBits;
  uint64_t fd : 20;
  uint64_t page : 42;
  uint64_t pid : 22;
};

uint64_t random_key() {
  uint64_t bits = 0;
  if (getrandom(&bits, sizeof bits, GRND_NONBLOCK) != sizeof bits) bits = now() * getpid();
  return bits % (1ULL << kKeyBits) | 1;
}

// A wrong handle may lead to any file, which must not be opened.
bool is_memory_file(const Descriptor& path) {
  const std::string link = "/proc/self/fd/" + std::to_string(path.get());
  std::array<char, 64> target{};
  return readlink(link.c_str(), target.data(), target.size() - 1) > 0 &&
         target.data() == std::string("/memfd:") + MemoryFile::kName + " (deleted)";
}

template <class Map>
auto find_living(const Map& map, const typename Map::key_type& key) {
  const auto found = map.find(key);
  return found == map.end() ? nullptr : found->second.lock();
}

template <class Map>
void prune(Map& map) {
  std::erase_if(map, [](const auto& entry) { return entry.second.expired(); });
}

}  // namespace

std::optional<SharedName> Sharing::publish(const std::shared_ptr<Pages>& pages) {
  if (!pages) return std::nullopt;
  if (pages->file().is_ours()) {
    if (!pages->file().begin_sharing()) return std::nullopt;
    if (key_ == 0) key_ = random_key();
    pages->header().key = key_;
  }
  const SharedName name{pages->header().key, pages->header_offset()};
  shared_[name] = pages;
  return name;
}

std::shared_ptr<Pages> Sharing::known(SharedName name) const { return find_living(shared_, name); }

std::shared_ptr<Pages> Sharing::attach(SharedName name, const Descriptor& path) {
  auto file = find_living(files_, name.key);
  if (!file && is_memory_file(path)) {
    Descriptor opened = MemoryFile::reopen(path.get(), O_RDWR);
    if (opened) file = std::make_shared<MemoryFile>(std::move(opened), MemoryFile::Whose::kPeers);
  }
  if (!file) {
    notice(
        "cannot import memory. Its exporter must be a living process of the same user, which this "
        "one can see in /proc.");
    return nullptr;
  }
  auto pages = Pages::attach(file, name.offset, name.key);
  if (!pages) {
    notice("cannot import memory that its exporter has freed.");
    return nullptr;
  }
  files_[name.key] = file;
  shared_[name] = pages;
  return pages;
}

int Sharing::export_handle(kfd::ExportIpcHandle& request) {
  const auto pages = memory_.pages_of(request.handle);
  const auto name = publish(pages);
  if (!name) return EINVAL;
  IpcHandle handle{};
  handle.key = name->key;
  handle.fd = pages->file().fd();
  handle.page = name->offset / kPageBytes;
  handle.pid = getpid();
  request.share_handle = std::bit_cast<decltype(request.share_handle)>(handle);
  pages->header().ipc_flags = request.flags;
  return 0;
}

int Sharing::import_handle(kfd::ImportIpcHandle& request) {
  const auto handle = std::bit_cast<IpcHandle>(request.share_handle);
  const SharedName name{handle.key, uint64_t{handle.page} * kPageBytes};
  auto pages = known(name);
  if (!pages) {
    const std::string link =
        "/proc/" + std::to_string(handle.pid) + "/fd/" + std::to_string(handle.fd);
    pages = attach(name, Descriptor(open(link.c_str(), O_PATH | O_CLOEXEC)));
  }
  if (!pages) return EINVAL;
  request.mmap_offset = mmap_offset(pages);
  request.flags = pages->header().ipc_flags;
  return memory_.adopt(pages, request.va_addr, request.handle);
}

int Sharing::export_dmabuf(kfd::ExportDmabuf& request) {
  sweep_dmabufs();
  auto pages = memory_.pages_of(request.handle);
  const auto name = publish(pages);
  if (!name) return EINVAL;
  auto dmabuf = Dmabuf::make(*name, pages->file().fd(), (request.flags & O_CLOEXEC) != 0);
  if (!dmabuf) return errno;
  request.dmabuf_fd = dmabuf->exported.release();
  dmabufs_.push_back({std::move(dmabuf->watch), std::move(pages)});
  return 0;
}

std::shared_ptr<Pages> Sharing::pages_of_dmabuf(int fd) {
  const auto contents = DmabufContents::read(fd);
  if (!contents) return nullptr;
  auto pages = known(contents->name);
  return pages ? pages : attach(contents->name, contents->path);
}

int Sharing::describe_dmabuf(kfd::DmabufInfo& request) {
  described_ = pages_of_dmabuf(request.dmabuf_fd);
  if (!described_) return EINVAL;
  const Pages::Header& header = described_->header();
  request.size = described_->size();
  request.gpu_id = gpu_id(header.owner.gpu);
  request.flags = header.flags;
  const uint32_t size = std::min<uint32_t>(header.metadata.size_metadata, drm::kMetadataBytes);
  const uint32_t room = std::exchange(request.metadata_size, size);
  if (request.metadata_ptr == nullptr) return 0;
  if (room < size) return EINVAL;
  std::memcpy(request.metadata_ptr, header.metadata.umd_metadata.data(), size);
  return 0;
}

int Sharing::import_dmabuf(kfd::ImportDmabuf& request) {
  const auto pages = pages_of_dmabuf(request.dmabuf_fd);
  described_.reset();
  return pages ? memory_.adopt(pages, request.va_addr, request.handle) : EINVAL;
}

uint32_t Sharing::open_object(int dmabuf) {
  auto pages = pages_of_dmabuf(dmabuf);
  if (!pages) return 0;
  do {
    ++last_object_;
  } while (last_object_ == 0 || !objects_.try_emplace(last_object_, pages).second);
  return last_object_;
}

std::shared_ptr<Pages> Sharing::object(uint32_t number) const {
  const auto found = objects_.find(number);
  return found == objects_.end() ? nullptr : found->second;
}

uint64_t Sharing::mmap_offset(const std::shared_ptr<Pages>& pages) {
  if (pages->file().is_ours()) return pages->offset();
  mappable_[next_offset_] = pages;
  return std::exchange(next_offset_, next_offset_ + pages->size());
}

std::optional<Sharing::Location> Sharing::locate(uint64_t mmap_offset, uint64_t size) const {
  const auto after = mappable_.upper_bound(mmap_offset);
  if (after == mappable_.begin()) return std::nullopt;
  const auto pages = std::prev(after)->second.lock();
  const uint64_t within = mmap_offset - std::prev(after)->first;
  if (!pages || within > pages->size() || size > pages->size() - within) return std::nullopt;
  return Location{pages->file().fd(), pages->offset() + within};
}

void Sharing::sweep_dmabufs() {
  std::erase_if(dmabufs_, [](const OpenDmabuf& dmabuf) {
    pollfd watch{dmabuf.watch.get(), 0, 0};
    return poll(&watch, 1, 0) > 0;
  });
}

void Sharing::sweep() {
  sweep_dmabufs();
  memory_.sweep();
  prune(files_);
  for (const auto& [key, file] : files_) file.lock()->sweep();
  // Only once they have doubled, so that the time for each entry is constant.
  if (shared_.size() + mappable_.size() <= 2 * entries_after_pruning_) return;
  prune(shared_);
  prune(mappable_);
  entries_after_pruning_ = shared_.size() + mappable_.size();
}

}  // namespace rocproxy::sim
