// A comparison for people: one page, printed for a terminal or as Markdown.
#include "../findings/wording.hpp"
#include "../layout.hpp"
#include "../pass_work.hpp"
#include "../units.hpp"
#include "render.hpp"

#include <fmt/core.h>

#include <strings.h>

namespace gputap::command::comparing {
namespace {

constexpr std::size_t most_rows = 10;
constexpr std::size_t most_causes = 5;

// How text from a capture or the command line is put on the page.
using quoter = std::string (*)(std::string_view);

struct section {
  std::string title;
  std::vector<std::string> columns;
  std::vector<std::vector<std::string>> rows{};
  std::size_t left_out = 0;
};

struct page {
  std::string verdict;
  std::string reason;
  std::vector<std::string> sides{};
  std::vector<std::string> hitches{};
  std::vector<section> sections{};
  std::vector<std::string> notes{};
};

std::string left_out_text(std::size_t count) {
  return format_count(count) + " more; --all shows them.";
}

std::string percent(double share) { return fmt::format("{:.4g}%", share * 100); }

std::string signed_percent(std::optional<double> share) {
  if (!share) return unknown_text;
  if (*share >= 100) return ">+9999%";
  if (std::abs(*share) < 0.0005) return "0.0%";
  return fmt::format("{:+.{}f}%", *share * 100, *share < 1 ? 1 : 0);
}

std::string label_of(const metric& what, quoter quote) {
  if (what.kind <= metric_kind::gpu) return id_of(what);
  std::string label = quote(what.name);
  if (what.kind == metric_kind::counter && what.per_frame) label += " per frame";
  if (what.kind == metric_kind::peak) label += " peak";
  return what.place.empty() ? label : label + " (" + quote(what.place) + ")";
}

std::string finding_text(const compared& row) {
  switch (row.finding) {
    case finding::only_base: return "only in base";
    case finding::only_new: return "only in new";
    case finding::too_few: return "too little data";
    case finding::lower: return row.gates ? "improved" : "lower";
    case finding::same:
      if (!row.gates) return "";
      return row.is_surely_below ? "passed" : "no rise seen";
    case finding::unsure: return row.gates ? "UNSURE" : "unsure";
    case finding::higher: return row.gates ? "REGRESSED" : "higher";
    case finding::unknown: break;
  }
  return "unknown";
}

std::vector<std::string> cells_of(const compared& row, quoter quote) {
  const auto amount = [&](std::optional<double> value, bool is_upper_bound) {
    return (value && is_upper_bound ? "<=" : "") + format_quantity(value, quote(row.what.unit));
  };
  return {label_of(row.what, quote),
          amount(row.base, row.is_base_upper_bound),
          amount(row.next, row.is_next_upper_bound),
          signed_percent(row.relative),
          row.bounds ? signed_percent(row.bounds->low) + " to " + signed_percent(row.bounds->high)
                     : unknown_text,
          finding_text(row)};
}

// Gates are always shown. Of the rest, those with a finding go first, then the largest changes.
section section_of(const comparison& found, std::string title, metric_kind first, metric_kind last,
                   bool every_row, quoter quote) {
  section out{std::move(title), {"base", "new", "change", "interval", ""}};
  std::vector<const compared*> rows;
  for (const compared& row : found.rows) {
    if (row.what.kind >= first && row.what.kind <= last) rows.push_back(&row);
  }
  if (!every_row && rows.size() > most_rows) {
    std::ranges::sort(rows, {}, [](const compared* row) {
      const double moved = row->what.kind <= metric_kind::pass
                               ? row->next.value_or(0) - row->base.value_or(0)
                               : row->relative.value_or(0);
      const bool is_quiet = row->finding == finding::same || row->finding == finding::unknown;
      return std::tuple{!row->gates, is_quiet, -std::abs(moved), row};
    });
    const auto gates = static_cast<std::size_t>(std::ranges::count(rows, true, &compared::gates));
    out.left_out = rows.size() - std::max(most_rows, gates);
    rows.resize(rows.size() - out.left_out);
    std::ranges::sort(rows);
  }
  for (const compared* row : rows) out.rows.push_back(cells_of(*row, quote));
  return out;
}

std::string kind_text(metric_kind kind) {
  switch (kind) {
    case metric_kind::scope: return "scope, self time";
    case metric_kind::call: return "driver call";
    case metric_kind::function: return "function, from samples";
    default: return "GPU pass";
  }
}

section causes_of(const comparison& found, bool every_row, quoter quote) {
  section out{"What grew most",
              {found.causes_in_slow_frames ? "per frame of the slowest 5%" : "per frame", ""}};
  for (const contribution& one : found.causes) {
    if (!every_row && out.rows.size() == most_causes) break;
    std::string kind = kind_text(one.what.kind);
    if (!one.pass.parent.empty()) kind += " in " + quote(one.pass.parent);
    if (const std::string work = work_phrase(one.work); !work.empty()) kind += ", with " + work;
    out.rows.push_back({label_of(one.what, quote), "+" + format_duration(one.more_ns),
                        one.is_new ? "new " + kind : kind});
  }
  out.left_out = found.causes.size() - out.rows.size();
  return out;
}

// A culprit's name is too long for a table, so each is a sentence.
std::vector<std::string> hitches_of(const comparison& found, bool every_row, quoter quote) {
  const auto amount = [](const hitch_kind& kind) {
    const double frames = std::round(10 * kind.frames) / 10;
    return fmt::format("{} in {} frame{}", format_duration(kind.lost_ns), frames,
                       frames == 1 ? "" : "s");
  };
  std::vector<std::string> lines;
  for (const hitch_change& one : found.hitches) {
    if (!every_row && lines.size() == most_causes) {
      lines.push_back(left_out_text(found.hitches.size() - most_causes));
      break;
    }
    const std::string before = one.is_new             ? ""
                               : one.base.frames == 0 ? ", but most runs do not have it"
                                                      : ", up from " + amount(one.base);
    lines.push_back(fmt::format("{}{}. It costs a run {}{}.", one.is_new ? "New: " : "Worse: ",
                                quote(problem_name(one.next.worst)), amount(one.next), before));
  }
  return lines;
}

// Where there is no regression to explain, a pass that grew may still have done more work.
void note_work(const comparison& found, quoter quote, std::vector<std::string>& notes) {
  if (!found.causes.empty()) return;
  std::size_t count = 0;
  for (const compared& row : found.rows) {
    const std::string work = work_phrase(row.work);
    if (row.finding != finding::higher || work.empty() || ++count > most_causes) continue;
    notes.push_back(fmt::format("{} grew by {} per frame, with {}.", label_of(row.what, quote),
                                format_duration(row.next.value_or(0) - row.base.value_or(0)),
                                work));
  }
}

std::string side_text(std::string_view title, std::span<const run> runs, quoter quote) {
  std::uint64_t frames = 0;
  std::uint64_t skipped = 0;
  for (const run& one : runs) {
    frames += one.frames;
    skipped += one.skipped;
  }
  const std::string more = runs.size() == 1 ? "" : fmt::format(" and {} more", runs.size() - 1);
  return fmt::format("{}: {}{}, {} after {} of warm-up", title, quote(runs.front().path), more,
                     format_count(frames, "frame"), format_count(skipped));
}

page headline_of(const findings& all, quoter quote) {
  const finding outcome = all.found.outcome;
  std::vector<std::string> moved;
  std::size_t count = 0;
  for (const compared& row : all.found.rows) {
    if (!row.gates || row.finding != outcome || ++count > most_causes) continue;
    moved.push_back(label_of(row.what, quote) + " " +
                    (row.relative ? signed_percent(row.relative) : "up from 0"));
  }
  if (count > moved.size()) moved.push_back(fmt::format("and {} more", count - moved.size()));
  const std::string list = detail::join(moved, ", ");
  const std::string limit = percent(all.wanted.threshold);
  if (outcome == finding::higher) return {"Regression", list + "; the threshold is " + limit + "."};
  if (outcome == finding::lower) return {"Improvement", list + "."};
  if (outcome == finding::unsure) {
    return {"Unsure", list + ", but that may be chance. More runs would settle it."};
  }
  return {"No regression", "no gated figure rose by more than " + limit + "."};
}

std::string method_text(const findings& all) {
  std::set<double> levels;
  for (const compared& row : all.found.rows) {
    if (row.gates) levels.insert(row.confidence);
  }
  std::string text = "The intervals have " + percent(plain_confidence) + " confidence";
  if (!levels.empty() && levels != std::set{plain_confidence}) {
    const std::string lowest = levels.size() == 1 ? "" : percent(*levels.begin()) + " to ";
    text += " (" + lowest + percent(*levels.rbegin()) + " for gates)";
  }
  if (all.found.is_paired)
    return text + ", and come from the spread between runs, which took turns and are paired.";
  if (all.found.by_runs) return text + ", and come from the spread between runs.";
  return fmt::format(
      "{}, and come from the spread within runs. {} cannot show how much runs vary, so {} is "
      "assumed. Record each build three times or more to measure it.",
      text, all.base.size() == all.next.size() ? "One run of each build" : "Three runs in all",
      percent(all.wanted.run_noise));
}

page page_of(const findings& all, bool every_row, quoter quote) {
  using enum metric_kind;
  if (const std::optional<failed_capture>& failed = all.found.failure)
    return {"Failed", fmt::format("in {}, {}.", quote(failed->path), failed->reason)};
  page out = headline_of(all, quote);
  out.hitches = hitches_of(all.found, every_row, quote);
  out.sides = {side_text("Base", all.base, quote), side_text("New", all.next, quote)};
  const auto add = [&](const char* title, metric_kind first, metric_kind last) {
    out.sections.push_back(section_of(all.found, title, first, last, every_row, quote));
  };
  out.sections.push_back(
      section_of(all.found, "Frame time", frame, gpu, /*every_row=*/true, quote));
  out.sections.push_back(causes_of(all.found, every_row, quote));
  add("Scopes, per frame", scope, scope);
  add("Driver calls, per frame", call, call);
  add("GPU passes, per frame", pass, pass);
  add("Counters", counter, counter);
  add("Memory", memory, peak);
  std::erase_if(out.sections, [](const section& one) { return one.rows.empty(); });
  note_work(all.found, quote, out.notes);
  out.notes.push_back(method_text(all));
  for (const std::string& note : all.found.notes) out.notes.push_back(quote(note));
  return out;
}

// A backslash disarms any ASCII punctuation. Forges look for mentions, references, emoji and
// addresses after that, so a word joiner, which shows as nothing, breaks those up.
std::string as_markdown(std::string_view text) {
  constexpr std::string_view markup = "\\`*_[]<>|&~$!#";
  const std::string safe = detail::printable(text);
  std::string out;
  for (std::size_t i = 0; i < safe.size(); ++i) {
    const char c = safe[i];
    if (markup.find(c) != std::string_view::npos) out += '\\';
    out += c;
    const bool is_joined = i + 1 < safe.size() && safe[i + 1] != ' ';
    const bool ends_www = c == '.' && i >= 3 && strncasecmp(&safe[i - 3], "www", 3) == 0;
    if (is_joined && (c == '@' || c == '#' || c == ':' || ends_www)) out += "&#8288;";
  }
  return out;
}

}  // namespace

void print_text(std::ostream& out, const findings& all, bool every_row) {
  const page shown = page_of(all, every_row, [](std::string_view raw) { return std::string{raw}; });
  print_paragraph(out, shown.verdict + ": " + shown.reason, 0, 2);
  for (const std::string& side : shown.sides) print_paragraph(out, side, 2, 2);
  if (!shown.hitches.empty()) out << "\nHitches\n";
  for (const std::string& hitch : shown.hitches) print_paragraph(out, hitch, 2, 2);
  for (const section& one : shown.sections) {
    std::vector<table::column> columns;
    columns.reserve(one.columns.size());
    for (const std::string& title : one.columns) {
      columns.push_back({title, title.empty() ? table::align::left : table::align::right});
    }
    table figures{one.title, columns, every_row};
    for (const std::vector<std::string>& row : one.rows) figures.add_row(row);
    figures.print(out << '\n');
    if (one.left_out != 0) print_paragraph(out, left_out_text(one.left_out), 2);
  }
  if (!shown.notes.empty()) out << '\n';
  for (const std::string& note : shown.notes) print_paragraph(out, note, 0, 2);
}

void print_markdown(std::ostream& out, const findings& all, bool every_row) {
  const page shown = page_of(all, every_row, as_markdown);
  out << "**" << shown.verdict << ":** " << shown.reason << "\n\n";
  for (const std::string& side : shown.sides) out << "- " << side << '\n';
  if (!shown.hitches.empty()) out << "\nHitches:\n\n";
  for (const std::string& hitch : shown.hitches) out << "- " << hitch << '\n';
  for (const section& one : shown.sections) {
    out << "\n| " << one.title << " | " << detail::join(one.columns, " | ") << " |\n|---|";
    for (const std::string& title : one.columns) out << (title.empty() ? "---|" : "--:|");
    out << '\n';
    for (std::vector<std::string> row : one.rows) {
      if (row.back() == "REGRESSED" || row.back() == "UNSURE")
        row.back() = "**" + row.back() + "**";
      out << "| " << detail::join(row, " | ") << " |\n";
    }
    if (one.left_out != 0) out << '\n' << left_out_text(one.left_out) << '\n';
  }
  out << '\n';
  for (const std::string& note : shown.notes) out << "- " << note << '\n';
}

}  // namespace gputap::command::comparing
