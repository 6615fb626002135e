// Which slow frames are the same problem, within a run and from one run to another.
#pragma once

#include <analysis/verdict/verdict.hpp>
#include <gputap/core/text.hpp>

namespace gputap::inline v2::detail {

// The function that a stack is grouped by. A new one is best, since samples fall on different ones
// inside it. An interpreter's scripts all run under one function of the app's, so otherwise the
// library that was called counts too.
inline std::string function_key(const culprit_detail& known, std::string_view activity) {
  if (!known.origin.empty()) return known.origin;
  const stack_frame* const own = known.own_frame();
  std::string_view library;
  if (!known.stack.empty() && own != known.stack.data())
    library = own == nullptr ? known.stack.front().module : own[-1].module;
  if (library.starts_with("libc.so") || library == "[vdso]") library = {};
  return concat(own == nullptr ? "" : own->function, activity, library);
}

inline std::string key_in(const frame_verdict& verdict, const std::string& function) {
  const culprit& last = verdict.culprit.last();
  // A function may run in one frame and wait in the next.
  const std::string_view cause = function.empty() ? words_for(verdict.cause).key : "";
  const std::string_view subject = function.empty() ? verdict.subject : last.scope;
  const std::array<std::string, 5> parts{std::string{cause}, std::string{subject}, function,
                                         last.client, std::string{last.throttle}};
  return join(parts, std::string(1, '\0'));
}

// Two slow frames are one problem if this is the same. It goes by the end of the chain of waits. A
// compile is the same problem wherever it is made.
inline std::string problem_key(const frame_verdict& verdict) {
  const culprit& last = verdict.culprit.last();
  if (last.detail != nullptr && last.activity == "compile") return "compile";
  return key_in(verdict, last.detail == nullptr ? "" : function_key(*last.detail, last.activity));
}

}  // namespace gputap::inline v2::detail
