#include "lists.hpp"

#include <gputap/os/files.hpp>
#include <gputap/os/linux_kernel.hpp>

#include <boost/algorithm/string/replace.hpp>

namespace gputap::command::budgeting {
namespace {

using detail::concat;
using detail::trim;

constexpr std::size_t most_budgets = 1000;

// What editors and pasting make of spaces, quotes and signs.
std::string with_plain_signs(std::string text) {
  constexpr auto signs = std::to_array<std::pair<const char*, const char*>>({{"\ufeff", ""},
                                                                             {"\u200b", ""},
                                                                             {"\u00a0", " "},
                                                                             {"\u202f", " "},
                                                                             {"\t", " "},
                                                                             {"\u201c", "\""},
                                                                             {"\u201d", "\""},
                                                                             {"\u2264", "<="},
                                                                             {"\u2265", ">="},
                                                                             {"\r\n", "\n"},
                                                                             {"\r", "\n"}});
  for (const auto& [odd, plain] : signs) boost::replace_all(text, odd, plain);
  return text;
}

// Neither a separator nor a comment begins inside quotes, nor in "16,7ms" or "render pass #2".
result<> add_line(std::string_view line, std::string_view place, std::vector<budget>& all) {
  char quote = 0;
  for (std::size_t begin = 0, at = 0; at <= line.size(); ++at) {
    const char c = at < line.size() ? line[at] : ';';
    if (c == '"' || c == '`') quote = quote == 0 ? c : quote == c ? '\0' : quote;
    if (quote != 0 && at < line.size()) continue;
    const bool is_comment =
        c == '#' && (at == 0 || (line[at - 1] == ' ' && !is_digit_at(line, at + 1)));
    const bool is_in_number = at != 0 && is_digit_at(line, at - 1) && is_digit_at(line, at + 1);
    if (c != ';' && !is_comment && (c != ',' || is_in_number)) continue;
    if (const std::string_view text = trim(line.substr(begin, at - begin)); !text.empty()) {
      result<budget> one = parse_budget(text, place);
      if (!one) return one.error();
      if (all.size() == most_budgets) {
        return detail::make_error(std::errc::invalid_argument, concat("read the budgets", place),
                                  "there are over 1,000", "Give fewer at a time");
      }
      all.push_back(*std::move(one));
    }
    if (is_comment) break;
    begin = at + 1;
  }
  return {};
}

result<> add_lines(const std::string& raw, const std::string* path, std::vector<budget>& all) {
  const std::size_t before = all.size();
  const std::string text = with_plain_signs(raw);
  std::string_view rest = text;
  for (std::size_t number = 1; !rest.empty(); ++number) {
    const std::string place =
        path == nullptr ? "" : concat(" on line ", std::to_string(number), " of ", *path);
    if (const result<> added = add_line(trim(detail::take_until(rest, '\n')), place, all); !added)
      return added;
  }
  if (all.size() != before) return {};
  return detail::make_error(std::errc::invalid_argument,
                            path == nullptr ? "read --budget" : "read " + *path,
                            "it holds no budget", budget_examples);
}

}  // namespace

result<> add_budgets(const std::string& text, std::vector<budget>& all) {
  return add_lines(text, nullptr, all);
}

result<> add_budgets_in_file(const std::string& path, std::vector<budget>& all) {
  std::string text;
  if (const int failed = detail::read_file(linux_kernel{}, path, text); failed < 0) {
    return detail::errno_error(-failed, "read the budgets in " + path,
                               "Give --budget-file a text file of at most 1 MiB");
  }
  if (text.find('\0') != std::string::npos) {
    return detail::make_error(std::errc::illegal_byte_sequence, "read the budgets in " + path,
                              "it is UTF-16, or is not text", "Save it as UTF-8");
  }
  return add_lines(text, &path, all);
}

}  // namespace gputap::command::budgeting
