// Makes a function's wrappers, one for each library, from one handler.
#pragma once

#include <array>
#include <utility>

#include "redirect/redirect.h"

namespace rocproxy::redirect {

template <auto kHandler>
struct Wrappers;

// The handler takes the library that was called, and then the function's own arguments.
template <typename Result, typename... Arguments, Result (*kHandler)(Library, Arguments...)>
struct Wrappers<kHandler> {
  template <Library kLibrary>
  static Result call(Arguments... arguments) {
    return kHandler(kLibrary, arguments...);
  }

  template <Library... kLibraries>
  static constexpr auto all(std::integer_sequence<Library, kLibraries...> /*unused*/) {
    return std::array{&call<kLibraries>...};
  }

  static void* address(const Function& /*function*/, Library library) {
    static constexpr auto kAll = all(std::make_integer_sequence<Library, kMostLibraries>());
    return reinterpret_cast<void*>(kAll[library]);
  }
};

template <auto kHandler>
inline constexpr auto kWrappers = &Wrappers<kHandler>::address;

}  // namespace rocproxy::redirect
