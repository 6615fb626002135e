// A capture's call stacks, as lists of functions.
#pragma once

#include <analysis/verdict/verdict.hpp>
#include <gputap/core/text.hpp>

#include <charconv>
#include <map>

namespace gputap::inline v2::detail {

class stack_table {
 public:
  // One place in a function.
  struct entry {
    std::uint32_t function = 0;  // The same number wherever in that function it is.
    std::uint32_t frame = 0;
  };

  // Each is false for a record that refers to one that has not come, or is past a limit.
  bool add(const code_module& module) {
    modules_.push_back(module);
    return true;
  }

  bool add(const code_place& place) {
    if (place.module >= modules_.size() || place.locations.size() > deepest) return false;
    const code_module& module = modules_[place.module];
    std::vector<entry>& entries = places_.emplace_back();
    for (const source_location& at : place.locations) {
      if (!at.function.empty()) entries.push_back(add_frame(module, at, /*has_name=*/true));
    }
    if (entries.empty()) entries.push_back(add_frame(module, {unnamed(module, place)}, false));
    return true;
  }

  bool add(const call_stack& stack) {
    if (stack.places.size() > deepest) return false;
    stacks_.push_back(stack.places);
    // The first function of every thread is the C library's start-up code, wherever that lies.
    if (stack.is_whole && stack.places.size() > 1) stacks_.back().pop_back();
    return std::ranges::all_of(stack.places,
                               [&](std::uint32_t one) { return one < places_.size(); });
  }

  std::size_t size() const noexcept { return stacks_.size(); }

  // Innermost first.
  std::vector<entry> entries(std::uint32_t stack) const {
    std::vector<entry> all;
    for (const std::uint32_t place : stacks_[stack]) {
      if (all.size() < deepest) all.insert(all.end(), places_[place].begin(), places_[place].end());
    }
    return all;
  }

  // Each once, however often it recurs.
  std::vector<std::uint32_t> functions(std::uint32_t stack) const {
    std::vector<std::uint32_t> all;
    for (const entry& one : entries(stack)) all.push_back(one.function);
    std::ranges::sort(all);
    all.erase(std::unique(all.begin(), all.end()), all.end());
    return all;
  }

  const stack_frame& operator[](const entry& one) const { return frames_[one.frame]; }

  std::vector<stack_frame> frames(std::uint32_t stack) const {
    std::vector<stack_frame> all;
    for (const entry& one : entries(stack)) all.push_back(frames_[one.frame]);
    return all;
  }

 private:
  static constexpr std::size_t deepest = 256;
  static constexpr std::size_t longest_name = 1024;

  static std::string_view name_of(const code_module& module) {
    return module.name().substr(0, longest_name);
  }

  static std::string unnamed(const code_module& module, const code_place& place) {
    if (module.path.empty()) return "generated code";
    std::array<char, 16> digits{};
    const char* const end =
        std::to_chars(digits.data(), digits.data() + digits.size(), place.function_address, 16).ptr;
    return concat(name_of(module), "+0x", std::string_view{digits.data(), end});
  }

  static bool is_standard_library(const source_location& at) {
    return at.function.starts_with("std::") || at.function.starts_with("__gnu_cxx::") ||
           at.function.starts_with("gputap::") || at.file.starts_with("/usr/include/") ||
           at.file.starts_with("/usr/lib/");
  }

  entry add_frame(const code_module& module, const source_location& at, bool has_name) {
    const stack_frame& frame = frames_.emplace_back(
        stack_frame{at.function.substr(0, longest_name), std::string{name_of(module)},
                    at.file.substr(0, longest_name), at.line, module.owner, has_name,
                    module.owner == module_owner::app && !is_standard_library(at)});
    // Without unwind tables nothing says where a function begins, so all of the module is one.
    const std::string function = module.owner == module_owner::nobody ? "" : frame.function;
    return {functions_.try_emplace({frame.module, function}, functions_.size()).first->second,
            static_cast<std::uint32_t>(frames_.size() - 1)};
  }

  std::vector<code_module> modules_;
  std::vector<stack_frame> frames_;
  std::map<std::pair<std::string, std::string>, std::uint32_t> functions_;
  std::vector<std::vector<entry>> places_;
  std::vector<std::vector<std::uint32_t>> stacks_;
};

}  // namespace gputap::inline v2::detail
