#include "frames_json.hpp"

#include "../findings/wording.hpp"
#include "../pass_work.hpp"

namespace gputap::command {
namespace {

json text_or_null(std::string_view text) { return text.empty() ? json(nullptr) : json(text); }

json evidence_list(std::span<const detail::evidence> figures) {
  json list = json::array();
  for (const detail::evidence& one : figures) {
    json& row = list.emplace_back();
    row["what"] = one.what;
    row["name"] = text_or_null(one.name);
    row["ns"] = std::llround(one.ns);
    row["typical_ns"] = one.typical_ns ? json(std::llround(*one.typical_ns)) : json(nullptr);
    row["upper_bound"] = one.is_upper_bound;
  }
  return list;
}

template <class Number>
json number_or_null(std::optional<Number> number) {
  return number ? json(*number) : json(nullptr);
}

// Without a frame of the app's own, only the module of the innermost is given.
void add_place(json& row, const detail::stack_frame* frame,
               std::string_view otherwise_module = {}) {
  const detail::stack_frame place = frame != nullptr ? *frame : detail::stack_frame{};
  row["function"] = text_or_null(place.function);
  row["module"] = text_or_null(frame != nullptr ? place.module : otherwise_module);
  row["file"] = text_or_null(place.file);
  row["line"] = place.line == 0 ? json(nullptr) : json(place.line);
}

void add_detail(json& row, const detail::culprit_detail& known) {
  row["call"] = text_or_null(known.call);
  row["path"] = text_or_null(known.path);
  add_place(row, known.own_frame(),
            known.stack.empty() ? std::string_view{} : known.stack.front().module);
  json& stack = row["stack"];
  for (const detail::stack_frame& frame : known.stack) stack.push_back(frame.function);
  row["ns"] = known.ns ? json(std::llround(*known.ns)) : json(nullptr);
  row["sampled"] = known.is_sampled;
  row["calls"] = number_or_null(known.calls);
  row["bytes"] = number_or_null(known.bytes);
  row["object"] = text_or_null(known.object);
}

void add_pass_detail(json& row, const detail::pass_detail& known) {
  row["grown_ns"] = known.grown_ns ? json(std::llround(*known.grown_ns)) : json(nullptr);
  row["grown_is_lower_bound"] = known.is_lower_bound;
  add_work(row, known.work, "value", "typical");
}

json stack_row(const thread_stack& stack) {
  json row;
  row["thread"] = text_or_null(stack.thread);
  row["tid"] = stack.tid;
  row["state"] = stack.is_asleep ? "asleep" : "running";
  row["activity"] = text_or_null(stack.activity);
  row["call"] = text_or_null(stack.call);
  row["path"] = text_or_null(stack.path);
  row["holder"] = stack.holder == 0 ? json(nullptr) : json(stack.holder);
  json& frames = row["frames"] = json::array();
  for (const detail::stack_frame& frame : stack.frames) add_place(frames.emplace_back(), &frame);
  return row;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the chain of waits, which is short.
json culprit_row(const detail::culprit& culprit) {
  if (culprit.empty()) return nullptr;
  json row;
  row["activity"] = text_or_null(culprit.activity);
  row["scope"] = text_or_null(culprit.scope);
  row["thread"] = text_or_null(culprit.thread);
  row["tid"] = culprit.tid;
  row["pass"] = text_or_null(culprit.pass);
  add_pass_detail(row, culprit.of_pass ? *culprit.of_pass : detail::pass_detail{});
  row["client"] = text_or_null(culprit.client);
  row["throttle"] = text_or_null(culprit.throttle);
  add_detail(row, culprit.detail ? *culprit.detail : detail::culprit_detail{});
  row["waited_for"] = culprit.waited_for ? culprit_row(*culprit.waited_for) : json(nullptr);
  return row;
}

std::string_view key_of(trigger_kind kind) {
  if (kind == trigger_kind::over_budget) return "over_budget";
  if (kind == trigger_kind::sudden_end) return "sudden_end";
  return kind == trigger_kind::over_median ? "over_median" : to_string(kind);
}

json trigger_row(const findings& found, const captured_trigger& trigger) {
  const bool has_figures = trigger.kind != trigger_kind::call && !detail::is_ending(trigger.kind);
  json row;
  row["kind"] = key_of(trigger.kind);
  row["frame"] = trigger.frame == 0 ? json(nullptr) : json(trigger.frame);
  row["time_ns"] = found.time_into(trigger.time_ns);
  row["value"] = has_figures ? json(trigger.value) : json(nullptr);
  row["limit"] = has_figures ? json(trigger.limit) : json(nullptr);
  row["counter"] = text_or_null(trigger.counter);
  return row;
}

json open_scope_row(const findings& found, const captured_scope& scope) {
  json row;
  row["name"] = found.info.names[scope.name];
  row["frame"] = scope.frame == 0 ? json(nullptr) : json(scope.frame);
  row["tid"] = found.info.threads[scope.thread].tid;
  row["depth"] = scope.depth;
  row["begin_ns"] = found.time_into(scope.begin_ns);
  return row;
}

json verdicts_row(const findings& found) {
  json row;
  row["slow"] = found.slow_frames;
  row["slow_above_ns"] = found.slow_frames + found.other_frames > 1
                             ? json(std::llround(found.slow_above_ns()))
                             : json(nullptr);
  for (const cause_count& count : found.counts) {
    const std::string key{detail::words_for(count.cause).key};
    row["slow_by_cause"][key] = count.slow;
    row["others_by_cause"][key] = count.other;
  }
  const std::optional<frame_verdict>& typical = found.main_phase().typical;
  row["typical"] = typical ? verdict_row(*typical) : json(nullptr);
  return row;
}

json phase_row(const findings& found, const phase& part) {
  const detail::frame_stream& frames = found.diagnosis.frames().stream;
  const std::optional<double> fps = part.fps();
  json row;
  row["first"] = frames.number(part.first);
  row["last"] = frames.number(part.end - 1);
  row["begin_ns"] = found.time_into(frames.begin_ns(part.first));
  row["end_ns"] = found.time_into(frames[part.end - 1].end_ns);
  row["fps"] = fps ? json(*fps) : json(nullptr);
  row["usual_ns"] =
      part.usual.frame_ns > 0 ? json(std::llround(part.usual.frame_ns)) : json(nullptr);
  row["burst"] = part.usual.burst;
  row["typical"] = part.typical ? verdict_row(*part.typical) : json(nullptr);
  return row;
}

json repeating_row(const repeating_hitch& hitch) {
  json row;
  row["count"] = hitch.count;
  row["period_ns"] = std::llround(hitch.period_ns);
  row["worst"] = verdict_row(hitch.worst);
  return row;
}

json frame_row_in_detail(const findings& found, const frame_detail& frame) {
  json row;
  row["frame"] = frame.row.number;
  row["begin_ns"] = found.time_into(frame.row.begin_ns);
  row["tid"] = found.info.threads[frame.row.thread].tid;
  row["verdict"] = frame.verdict ? verdict_row(*frame.verdict) : json(nullptr);
  row["thread"] = evidence_list(frame.thread);
  row["scopes"] = evidence_list(frame.scopes);
  row["gpu"] = evidence_list(frame.gpu);
  json& passes = row["passes"] = evidence_list(frame.passes);
  for (std::size_t at = 0; at < frame.passes.size(); ++at) {
    const std::optional<std::size_t> parent = frame.pass_parents[at];
    passes[at]["parent"] = parent ? json(frame.passes[*parent].name) : json(nullptr);
  }
  row["calls"] = evidence_list(frame.calls);
  json& stacks = row["stacks"] = json::array();
  for (const thread_stack& stack : frame.stacks)
    stacks.emplace_back(stack_row(stack))["ns"] = std::llround(stack.ns);
  return row;
}

}  // namespace

json verdict_row(const frame_verdict& verdict) {
  json row;
  row["frame"] = verdict.frame;
  row["time_ns"] = verdict.time_ns;
  row["usual_ns"] = verdict.usual_ns > 0 ? json(std::llround(verdict.usual_ns)) : json(nullptr);
  row["slow"] = verdict.is_slow;
  row["cause"] = detail::words_for(verdict.cause).key;
  row["subject"] = text_or_null(verdict.subject);
  row["culprit"] = culprit_row(verdict.culprit);
  row["evidence"] = evidence_list(verdict.evidence);
  row["note"] = text_or_null(verdict.note);
  row["missing"] = text_or_null(verdict.missing);
  return row;
}

void add_verdicts(document& report, const findings& found, const std::optional<frame_detail>& frame,
                  bool all_rows) {
  report.list("summary", plain_summary(found), [](const std::string& text) { return json(text); });
  report.list("triggers", found.info.triggers,
              [&](const captured_trigger& one) { return trigger_row(found, one); });
  report.list("open_at_end", found.diagnosis.open_at_end,
              [&](const captured_scope& one) { return open_scope_row(found, one); });
  report.list(
      "stacks_at_end",
      found.ends_stuck() ? last_stacks(found.diagnosis.facts()) : std::vector<thread_stack>{},
      [&](const thread_stack& stack) {
        json row = stack_row(stack);
        row["seen_ns"] = found.time_into(stack.seen_ns);
        return row;
      });
  report.member("verdicts", verdicts_row(found));
  report.list("phases",
              std::span{found.phases}.first(found.causes.empty() ? 0 : found.phases.size()),
              [&](const phase& part) { return phase_row(found, part); });
  report.list("pauses", found.diagnosis.pauses,
              [&](std::size_t index) { return verdict_row(found.diagnosis.verdict(index)); });
  report.list("repeating_hitches", found.repeating, repeating_row);
  report.list("culprits", found.problems, [](const problem& one) {
    json row;
    row["lost_ns"] = std::llround(one.lost_ns);
    row["frames"] = one.frames;
    row["worst"] = verdict_row(one.worst);
    return row;
  });
  report.list("worst_frames", found.worst(all_rows ? found.streaks.size() : most_worst_frames),
              [](const slow_streak& streak) {
                json row = verdict_row(streak.verdict);
                row["run"]["first"] = streak.first;
                row["run"]["last"] = streak.last;
                row["run"]["frames"] = streak.frames;
                return row;
              });
  if (frame) report.member("frame", frame_row_in_detail(found, *frame));
}

}  // namespace gputap::command
