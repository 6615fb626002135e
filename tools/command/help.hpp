// The text of --help, made from the subcommands' own descriptions.
#pragma once

#include "command_line.hpp"
#include "layout.hpp"

#include <gputap/core/text.hpp>

#include <sstream>

namespace gputap::command::help {

inline constexpr std::size_t width = 80;

// The meaning is wrapped in its own column. A term that reaches that column gets a line to itself.
inline void print_entry(std::ostream& out, std::string_view term, std::string_view meaning,
                        std::size_t column) {
  std::ostringstream wrapped;
  print_paragraph(wrapped, meaning, column, 0, width);
  std::string text = wrapped.str();
  const std::string lead = detail::concat("  ", term);
  if (lead.size() + 2 > column) {
    out << lead << '\n' << text;
  } else {
    out << text.replace(0, lead.size(), lead);
  }
}

inline void print_examples(std::ostream& out, std::span<const example> examples) {
  out << "\nExamples:\n";
  for (const example& one : examples) {
    print_paragraph(out, one.purpose + ":", 2, 0, width);
    out << "    " << one.line << '\n';
  }
}

// `literal` marks what is typed as it stands, and `variable` what the user replaces. The words
// after `--` are left to the caller.
inline std::string usage_of(const subcommand::description& described, const auto& literal,
                            const auto& variable) {
  std::string usage = literal("gputap " + described.name) + " [" + variable("OPTIONS") + "]";
  for (const argument& one : described.arguments) {
    if (!one.is_option()) {
      usage += one.required ? " " + variable(one.names) : " [" + variable(one.names) + "]";
    } else if (one.required) {
      usage += " " + literal(one.spellings().front()) + " " + variable(one.placeholder);
    }
  }
  return usage;
}

inline std::string of_subcommand(const subcommand::description& described) {
  constexpr std::size_t column = 24;
  std::ostringstream out;
  print_paragraph(out, described.summary + ".", 0, 0, width);
  const auto plain = [](std::string_view text) { return std::string{text}; };
  out << "\nUsage: " << usage_of(described, plain, plain);
  if (described.command != nullptr) out << ' ' << described.command_usage;
  out << '\n';
  if (!std::ranges::all_of(described.arguments, &argument::is_option)) out << "\nArguments:\n";
  for (const argument& one : described.arguments) {
    if (!one.is_option()) print_entry(out, one.names, one.help + ".", column);
  }
  out << "\nOptions:\n";
  for (const argument& one : described.arguments) {
    if (!one.is_option()) continue;
    print_entry(out, one.is_flag() ? one.names : one.names + " " + one.placeholder, one.help + ".",
                column);
  }
  print_entry(out, "-h,--help", "Print this help.", column);
  if (std::ranges::count(described.arguments, "TIME", &argument::placeholder) != 0)
    out << "\nA TIME is a number with a unit, such as 500ms, 10s or 2min.\n";
  print_examples(out, described.examples);
  return out.str();
}

inline std::string of_command(std::span<const subcommand::description> subcommands) {
  constexpr std::size_t column = 13;
  std::ostringstream out;
  out << "gputap shows what the GPU did, and why a frame was slow.\n"
         "\n"
         "Usage: gputap SUBCOMMAND [OPTIONS]\n"
         "       gputap --version\n"
         "\n"
         "To find a stutter, record your app to a capture file, and read its report:\n"
         "    gputap record -o run.gputap -- ./my-game\n"
         "    gputap report run.gputap\n"
         "\n"
         "Subcommands:\n";
  for (const subcommand::description& one : subcommands)
    print_entry(out, one.name, one.summary + ".", column);
  out << "\n`gputap SUBCOMMAND --help` gives a subcommand's options, with examples.\n";
  return out.str();
}

}  // namespace gputap::command::help
