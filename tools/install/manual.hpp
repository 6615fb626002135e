// The part of the man page that comes from the subcommands' own descriptions.
#pragma once

#include <command/help.hpp>
#include <gputap/core/text.hpp>

namespace gputap::command::manual {

// Text in backquotes becomes bold.
inline std::string roff(std::string_view text) {
  std::string escaped = text.starts_with('.') ? "\\&" : "";
  bool is_bold = false;
  for (const char letter : text) {
    if (letter == '`') {
      is_bold = !is_bold;
      escaped += is_bold ? "\\fB" : "\\fR";
    } else if (letter == '-') {
      escaped += "\\-";
    } else if (letter == '\'') {
      escaped += "\\(aq";
    } else if (letter == '\\') {
      escaped += "\\e";
    } else {
      escaped += letter;
    }
  }
  return escaped;
}

inline std::string bold(std::string_view text) { return "\\fB" + roff(text) + "\\fR"; }
inline std::string italic(std::string_view text) { return "\\fI" + roff(text) + "\\fR"; }

inline std::string term_of(const argument& one) {
  const std::string names = detail::join(one.spellings(), ", ");
  if (!one.is_option()) return italic(names);
  return one.is_flag() ? bold(names) : bold(names) + " " + italic(one.placeholder);
}

inline std::string section_of(const subcommand::description& described) {
  std::string usage = help::usage_of(described, bold, italic);
  std::string list;
  for (const argument& one : described.arguments)
    list += detail::concat(".TP\n", term_of(one), "\n", roff(one.help), ".\n");
  if (described.command != nullptr) usage += " " + roff(described.command_usage);
  for (const example& one : described.examples)
    list += detail::concat(".PP\n", roff(one.purpose), ":\n.IP\n.nf\n", roff(one.line), "\n.fi\n");
  return detail::concat(".SS ", roff(described.name), "\n", usage, "\n.PP\n",
                        roff(described.summary), ".\n", list);
}

}  // namespace gputap::command::manual
