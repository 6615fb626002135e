// Keys are only ever added; docs/reference/command.md lists them.
#include "../findings/wording.hpp"
#include "../json_rows.hpp"
#include "../pass_work.hpp"
#include "render.hpp"

namespace gputap::command::comparing {
namespace {

const char* finding_key(finding found) {
  switch (found) {
    case finding::only_base: return "only_base";
    case finding::only_new: return "only_new";
    case finding::too_few: return "too_few";
    case finding::lower: return "lower";
    case finding::same: return "same";
    case finding::unsure: return "unsure";
    case finding::higher: return "higher";
    case finding::unknown: break;
  }
  return "unknown";
}

const char* verdict_key(finding outcome) {
  if (outcome == finding::higher) return "regression";
  return outcome == finding::lower ? "improvement" : finding_key(outcome);
}

json run_row(const run& one) {
  json row;
  row["path"] = one.path;
  row["process"] = one.process;
  row["simulated"] = one.simulated;
  row["frames"] = one.frames;
  row["warm_up_frames"] = one.skipped;
  row["lost_frames"] = one.lost_frames;
  row["frames_set_aside"] = one.machine.frames_set_aside;
  row["share_lost_to_machine"] = one.machine.share;
  return row;
}

json named_row(const metric& what) {
  json row;
  row["id"] = id_of(what);
  row["kind"] = to_text(what.kind);
  row["name"] = what.name;
  if (what.kind >= metric_kind::pass) {
    row[what.kind == metric_kind::pass ? "queue" : "device"] = what.place;
  }
  return row;
}

void add_pass(json& row, const auto& one) {
  if (one.what.kind != metric_kind::pass) return;
  row["label"] = one.pass.parent.empty() ? json(nullptr) : json(one.pass.parent);
  add_work(row, one.work, "new", "base");
}

json metric_row(const compared& one) {
  json row = named_row(one.what);
  row["unit"] = one.what.unit;
  row["per_frame"] = one.what.per_frame;
  row["base"] = or_null(one.base);
  row["new"] = or_null(one.next);
  row["base_is_upper_bound"] = one.is_base_upper_bound;
  row["new_is_upper_bound"] = one.is_next_upper_bound;
  row["change"] = or_null(one.relative);
  row["low"] = one.bounds ? json(one.bounds->low) : json(nullptr);
  row["high"] = one.bounds ? json(one.bounds->high) : json(nullptr);
  row["confidence"] = one.confidence;
  row["gate"] = one.gates;
  row["finding"] = finding_key(one.finding);
  add_pass(row, one);
  return row;
}

json hitch_row(const hitch_change& one) {
  const detail::culprit& last = one.next.worst.culprit.last();
  const detail::stack_frame* const own = last.detail ? last.detail->own_frame() : nullptr;
  const auto if_any = [](std::string_view text) {
    return text.empty() ? json(nullptr) : json(text);
  };
  json row;
  row["name"] = problem_name(one.next.worst);
  row["is_new"] = one.is_new;
  row["cause"] = detail::words_for(one.next.worst.cause).key;
  row["subject"] = if_any(one.next.worst.subject);
  row["activity"] = if_any(last.activity);
  row["call"] = if_any(last.detail ? last.detail->call : "");
  row["function"] = if_any(own != nullptr ? own->function : "");
  row["base_frames"] = one.base.frames;
  row["new_frames"] = one.next.frames;
  row["base_lost_ns"] = one.base.lost_ns;
  row["new_lost_ns"] = one.next.lost_ns;
  return row;
}

}  // namespace

void print_json(std::ostream& out, const findings& all) {
  const comparison& found = all.found;
  document whole{out};
  whole.member("verdict", found.failure ? "failed" : verdict_key(found.outcome));
  if (found.failure) {
    whole.member(
        "failure",
        json{{"side", "new"}, {"path", found.failure->path}, {"reason", found.failure->reason}});
    return whole.end();
  }
  whole.member("threshold", all.wanted.threshold);
  whole.member("intervals_from", found.by_runs ? "runs" : "frames");
  whole.member("paired", found.is_paired);
  whole.member("assumed_run_noise", all.wanted.run_noise);
  whole.list("base", all.base, run_row);
  whole.list("new", all.next, run_row);
  whole.list("metrics", found.rows, metric_row);
  whole.list("causes", found.causes, [&](const contribution& one) {
    json row = named_row(one.what);
    row["more_ns"] = one.more_ns;
    row["frames"] = found.causes_in_slow_frames ? "slowest" : "all";
    add_pass(row, one);
    return row;
  });
  whole.list("hitches", found.hitches, hitch_row);
  whole.list("notes", found.notes, [](const std::string& note) { return json(note); });
  whole.end();
}

}  // namespace gputap::command::comparing
