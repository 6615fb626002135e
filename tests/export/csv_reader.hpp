// Reads the CSV exports back into cells.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gputap::test {

// As RFC 4180 has it.
inline std::vector<std::vector<std::string>> parse_csv(std::string_view text) {
  std::vector<std::vector<std::string>> rows{{""}};
  bool quoted = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"' && !(quoted && text.substr(i, 2) == "\"\"")) {
      quoted = !quoted;
    } else if (!quoted && text[i] == ',') {
      rows.back().emplace_back();
    } else if (!quoted && text[i] == '\n') {
      rows.push_back({""});
    } else {
      rows.back().back() += text[i];
      if (text[i] == '"') ++i;
    }
  }
  rows.pop_back();
  return rows;
}

}  // namespace gputap::test
