// The format of flame-graph tools: a line for each stack, with its functions and its weight.
#include "formats.hpp"
#include "sampled_stacks.hpp"

#include <gputap/export/csv_writer.hpp>
#include <gputap/export/labels.hpp>

namespace gputap::command {
namespace {

error no_samples(const capture& source) {
  const bool has_range = source.detail_range().has_value();
  return detail::make_error(
      std::errc::invalid_argument, "export folded stacks",
      has_range ? "the range has no stack samples" : "the capture has no stack samples",
      detail::concat("`gputap record` keeps those of slow frames and of a few others, unless it is "
                     "given --no-stacks",
                     has_range ? ". Choose a range with a slow frame" : ""));
}

}  // namespace

result<> write_folded_stacks(const diagnosed_capture& from, std::ostream& stream) {
  const sampled_stacks sampled{from.diagnosis.facts()};
  if (sampled.threads.empty()) return no_samples(from.source);

  // Threads that share a name count as one, and so do the places within one function.
  std::map<std::string, double> times_ns;
  for (const sampled_stacks::thread& thread : sampled.threads) {
    std::map<std::size_t, double> by_stack;
    for (const sampled_stacks::sample& one : thread.samples)
      by_stack[one.stack] += static_cast<double>(one.end_ns - one.begin_ns);
    for (const auto& [stack, ns] : by_stack) {
      std::string line = detail::without_semicolons(thread.name);
      for (const detail::sampled_function& function : sampled.stacks[stack])
        (line += ';') += detail::without_semicolons(function.name);
      times_ns[line] += ns;
    }
  }

  // The format has no header, so the root says what the weights are.
  const std::string root =
      detail::concat("sampled microseconds of ",
                     detail::without_semicolons(detail::process_label(from.source.info())), ";");
  detail::export_output out{stream};
  for (const auto& [line, ns] : times_ns) {
    constexpr double most_us = 1e18;
    out.bytes().append(root).append(line) += ' ';
    detail::append_number(out.bytes(), std::llround(std::clamp(ns / 1e3, 1.0, most_us)));
    out.bytes() += '\n';
    out.end_record();
  }
  return out.finish("write the folded stacks");
}

}  // namespace gputap::command
