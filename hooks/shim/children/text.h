// Builds strings in memory that the caller provides. It is safe between vfork and exec.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>

namespace rocproxy::children {

// What does not fit is cut off.
class Text {
 public:
  explicit Text(std::span<char> memory)
      : start_(memory.data()), end_(start_), last_(&memory.back()) {}

  Text& operator<<(std::string_view more) {
    end_ = std::copy_n(more.data(), std::min<size_t>(more.size(), last_ - end_), end_);
    return *this;
  }

  Text& operator<<(int64_t number) {
    if (const auto [end, error] = std::to_chars(end_, last_, number); error == std::errc{}) {
      end_ = end;
    }
    return *this;
  }

  // Ends the string and returns it. What is added next starts another.
  char* finish() {
    *end_ = '\0';
    end_ = std::min(end_ + 1, last_);
    return std::exchange(start_, end_);
  }

 private:
  char* start_;
  char* end_;
  char* last_;
};

// Removes the first item from a list and returns it. It may be empty.
inline std::string_view take_item(std::string_view& list, std::string_view separators) {
  const std::string_view item(list.data(), std::min(list.find_first_of(separators), list.size()));
  list.remove_prefix(std::min(item.size() + 1, list.size()));
  return item;
}

// The last part of a path.
inline std::string_view file_name(std::string_view path) {
  path.remove_prefix(path.rfind('/') + 1);
  return path;
}

}  // namespace rocproxy::children
