// The three forms of a comparison.
#pragma once

#include <analysis/compare/comparison.hpp>

#include <ostream>

namespace gputap::command::comparing {

using namespace detail::compare;

struct findings {
  std::span<const run> base;
  std::span<const run> next;
  const settings& wanted;
  const comparison& found;
};

void print_text(std::ostream& out, const findings& all, bool every_row);
void print_markdown(std::ostream& out, const findings& all, bool every_row);
void print_json(std::ostream& out, const findings& all);

}  // namespace gputap::command::comparing
