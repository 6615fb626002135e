#include "command_line.hpp"

#include "help.hpp"
#include "output.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <install/completion.hpp>
#include <install/manual.hpp>

namespace gputap::command {
namespace {

void declare(CLI::App& parser, const argument& wanted) {
  if (bool* const* flag = std::get_if<bool*>(&wanted.target)) {
    parser.add_flag(wanted.names, **flag, wanted.help);
    return;
  }
  CLI::Option* option = nullptr;
  if (auto* const* list = std::get_if<std::vector<std::string>*>(&wanted.target)) {
    option = parser.add_option(wanted.names, **list, wanted.help)->allow_extra_args(false);
  } else if (auto* const* maybe = std::get_if<std::optional<std::string>*>(&wanted.target)) {
    const auto keep = [to = *maybe](const std::string& value) { *to = value; };
    option = parser.add_option_function<std::string>(wanted.names, keep, wanted.help);
  } else {
    option = parser.add_option(wanted.names, *std::get<std::string*>(wanted.target), wanted.help);
  }
  option->type_name(wanted.placeholder)->required(wanted.required);
}

result<int> print(const std::string& text) {
  output out = output::standard();
  out.stream() << text;
  if (const result<> written = out.commit(); !written) return written.error();
  return exit_success;
}

error usage_error(const CLI::App& parser, std::string_view cause) {
  std::string called = parser.get_name();
  for (const CLI::App* chosen : parser.get_subcommands()) called += " " + chosen->get_name();
  return argument_error(cause, "See `" + called + " --help`");
}

// Empty unless the subcommand was given a long option that it does not have.
std::optional<error> unknown_option(const CLI::App& chosen) {
  std::vector<std::string> known;
  for (const CLI::Option* option : chosen.get_options()) {
    for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
  }
  for (const std::string& word : chosen.remaining()) {
    const std::string name = word.substr(0, word.find('='));
    if (!name.starts_with("--") || name == "--" || std::ranges::count(known, name) != 0) continue;
    return argument_error(detail::concat(chosen.get_name(), " has no option `", name, "`"),
                          detail::suggest_names(name, known));
  }
  return std::nullopt;
}

// Empty unless the subcommand runs a command, and was given one without the `--` before it.
std::optional<error> missing_dashes(const CLI::App& chosen,
                                    const subcommand::description& described) {
  const std::vector<std::string> left = chosen.remaining();
  if (described.command == nullptr || !described.command->empty() || left.empty() ||
      left[0].starts_with('-') || !std::ranges::all_of(described.arguments, &argument::is_option))
    return std::nullopt;
  return argument_error(
      "`" + left[0] + "` was not expected",
      detail::concat("If it is the command to run, put `--` before it, as in `gputap ",
                     described.name, " -- ", left[0], "`"));
}

}  // namespace

std::vector<std::string> argument::spellings() const { return CLI::detail::split(names, ','); }

result<int> run_command_line(std::span<const std::unique_ptr<subcommand>> subcommands, int argc,
                             const char* const* argv) {
  std::vector<subcommand::description> descriptions;
  for (const std::unique_ptr<subcommand>& one : subcommands)
    descriptions.push_back(one->describe());
  const std::string_view first = argc > 1 ? argv[1] : "";
  if (first == "__complete") {
    return print(completion::answer(descriptions, std::vector<std::string>{argv + 2, argv + argc}));
  }
  if (first == "__manual") {
    std::string sections;
    for (const subcommand::description& one : descriptions) sections += manual::section_of(one);
    return print(sections);
  }

  CLI::App parser{"", "gputap"};
  parser.set_version_flag("--version", "gputap " GPUTAP_VERSION);
  parser.require_subcommand(0, 1);
  std::vector<std::string> names;
  for (const subcommand::description& described : descriptions) {
    names.push_back(described.name);
    CLI::App* own = parser.add_subcommand(described.name, described.summary);
    for (const argument& wanted : described.arguments) declare(*own, wanted);
    if (described.command != nullptr && described.name == first) {
      const char* const* dashes = std::find(argv, argv + argc, std::string_view{"--"});
      if (dashes != argv + argc) described.command->assign(dashes + 1, argv + argc);
      argc = static_cast<int>(dashes - argv);
    }
  }

  const auto description_of = [&](const CLI::App& chosen) -> const subcommand::description& {
    return *std::ranges::find(descriptions, chosen.get_name(), &subcommand::description::name);
  };
  try {
    parser.parse(argc, argv);
  } catch (const CLI::CallForVersion&) {
    return print(parser.version() + "\n");
  } catch (const CLI::Success&) {
    const std::vector<CLI::App*> chosen = parser.get_subcommands();
    return print(chosen.empty() ? help::of_command(descriptions)
                                : help::of_subcommand(description_of(*chosen.front())));
  } catch (const CLI::ParseError& failure) {
    for (const CLI::App* chosen : parser.get_subcommands()) {
      if (const std::optional<error> bare = missing_dashes(*chosen, description_of(*chosen)))
        return *bare;
      if (const std::optional<error> unknown = unknown_option(*chosen)) return *unknown;
    }
    const std::vector<std::string> left = parser.remaining();
    if (!parser.get_subcommands().empty() || left.empty() || left[0].starts_with('-')) {
      return usage_error(parser, failure.what());
    }
    return argument_error(
        "there is no subcommand `" + left[0] + "`",
        detail::suggest_names(left[0], names) + ". `gputap --help` describes them all");
  }
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (parser.got_subcommand(names[i])) return subcommands[i]->run();
  }
  return usage_error(parser, "a subcommand is needed, one of " + detail::join(names, ", "));
}

}  // namespace gputap::command
