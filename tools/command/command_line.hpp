// How a subcommand declares its arguments. Only command_line.cpp sees CLI11, which is slow to
// compile.
#pragma once

#include <gputap/core/result.hpp>

#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

namespace gputap::command {

inline constexpr int exit_success = 0;
inline constexpr int exit_gate_failed = 1;  // A regression, or a budget that is not met.
inline constexpr int exit_error = 2;

struct argument {
  std::string names;  // "CAPTURE" is positional; "-o,--output" is an option.
  // A list takes one value each time that its option is given.
  std::variant<bool*, std::string*, std::optional<std::string>*, std::vector<std::string>*> target;
  std::string help;           // Whole sentences, without the last full stop.
  std::string placeholder{};  // For an option's value.
  bool required = false;

  bool is_option() const { return names.starts_with('-'); }
  bool is_flag() const { return std::holds_alternative<bool*>(target); }
  std::vector<std::string> spellings() const;  // Each of `names`.
};

inline error argument_error(std::string_view cause, std::string_view remedy) {
  return detail::make_error(std::errc::invalid_argument, "use these arguments", cause, remedy);
}

// A command line that --help shows.
struct example {
  std::string purpose;
  std::string line;
};

class subcommand {
 public:
  struct description {
    std::string name;
    std::string summary;
    std::vector<argument> arguments;  // They point into the subcommand.
    std::vector<example> examples;
    std::vector<std::string>* command = nullptr;  // Takes the words after `--`, untouched.
    std::string command_usage{};                  // How --help shows those words.
  };

  virtual ~subcommand() = default;
  virtual description describe() = 0;

  // Called once the arguments are filled in. Gives the exit status.
  virtual result<int> run() = 0;
};

// Runs the subcommand that the arguments name, or prints the help or the version.
// `__complete` and `__manual` answer the files of tools/install, and are not a public interface.
result<int> run_command_line(std::span<const std::unique_ptr<subcommand>> subcommands, int argc,
                             const char* const* argv);

}  // namespace gputap::command
