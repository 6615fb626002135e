#include "advice.hpp"

#include "../layout.hpp"
#include "../output.hpp"
#include "../progress.hpp"
#include "verdicts.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

namespace gputap::command {
namespace {

// As one word of a shell's command, which is not taken for an option.
std::string shell_word(std::string path) {
  if (path.starts_with('-')) path.insert(0, "./");
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter >= 0x80 ||
           std::strchr("+,-./:@_", letter) != nullptr;
  };
  if (std::ranges::all_of(path, is_plain)) return path;
  std::string word = "'";
  for (const char letter : path) word += letter == '\'' ? R"('\'')" : std::string(1, letter);
  return word + "'";
}

// Null if none has frames.
const process_capture* most_telling(const std::vector<process_capture>& captures) {
  const auto rank = [](const process_capture& each) {
    double severity = 0;
    for (const captured_trigger& why : each.info.triggers)
      severity = std::max(severity, detail::severity_of(why));
    return std::tuple{each.frames != 0, each.info.triggers.empty(), severity};
  };
  const auto found = std::ranges::max_element(captures, {}, rank);
  return found == captures.end() || found->frames == 0 ? nullptr : &*found;
}

std::vector<std::string> problems_unless_stopped(const std::string& path, process_family& family) {
  struct stopped : std::exception {};
  progress_line progress;
  try {
    const auto show = [&](double share) {
      const std::optional<signal_queue::request> request = family.wait({});
      if (request && request->asks_to_stop()) throw stopped{};
      progress.show("finding the top problems, which Ctrl+C skips", share);
    };
    const result<std::vector<std::string>> lines = top_problems(path, show);
    return lines ? *lines : std::vector{lines.error().message()};
  } catch (const stopped&) {
    return {};
  }
}

// A terminal would break a longer line in the middle of a word.
std::size_t advice_width() {
  constexpr std::size_t narrowest = 20;
  winsize size{};
  if (::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col < narrowest) return page_width;
  return std::min<std::size_t>(size.ws_col, page_width);
}

}  // namespace

std::vector<std::string> advise(const record_summary& summary, process_family& family) {
  const process_capture* const chosen = most_telling(summary.captures);
  if (chosen == nullptr) return {};
  const std::string& path = chosen->path.native();
  std::vector<std::string> lines = problems_unless_stopped(path, family);
  if (!lines.empty() && summary.captures.size() > 1)
    lines.insert(lines.begin(), "The rest is about " + path + ".");
  const std::string page = shell_word(name_beside(chosen->path, ".html"));
  lines.emplace_back("To explore it, run:");
  lines.push_back(detail::concat("  gputap report ", shell_word(path), " --html ", page,
                                 " && xdg-open ", page));
  return lines;
}

void print_advice(const std::vector<std::string>& lines) {
  if (lines.empty()) return;
  output out = output::standard_error();
  out.stream() << '\n';
  for (const std::string& line : std::span{lines}.first(lines.size() - 1)) {
    const std::size_t indent = line.find_first_not_of(' ');
    print_paragraph(out.stream(), line.substr(indent), indent, indent == 0 ? 0 : 3, advice_width());
  }
  out.stream() << detail::printable(lines.back()) << '\n';
  static_cast<void>(out.commit());
}

}  // namespace gputap::command
