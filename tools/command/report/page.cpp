// page/data.js describes what this writes.
#include "page.hpp"

#include "page_frames.hpp"
#include "page_tracks.hpp"

namespace gputap::command {
namespace {

struct page_visitor : capture_visitor {
  using detail_records = detail::record_list<detail::driver_call>;

  void scope_end(const captured_scope& scope) { timelines.add(scope); }
  void gap(const captured_gap& lost) { timelines.add(lost); }
  void called(const detail::driver_call& call) { timelines.add(call); }
  void gpu_span(const captured_gpu_span& span) { timelines.add(span); }
  void gpu_pass(const captured_gpu_pass& pass) { timelines.add(pass); }
  void job(const gpu_job& one) { timelines.add(one); }
  void mark(const captured_point& point) {
    timelines.add(point);
    if (rare_marks.contains(point.name)) marks.push_back(point);
  }
  void plot(const captured_point& point) { tracks.add(point); }
  void sampled(std::uint32_t set, std::span<const sample> samples) { tracks.add(set, samples); }
  void usage(const usage_interval& interval) { tracks.add(interval); }

  timeline_gatherer timelines;
  track_gatherer tracks;
  std::set<std::uint32_t> rare_marks;
  std::vector<captured_point> marks{};
};

// The names of the marks that the chart of frames shows. One in every frame would tell nothing.
std::set<std::uint32_t> rare_marks_of(const findings& found) {
  constexpr std::uint64_t most_marks = 200;
  std::set<std::uint32_t> names;
  std::uint64_t count = 0;
  for (const detail::mark_summary& mark : found.diagnosis.summary.marks | std::views::reverse) {
    count += mark.count;
    if (count <= most_marks) names.insert(mark.name);
  }
  return names;
}

void add_tracks(json& list, const char* kind, const std::vector<track>& tracks) {
  for (const track& one : tracks) {
    packed_bytes points;
    std::uint64_t now_ns = 0;
    for (const track::point& point : one.points) {
      points.number(point.begin_ns - now_ns);
      points.number(point.end_ns - point.begin_ns);
      points.real(point.low);
      points.real(point.high);
      if (one.has_mean) points.real(point.mean);
      now_ns = point.end_ns;
    }
    json& row = list.emplace_back();
    row["kind"] = kind;
    row["name"] = page_text(one.name);
    row["place"] = page_text(one.place);
    row["unit"] = page_text(one.unit);
    row["isRate"] = one.is_rate;
    row["hasMean"] = one.has_mean;
    row["sign"] = one.is_lower_bound   ? ">="
                  : one.is_upper_bound ? "<="
                  : one.is_estimated   ? "~"
                                       : "";
    row["count"] = one.points.size();
    row["points"] = points.base64();
  }
}

void add_tracks(json& data, const findings& found, track_gatherer& tracks) {
  json list = json::array();
  add_tracks(list, "per frame", frame_tracks(found));
  add_tracks(list, "counter", tracks.take_counters());
  add_tracks(list, "client", tracks.take_clients());
  add_tracks(list, "plot", tracks.take_plots());
  data["tracks"] = std::move(list);
  json& notes = data["trackNotes"] = json::array();
  if (!tracks.sees_all_clients) notes.push_back("Some processes' clients could not be seen.");
  if (tracks.has_more_clients) notes.push_back("Only the busiest clients are shown.");
  if (tracks.has_more_counters)
    notes.push_back(fmt::format("Only {} counters are shown.", track_gatherer::most_counters));
  if (found.diagnosis.summary.plots.size() > track_gatherer::most_plots)
    notes.push_back(fmt::format("Only {} plots are shown.", track_gatherer::most_plots));
}

json page_problem(const problem& one) {
  std::vector<std::size_t> positions = one.positions;
  std::ranges::sort(positions);
  packed_bytes frames;
  std::size_t before = 0;
  for (const std::size_t at : positions) frames.number(at - std::exchange(before, at));
  const std::string culprit = name_of(one.worst.culprit);
  json row;
  row["name"] = page_sentence(culprit.empty() ? cause_with_subject(one.worst) : culprit);
  row["lost"] = one.lost_ns;
  row["worst"] = one.worst.frame;
  row["count"] = positions.size();
  row["frames"] = frames.base64();
  return row;
}

void add_problems(json& data, const findings& found) {
  const std::size_t count = std::min(found.problems.size(), page_plan::most_problems_listed);
  data["problems"] = json_array(std::span{found.problems}.first(count), page_problem);
  data["problemsLeftOut"] = found.problems.size() - count;
  data["missingSymbols"] = page_sentence(missing_symbols(found));
  data["worst"] = json_array(found.worst(most_worst_frames), [](const slow_streak& streak) {
    return json{{"index", streak.index}, {"run", describe_streak(streak)}};
  });
}

void add_budgets(json& data, const budgeting::told_outcomes& budgets) {
  data["budgetVerdict"] = page_sentence(budgets.verdict);
  data["budgetsPassed"] = budgets.passed;
  data["budgets"] = json_array(budgets.each, [](const budgeting::told_outcome& one) {
    json row;
    row["name"] = page_text(one.budget);
    row["measured"] = one.measured;
    row["status"] = one.status;
    row["reason"] = page_sentence(one.reason);
    row["offenders"] = json_array(one.offenders, [](const budgeting::told_offender& offender) {
      return json::array({offender.frame, page_sentence(offender.sentences)});
    });
    return row;
  });
}

json page_overview(const findings& found) {
  json data;
  data["process"] = page_text(found.info.process);
  data["capture"] = page_sentence(capture_line(found));
  data["caveats"] = json_array(caveats(found), detail::printable);
  data["summary"] = json_array(plain_summary(found), detail::printable);
  data["isRange"] = found.diagnosis.summary.range.has_value();
  data["begin"] = found.time_into(found.begin_ns());
  data["end"] = found.time_into(found.info.end_ns);
  data["slowAbove"] = found.phases.size() == 1 && found.main_phase().usual.frame_ns > 0
                          ? json(found.slow_above_ns())
                          : json(nullptr);
  data["causes"] = json_array(detail::causes, [](const detail::cause_words& words) {
    return json{{"key", words.key}, {"text", words.text}};
  });
  data["frameCount"] = found.causes.size();
  data["frames"] = packed_frames(found);
  data["pauses"] = found.diagnosis.pauses;
  packed_accounts accounts{found.diagnosis.facts()};
  data["forms"] = std::move(accounts.forms);
  data["accounts"] = std::move(accounts.blocks);
  data["accountsPerBlock"] = packed_accounts::frames_per_block;
  data["tables"] = page_tables(found);
  return data;
}

void add_frames_in_detail(json& data, const findings& found, const page_plan& plan,
                          const timeline_gatherer& gathered) {
  constexpr std::size_t box_budget = 20'000;
  page_names names;
  data["opening"] = or_null(plan.opening);
  data["lanes"] = json_array(gathered.lanes, [](const timeline_lane& lane) {
    return json{
        {"kind", static_cast<int>(lane.kind)}, {"tid", lane.tid}, {"name", page_text(lane.name)}};
  });
  data["timelines"] = json_array(gathered.timelines, [&](const frame_timeline& one) {
    return packed_timeline(found, one, names);
  });
  json cards = json::array();
  for (const std::size_t index : plan.explained) {
    const std::size_t most_boxes =
        std::clamp<std::size_t>(box_budget / (cards.size() / 10 + 1), 40, 400);
    cards.push_back(frame_card(found, gathered, index, most_boxes, names));
  }
  data["cards"] = std::move(cards);
  data["names"] = std::move(names.list);
}

}  // namespace

std::string page_text(std::string_view bytes) {
  constexpr std::size_t longest = 300;
  return detail::printable(shortened(bytes, longest));
}

std::string page_sentence(std::string_view bytes) {
  constexpr std::size_t longest = 2000;
  return detail::printable(shortened(bytes, longest));
}

result<std::string> page_data(const capture& source, const findings& found,
                              std::optional<std::size_t> chosen,
                              const budgeting::told_outcomes& budgets,
                              const std::function<void(double)>& progress) {
  const page_plan plan{found, chosen, budgets};
  page_visitor gathered{{},
                        timeline_gatherer{found, plan},
                        track_gatherer{found.info, found.begin_ns()},
                        rare_marks_of(found)};
  if (const auto visited = source.visit(gathered, progress); !visited) return visited.error();
  gathered.timelines.finish();

  json data = page_overview(found);
  add_budgets(data, budgets);
  add_problems(data, found);
  add_tracks(data, found, gathered.tracks);
  data["marks"] = json_array(gathered.marks, [&](const captured_point& mark) {
    return json::array({found.time_into(mark.time_ns), page_text(found.info.names[mark.name])});
  });
  add_frames_in_detail(data, found, plan, gathered.timelines);
  return to_ascii(data);
}

void write_page(std::ostream& out, std::string_view data) {
  out << page_before_data;
  // Without a "<", no name can end the element that holds the data.
  for (std::size_t at = data.find('<'); at != std::string_view::npos; at = data.find('<')) {
    out << data.substr(0, at) << "\\u003c";
    data.remove_prefix(at + 1);
  }
  out << data << page_after_data;
}

}  // namespace gputap::command
