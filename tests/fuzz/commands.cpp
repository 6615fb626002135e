#include "commands.hpp"

#include "targets.hpp"

#include <command/subcommands.hpp>

#include <sys/mman.h>
#include <unistd.h>
#include <nlohmann/json.hpp>

#include <cstdio>

namespace gputap::fuzz {
namespace {

// Takes standard output and the `stderr` stream. Descriptor 2 is left to the sanitizers.
class redirection {
 public:
  explicit redirection(command_outcome& to) : to_{to} {
    std::fflush(stdout);
    ::dup2(out_.descriptor(), STDOUT_FILENO);
    stderr = ::open_memstream(&warnings_, &warnings_size_);
  }
  redirection(const redirection&) = delete;
  redirection& operator=(const redirection&) = delete;
  ~redirection() {
    std::fclose(std::exchange(stderr, real_errors_));
    ::dup2(real_out_, STDOUT_FILENO);
    ::close(real_out_);
    to_.out = out_.bytes();
    to_.warnings.assign(warnings_, warnings_size_);
    std::free(warnings_);
  }

 private:
  command_outcome& to_;
  memory_file out_;
  int real_out_ = ::dup(STDOUT_FILENO);
  std::FILE* real_errors_ = stderr;
  char* warnings_ = nullptr;
  std::size_t warnings_size_ = 0;
};

// `options` are flags, and `--name=value`.
void fill_in(command::subcommand& chosen, std::string_view options, const std::string& path) {
  const std::vector<command::argument> arguments = chosen.describe().arguments;
  for (const command::argument& each : arguments) {
    if (!each.names.starts_with('-')) *std::get<std::string*>(each.target) = path;
  }
  while (!options.empty()) {
    std::string_view value = detail::take_until(options, ' ');
    const std::string_view name = detail::take_until(value, '=');
    const auto found = std::ranges::find_if(
        arguments, [&](const command::argument& each) { return each.names.ends_with(name); });
    expect(found != arguments.end(), "the subcommand has that option");
    if (auto* const* flag = std::get_if<bool*>(&found->target)) {
      **flag = true;
    } else if (auto* const* text = std::get_if<std::string*>(&found->target)) {
      **text = value;
    } else if (auto* const* list = std::get_if<std::vector<std::string>*>(&found->target)) {
      (*list)->emplace_back(value);
    } else {
      *std::get<std::optional<std::string>*>(found->target) = value;
    }
  }
}

bool is_safe_text(std::string_view text) {
  while (!text.empty()) {
    const detail::code_point point = detail::first_code_point(text);
    if (!point.valid || (point.value != '\n' && detail::steers_terminal(point.value))) return false;
    text.remove_prefix(point.length);
  }
  return true;
}

}  // namespace

memory_file::memory_file(std::string_view bytes) : fd_{::memfd_create("input", MFD_CLOEXEC)} {
  expect(fd_ >= 0, "a file can be made in memory");
  write_at(0, bytes);
}

memory_file::~memory_file() { ::close(fd_); }

void memory_file::write_at(std::uint64_t offset, std::string_view bytes) const {
  if (bytes.empty()) return;
  expect(::pwrite64(fd_, bytes.data(), bytes.size(), static_cast<off64_t>(offset)) ==
             std::ssize(bytes),
         "a file in memory takes all that is written");
}

void memory_file::resize(std::uint64_t size) const {
  expect(::ftruncate64(fd_, static_cast<off64_t>(size)) == 0, "a file in memory can be resized");
}

std::string memory_file::bytes() const {
  std::string all(static_cast<std::size_t>(::lseek64(fd_, 0, SEEK_END)), '\0');
  all.resize(static_cast<std::size_t>(std::max<long>(::pread(fd_, all.data(), all.size(), 0), 0)));
  return all;
}

std::span<const std::string_view> command_lines() {
  static constexpr auto lines = std::to_array<std::string_view>(
      {"report --all", "report --json --frame=2", "report --frame=2", "report --html=-",
       ("report --budget=p99<1ms,fps>99,cpu<1ms,gpu<1ms,hitches<1,compiles<1,uploads<1us,memory<1B,"
        "scope:physics<1ms,pass:scene<1ms"),
       "export --output=- --format=pftrace", "export --output=- --format=json",
       "export --output=- --format=csv", "export --output=- --format=frames",
       "export --output=- --format=folded", "compare --force --warm-up=0",
       "compare --force --warm-up=0 --markdown", "compare --force --warm-up=0 --json",
       "report --from=2 --to=-2"});
  return lines;
}

command_outcome run_command(std::string_view line, const std::string& capture_path) {
  const std::string_view name = detail::take_until(line, ' ');
  const std::unique_ptr<command::subcommand> chosen = name == "report"   ? command::make_report()
                                                      : name == "export" ? command::make_export()
                                                                         : command::make_compare();
  fill_in(*chosen, line, capture_path);
  command_outcome outcome;
  {
    const redirection taken{outcome};
    if (const result<int> status = chosen->run(); !status) outcome.failure = status.error();
  }
  if (outcome.failure) {
    expect_clear(*outcome.failure);
  } else if (line.find("json") != std::string_view::npos) {
    expect(nlohmann::json::accept(outcome.out), "the output is JSON");
  }
  // Of the page, only the data is the capture's.
  std::string_view shown = outcome.out;
  if (line.find("--html") != std::string_view::npos && !outcome.failure) {
    shown.remove_prefix(std::min(shown.find("{\"process\""), shown.size()));
    shown = shown.substr(0, shown.find('<'));
    expect(nlohmann::json::accept(shown), "the page's data is JSON, with no tag in it");
  }
  expect(line.ends_with("pftrace") || is_safe_text(shown), "the output cannot steer a terminal");
  expect(is_safe_text(outcome.warnings), "a warning cannot steer a terminal");
  return outcome;
}

void expect_clear(const error& failure) {
  expect(failure.code && !failure.cause.empty() && !failure.remedy.empty(),
         "an error has a code, a cause and a remedy");
}

}  // namespace gputap::fuzz
