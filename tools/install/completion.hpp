// What a shell may offer for a word of the command line. The scripts in this folder ask each time.
#pragma once

#include <command/command_line.hpp>
#include <gputap/core/text.hpp>

#include <algorithm>

namespace gputap::command::completion {

inline std::string offer(std::string_view word, std::string_view help, std::string_view typed) {
  return word.starts_with(typed) ? detail::concat(word, "\t", help, "\n") : "";
}

// Null unless `name` is an option that takes a value.
inline const argument* option_with_value(const subcommand::description& chosen,
                                         std::string_view name) {
  for (const argument& one : chosen.arguments) {
    if (one.is_option() && !one.is_flag() && std::ranges::count(one.spellings(), name) != 0) {
      return &one;
    }
  }
  return nullptr;
}

inline std::string for_value(std::string_view placeholder) {
  if (placeholder == "DIR") return "folders\n";
  const bool is_file = placeholder == "FILE" || placeholder == "PATH" || placeholder == "SCENARIO";
  return is_file ? "files\n" : "words\n";
}

inline std::string for_subcommand(const subcommand::description& chosen,
                                  std::span<const std::string> before, std::string_view typed) {
  if (const auto dashes = std::ranges::find(before, "--"); dashes != before.end()) {
    return chosen.command != nullptr && dashes + 1 == before.end() ? "commands\n" : "files\n";
  }
  const argument* valued = option_with_value(chosen, before.back());
  if (valued == nullptr && typed.find('=') != std::string_view::npos) {
    valued = option_with_value(chosen, typed.substr(0, typed.find('=')));
  }
  if (valued != nullptr) return for_value(valued->placeholder);
  if (!typed.starts_with('-') && !std::ranges::all_of(chosen.arguments, &argument::is_option)) {
    return "files\n";
  }

  std::string answer = "words\n";
  for (const argument& one : chosen.arguments) {
    if (!one.is_option()) continue;
    for (const std::string& name : one.spellings()) answer += offer(name, one.help, typed);
  }
  if (chosen.command != nullptr) answer += offer("--", "The command follows", typed);
  return answer + offer("--help", "Print the help", typed);
}

// `words` follow the program's name, and the last is the one being typed. The answer's first line
// is `files`, `folders`, `commands` or `words`. Each further line is a word, a tab and its help.
inline std::string answer(std::span<const subcommand::description> subcommands,
                          std::span<const std::string> words) {
  std::string offers = "words\n";
  if (words.empty()) return offers;
  const std::string& typed = words.back();
  if (words.size() == 1 && typed.starts_with('-')) {
    return offers + offer("--help", "Print the help", typed) +
           offer("--version", "Print the version", typed);
  }
  for (const subcommand::description& one : subcommands) {
    if (words.size() == 1) {
      offers += offer(one.name, one.summary, typed);
    } else if (one.name == words.front()) {
      return for_subcommand(one, words.first(words.size() - 1), typed);
    }
  }
  return offers;
}

}  // namespace gputap::command::completion
