#include "culprit_wording.hpp"

#include "../units.hpp"
#include "wording.hpp"

#include <fmt/core.h>

#include <ranges>

namespace gputap::command {
namespace {

using detail::culprit_detail;
using detail::stack_frame;

constexpr std::size_t most_callers = 3;

// What a thread was doing, as in "waiting for a lock". Empty for plain work.
std::string_view doing(std::string_view activity) {
  static constexpr std::pair<std::string_view, std::string_view> phrases[]{
      {"compile", "compiling shaders"},
      {"upload", "uploading to the GPU"},
      {"readback", "reading back from the GPU"},
      {"allocate", "allocating or freeing memory"},
      {"swapchain", "changing the swapchain"},
      {"gpu_wait", "waiting for the GPU"},
      {"present", "waiting to present"},
      {"driver", "in the driver"},
      {"file", "using a file"},
      {"pipe", "waiting on a pipe"},
      {"socket", "waiting on a socket"},
      {"event", "waiting for an event"},
      {"child", "waiting for a child process"},
      {"lock", "waiting for a lock"},
      {"sleep", "sleeping"},
      {"page_faults", "taking page faults"}};
  const auto* const found =
      std::ranges::find(phrases, activity, [](const auto& each) { return each.first; });
  return found == std::end(phrases) ? activity : found->second;
}

// "Material::load (material.cpp:120)", or "inflate (libz.so.1)".
std::string place_of(const stack_frame& frame) {
  std::string function = shortened(frame.function, 80);
  if (!frame.has_name) return function;
  if (frame.line == 0 || !frame.is_own) return fmt::format("{} ({})", function, frame.module);
  return fmt::format("{} ({}:{})", function, frame.file.substr(frame.file.rfind('/') + 1),
                     frame.line);
}

bool is_template_of_library(const stack_frame& frame) {
  return frame.owner == detail::module_owner::app && !frame.is_own;
}

bool is_runtime(const stack_frame& frame) {
  return !frame.is_own &&
         (frame.module.starts_with("libc.so") || frame.module.starts_with("libstdc++") ||
          frame.module == "[vdso]" || is_template_of_library(frame));
}

// Where it was inside the libraries that the app had called. Empty if it was in its own code. Of
// the C and C++ libraries, only the function that was called is of interest.
std::string library_in(std::span<const stack_frame> stack) {
  const std::span inside{stack.begin(), std::ranges::find_if(stack, &stack_frame::is_own)};
  const auto library = std::ranges::find_if_not(inside, is_runtime);
  const auto named = std::find_if(library, inside.end(), [](const stack_frame& one) {
    return one.has_name && !is_runtime(one);
  });
  if (named != inside.end()) return place_of(*named);
  if (library != inside.end()) return library->module.empty() ? library->function : library->module;
  for (const stack_frame& frame : inside | std::views::reverse) {
    if (!is_template_of_library(frame)) return frame.has_name ? place_of(frame) : frame.module;
  }
  return {};
}

std::vector<std::string> own_places(std::span<const stack_frame> stack, std::string_view origin) {
  std::vector<std::string> places;
  std::string_view before;
  bool lacks_origin = !origin.empty();
  for (const stack_frame& frame : stack) {
    if (!frame.is_own || std::exchange(before, frame.function) == frame.function) continue;
    const bool is_origin = lacks_origin && frame.function == origin;
    if (places.size() <= most_callers || is_origin) places.push_back(place_of(frame));
    lacks_origin &= !is_origin;
  }
  return places;
}

// "reading ~/save.dat", where the call and the path are known.
std::string action_of(std::string_view activity, std::string_view call, std::string_view path) {
  if (path.empty() || activity != "file") return std::string{doing(activity)};
  const auto has = [&](std::string_view word) { return call.find(word) != std::string_view::npos; };
  return fmt::format("{} {}",
                     has("read")                   ? "reading"
                     : has("write") || has("sync") ? "writing"
                                                   : "using",
                     shortened(path, 200));
}

// The places that lead to it, innermost first. A system call or a driver's says which library.
std::vector<std::string> places_of(const detail::culprit& culprit) {
  const culprit_detail& known = *culprit.detail;
  std::vector<std::string> places = own_places(known.stack, known.origin);
  const std::string library = library_in(known.stack);
  const bool adds_to_call =
      places.empty() ||
      (known.call.empty() && culprit.activity != "compile" && culprit.activity != "driver");
  if (!library.empty() && !known.calls && adds_to_call) places.insert(places.begin(), library);
  return places;
}

std::string called_from(std::span<const std::string> places) {
  return places.empty() ? "" : "from " + detail::join(places, ", from ");
}

// A line on what it did, and perhaps one on its callers.
void tell_of_thread(const detail::culprit& culprit, const std::string& lead,
                    std::vector<std::string>& lines) {
  const std::string in_scope =
      culprit.scope.empty() ? "" : " in scope " + quoted_name(culprit.scope);
  if (culprit.detail == nullptr) {
    const std::string_view action = culprit.activity.empty() ? "busy" : doing(culprit.activity);
    lines.push_back(detail::concat(lead, action, in_scope));
    return;
  }
  const culprit_detail& known = *culprit.detail;
  const std::string action =
      culprit.activity.empty() ? "running" : action_of(culprit.activity, known.call, known.path);
  std::vector<std::string> places = places_of(culprit);
  std::string line = lead + action;
  if (known.calls) {
    line += fmt::format(", {:.1f} ms in {} of {}", known.ns.value_or(0) / 1e6,
                        format_count(*known.calls, "call"), known.call);
    if (known.bytes) line += " for " + format_quantity(static_cast<double>(*known.bytes), "bytes");
    if (!known.object.empty())
      line += fmt::format(", {}on {}", *known.calls > 1 ? "the longest " : "",
                          quoted_name(known.object));
  } else {
    line += fmt::format(" for about {:.0f} ms", known.ns.value_or(0) / 1e6);
    if (!places.empty()) {
      line += (culprit.activity == "driver" || culprit.activity == "compile" ? ", in a call from "
                                                                             : " in ") +
              places.front();
      places.erase(places.begin());
    }
  }
  lines.push_back(line + in_scope);
  if (!places.empty()) lines.push_back(called_from(places));
}

bool has_detail(const detail::culprit& culprit) {
  for (const detail::culprit* at = &culprit; at != nullptr; at = at->waited_for.get()) {
    if (at->detail != nullptr) return true;
  }
  return false;
}

}  // namespace

std::vector<std::string> tell_of(const detail::culprit& culprit) {
  std::vector<std::string> lines;
  if (!has_detail(culprit)) return lines;
  tell_of_thread(culprit, "", lines);
  for (const detail::culprit* at = culprit.waited_for.get(); at != nullptr;
       at = at->waited_for.get())
    tell_of_thread(*at, fmt::format("while thread {} was ", quoted_name(at->thread)), lines);
  return lines;
}

std::string name_of(const detail::culprit& culprit) {
  const detail::culprit& last = culprit.last();
  if (last.detail == nullptr) return {};
  const culprit_detail& known = *last.detail;
  std::string text =
      last.activity.empty() ? "work" : action_of(last.activity, known.call, known.path);
  std::vector<std::string> places = places_of(last);
  if (known.calls) places.insert(places.begin(), known.call);
  const bool is_called = !known.calls && (last.activity == "driver" || last.activity == "compile");
  if (!places.empty()) text += (is_called ? ", from " : " in ") + places.front();
  if (places.size() > 1)
    text += ", " +
            called_from(std::span{places}.subspan(1, std::min<std::size_t>(places.size() - 1, 2)));
  return &last == &culprit ? text : detail::concat(text, ", on thread ", quoted_name(last.thread));
}

std::string state_of(const thread_stack& stack) {
  if (stack.holder != 0)
    return fmt::format("waiting for a mutex that thread {} holds", stack.holder);
  if (stack.activity.empty()) return stack.is_asleep ? "asleep" : "running";
  return detail::concat(action_of(stack.activity, stack.call, stack.path),
                        stack.call.empty() ? "" : " (" + stack.call + ")");
}

std::string tell_of(const thread_stack& stack) {
  std::vector<std::string> places = own_places(stack.frames, {});
  const std::string library = library_in(stack.frames);
  if (!library.empty() && (stack.call.empty() || places.empty()))
    places.insert(places.begin(), library);
  return detail::concat(state_of(stack), places.empty() ? "" : " in ",
                        detail::join(places, ", from "));
}

std::vector<std::string> lines_of(std::span<const stack_frame> frames, bool is_whole) {
  if (!is_whole && std::ranges::any_of(frames, &stack_frame::is_own)) {
    while (is_runtime(frames[0]) && is_runtime(frames[1]) && !is_template_of_library(frames[1]))
      frames = frames.subspan(1);
    while (!frames.back().is_own) frames = frames.first(frames.size() - 1);
  }
  std::vector<std::string> lines;
  for (const stack_frame& frame : frames) {
    if (!is_whole && is_template_of_library(frame)) continue;
    const bool is_nameless = !is_whole && !frame.has_name && !frame.is_own && !frame.module.empty();
    std::string line = is_nameless ? frame.module : place_of(frame);
    if (!is_nameless || lines.empty() || lines.back() != line) lines.push_back(std::move(line));
  }
  return lines;
}

std::vector<std::string> first_lines_of(std::span<const detail::stack_frame> frames) {
  constexpr std::size_t most_lines = 12;
  std::vector<std::string> lines = lines_of(frames, /*is_whole=*/false);
  if (lines.size() <= most_lines) return lines;
  lines.resize(most_lines);
  lines.emplace_back("...");
  return lines;
}

std::string heading_of(const thread_stack& stack) {
  return fmt::format("~{:.0f} ms in thread {} {}, {}", stack.ns / 1e6, stack.tid,
                     quoted_name(stack.thread), state_of(stack));
}

}  // namespace gputap::command
