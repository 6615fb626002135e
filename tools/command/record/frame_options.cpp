#include "frame_options.hpp"

#include "../command_line.hpp"
#include "../units.hpp"
#include "game.hpp"

#include <injected/frame_calls.hpp>
#include <injected/longest_label.hpp>

namespace gputap::command {
namespace {

std::string option_for(const detail::frame_candidate& candidate) {
  if (!candidate.is_label) return "--frame-call " + candidate.name;
  std::string quoted;
  for (const char letter : candidate.name) quoted += letter == '\'' ? "'\\''" : std::string{letter};
  return "--frame-label '" + quoted + "'";
}

// The most frequent calls and labels, each with how often it was seen.
std::vector<std::string> options_for(std::vector<detail::frame_candidate> candidates) {
  constexpr int most_of_a_kind = 3;
  std::ranges::sort(candidates, [](const auto& a, const auto& b) {
    return std::tie(b.count, a.name) < std::tie(a.count, b.name);
  });
  std::vector<std::string> options;
  std::array<int, 2> taken{};
  for (const detail::frame_candidate& each : candidates) {
    if (each.name.empty() || ++taken[each.is_label ? 1 : 0] > most_of_a_kind) continue;
    options.push_back(detail::concat(option_for(each), " (seen at least ",
                                     format_count(each.count, "time"), ")"));
  }
  return options;
}

}  // namespace

result<> frame_options::check() const {
  if (call && label)
    return argument_error("--frame-call does not go with --frame-label", "Give one of them");
  if (label && (label->empty() || label->size() > injected::longest_label)) {
    return argument_error(detail::concat("--frame-label takes from 1 to ",
                                         std::to_string(injected::longest_label), " bytes"),
                          "Give the label's text, or its start and a *");
  }
  const std::vector<std::string> calls{injected::frame_call_names.begin(),
                                       injected::frame_call_names.end()};
  if (!call || std::ranges::count(calls, *call) != 0) return {};
  return argument_error("--frame-call `" + *call + "` is not a call that can make frames",
                        detail::suggest_names(*call, calls));
}

std::optional<error> frame_options::explain_none(const std::vector<process_capture>& captures,
                                                 std::string_view process) const {
  const auto first = std::ranges::find_if(
      captures, [&](const process_capture& each) { return is_of_process(each, process); });
  if (first == captures.end() || first->frames != 0) return std::nullopt;
  const process_capture& capture = *first;
  error why{{}, "record " + capture.info.process, "it drew no frame"};
  if (call) why.cause += ", since it never used " + *call;
  if (label) why.cause += ", since it had no label that matches `" + *label + "`";
  const std::vector<std::string> options = options_for(capture.candidates);
  if (std::ranges::count(capture.candidates, "", &detail::frame_candidate::name) != 0) {
    why.remedy = detail::concat("It swaps or presents, so leave out ",
                                call ? "--frame-call" : "--frame-label");
  } else if (!options.empty()) {
    if (!call && !label) why.cause += ", since it never swapped or presented";
    why.remedy = "Say what it does once a frame, with " + detail::join(options, " or ");
  } else {
    why.remedy = "Check its own output for an error, or record it for longer";
  }
  return why;
}

}  // namespace gputap::command
