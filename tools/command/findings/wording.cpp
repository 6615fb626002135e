#include "wording.hpp"

#include "../pass_work.hpp"
#include "../units.hpp"
#include "culprit_wording.hpp"

#include <fmt/core.h>

namespace gputap::command {
namespace {

std::string listed(std::vector<std::string> parts) {
  if (parts.size() < 2) return detail::join(parts, "");
  const std::string last = std::move(parts.back());
  parts.pop_back();
  return detail::concat(detail::join(parts, ", "), " and ", last);
}

std::string figure_name(const detail::evidence& one) {
  return detail::concat(one.what, one.name.empty() ? "" : " " + quoted_name(one.name));
}

// "`lighting` grew by 6.00 ms, with 3.1 times the fragments." Empty unless a pass grew.
std::string growth_sentence(const detail::culprit& culprit) {
  if (culprit.of_pass == nullptr || !culprit.of_pass->grown_ns) return {};
  const detail::pass_detail& known = *culprit.of_pass;
  const std::string name = quoted_name(culprit.pass);
  const std::string time = milliseconds(known.grown_ns);
  if (known.is_new) return fmt::format("{} took {}, and typical frames lack it.", name, time);
  const std::string work = work_phrase(known.work);
  return fmt::format("{} grew by {}{}{}.", name, known.is_lower_bound ? "at least " : "", time,
                     work.empty() ? "" : ", with " + work);
}

std::string trigger_reason(const findings& found, const captured_trigger& trigger) {
  const std::string frame = fmt::format("frame {}", trigger.frame);
  const std::string when = trigger.frame == 0 ? "" : " in " + frame;
  const std::string value = format_duration(trigger.value);
  const std::string limit = format_duration(trigger.limit);
  switch (trigger.kind) {
    case trigger_kind::over_budget:
      return fmt::format("{} took {}, over the budget of {}", frame, value, limit);
    case trigger_kind::over_median:
      return fmt::format("{} took {}, over the {} that the recent median allowed", frame, value,
                         limit);
    case trigger_kind::hang: return fmt::format("{} had not ended after {}", frame, value);
    case trigger_kind::call: return "the app or its user asked for it" + when;
    case trigger_kind::crash: return "the process died" + when;
    case trigger_kind::sudden_end: return "the process ended without calling `exit`" + when;
    case trigger_kind::counter: {
      std::string_view unit;
      for (const detail::counter_summary& one : found.diagnosis.summary.counters) {
        if (one.counter->name == trigger.counter) unit = one.counter->unit;
      }
      return fmt::format("{} was {}{}, past its limit of {}", quoted_name(trigger.counter),
                         format_quantity(trigger.value, unit), when,
                         format_quantity(trigger.limit, unit));
    }
  }
  return "of a trigger that this version does not know" + when;
}

std::string why_saved(const findings& found) {
  constexpr std::size_t most = 3;
  // The worst come first, after what ended the process.
  std::vector<captured_trigger> triggers = found.info.triggers;
  std::ranges::sort(triggers, std::greater{}, [](const captured_trigger& one) {
    return std::tuple{detail::is_ending(one.kind), detail::severity_of(one), ~one.time_ns};
  });
  std::vector<std::string> parts;
  for (std::size_t i = 0; i < std::min(triggers.size(), most); ++i)
    parts.push_back(trigger_reason(found, triggers[i]));
  if (triggers.size() > most)
    parts.push_back("and for " + format_count(triggers.size() - most, "more trigger"));
  const bool is_recovered = detail::is_ending(triggers.front().kind);
  return fmt::format("{} because {}.",
                     is_recovered ? "This was recovered" : "The flight recorder saved this",
                     detail::join(parts, "; "));
}

void add_open_scopes(const findings& found, std::vector<std::string>& paragraphs) {
  constexpr std::size_t most_threads = 8;
  std::map<std::uint32_t, std::vector<std::string>> stacks;
  for (const captured_scope& scope : found.diagnosis.open_at_end) {
    stacks[scope.thread].push_back(scope.frame != 0 ? fmt::format("frame {}", scope.frame)
                                                    : quoted_name(found.info.names[scope.name]));
  }
  if (stacks.empty()) paragraphs.emplace_back("No scope was open at the end.");
  std::size_t shown = 0;
  for (const auto& [number, stack] : stacks) {
    if (shown++ == most_threads) {
      paragraphs.push_back(fmt::format("Scopes were open in {}; --json lists them.",
                                       format_count(stacks.size() - most_threads, "more thread")));
      break;
    }
    const captured_thread& thread = found.info.threads[number];
    paragraphs.push_back(fmt::format("At the end, thread {}{} was inside {}.", thread.tid,
                                     thread.name.empty() ? "" : " " + quoted_name(thread.name),
                                     detail::join(stack, " > ")));
  }
}

void add_last_stacks(const findings& found, std::vector<std::string>& paragraphs) {
  constexpr std::size_t most_threads = 8;
  const std::vector<thread_stack> last = last_stacks(found.diagnosis.facts());
  for (const thread_stack& one : std::span{last}.first(std::min(last.size(), most_threads))) {
    const std::string when = one.seen_ns < found.info.end_ns
                                 ? duration(found.info.end_ns - one.seen_ns) + " before the end, "
                                 : "";
    paragraphs.push_back(fmt::format("Thread {} {} was last seen {}{}.", one.tid,
                                     quoted_name(one.thread), when, tell_of(one)));
  }
  if (!last.empty() && !found.was_frozen() &&
      std::ranges::count(found.info.triggers, trigger_kind::hang, &captured_trigger::kind) == 0) {
    paragraphs.emplace_back(
        "Those are samples, so a thread may have moved on before the process died. A core dump "
        "shows where it crashed.");
  }
  if (last.size() > most_threads) {
    paragraphs.push_back(fmt::format("--json gives the stacks of {}.",
                                     format_count(last.size() - most_threads, "more thread")));
  }
}

std::string range_sentence(const detail::capture_summary& summary) {
  const detail::capture_range range = summary.range.value_or(detail::capture_range{});
  std::vector<std::string> whole;
  if (!summary.clients.stays.empty()) whole.emplace_back("GPU clients");
  if (!summary.losses.empty()) whole.emplace_back("losses");
  return fmt::format(
      "RANGE: only {}from {:.3f} s to {:.3f} s of the capture's {:.3f} s.{}",
      range.first_frame == 0
          ? ""
          : fmt::format("frames {} to {}, ", range.first_frame, range.last_frame),
      static_cast<double>(range.from_ns) / 1e9, static_cast<double>(range.to_ns) / 1e9,
      static_cast<double>(range.whole_ns) / 1e9,
      whole.empty() ? "" : " The " + detail::join(whole, " and ") + " are those of the whole run.");
}

// It begins with a space, unless it is empty.
std::string typical_sentence(const phase& part) {
  if (!part.typical) return {};
  const frame_verdict& typical = *part.typical;
  if (typical.cause == frame_cause::inconclusive) {
    return fmt::format(" To tell what limits typical frames, gputap would need {}.",
                       typical.missing);
  }
  const double share = part.typical_share;
  std::vector<std::string> figures;
  figures.reserve(typical.evidence.size());
  for (const detail::evidence& one : typical.evidence)
    figures.push_back(figure_name(one) + " " + time_of(one, one.ns));
  return fmt::format(
      " {} are {} ({}).{}",
      share >= 0.8 ? "Typical frames" : fmt::format("Of typical frames, {:.0f}%", 100 * share),
      cause_with_subject(typical), detail::join(figures, "; "),
      typical.note.empty() ? "" : " " + typical.note + ".");
}

void add_phases(const findings& found, std::vector<std::string>& paragraphs) {
  constexpr std::size_t most = 6;
  const detail::frame_stream& frames = found.diagnosis.frames().stream;
  std::vector<const phase*> shown;
  shown.reserve(found.phases.size());
  for (const phase& part : found.phases) shown.push_back(&part);
  std::ranges::sort(shown, std::greater{},
                    [](const phase* part) { return std::pair{part->length_ns, part->first}; });
  shown.resize(std::min(shown.size(), most));
  std::ranges::sort(shown);
  paragraphs.back() +=
      fmt::format(" Its pace changed, in {}{}.", format_count(found.phases.size(), "phase"),
                  shown.size() < found.phases.size() ? "; these are the longest" : "");
  for (const phase* const part : shown) {
    paragraphs.push_back(fmt::format("From {} to {}, it ran at {} fps.{}",
                                     duration(found.time_into(frames.begin_ns(part->first))),
                                     duration(found.time_into(frames[part->end - 1].end_ns)),
                                     frame_rate(part->fps()), typical_sentence(*part)));
  }
}

std::string pauses_sentence(const findings& found) {
  constexpr std::size_t most = 3;
  const std::vector<std::size_t>& pauses = found.diagnosis.pauses;
  std::vector<std::string> parts;
  for (const std::size_t index : std::span{pauses}.first(std::min(pauses.size(), most))) {
    const frame_verdict why = found.diagnosis.verdict(index);
    parts.push_back(fmt::format("for {} in frame {}{}", duration(why.time_ns), why.frame,
                                why.subject.empty() ? "" : " (" + cause_with_subject(why) + ")"));
  }
  if (pauses.size() > most) parts.push_back(format_count(pauses.size() - most, "more time"));
  return fmt::format("It paused {}. The frame rates and times leave pauses out.",
                     listed(std::move(parts)));
}

std::string repeating_sentences(const findings& found) {
  constexpr std::size_t most = 3;
  std::string text;
  for (const repeating_hitch& hitch :
       std::span{found.repeating}.first(std::min(found.repeating.size(), most))) {
    const std::string culprit = name_of(hitch.worst.culprit);
    text += fmt::format(
        " {} hitches {} come every {}.", format_count(hitch.count),
        culprit.empty() ? "that are " + cause_with_subject(hitch.worst) : "from " + culprit,
        format_duration(hitch.period_ns));
  }
  return text;
}

std::string stream_name(const capture_info& info, const detail::frame_summary& frames) {
  if (frames.name != 0) return quoted_name(info.names[frames.name]);
  const captured_thread& thread = info.threads[frames.thread];
  return fmt::format("thread {}{}", thread.tid,
                     thread.name.empty() ? "" : " " + quoted_name(thread.name));
}

std::string streams_sentence(const findings& found) {
  constexpr std::size_t most_named = 3;
  const detail::capture_summary& summary = found.diagnosis.summary;
  std::vector<std::string> others;
  for (const detail::frame_summary& frames : summary.other_streams) {
    if (others.size() == most_named) {
      others.push_back(format_count(
          summary.other_streams.size() + summary.streams_left_out - most_named, "more stream"));
      break;
    }
    others.push_back(fmt::format("{} ({}{})", stream_name(found.info, frames),
                                 format_count(frames.count, "frame"),
                                 frames.fps ? " at " + frame_rate(frames.fps) + " fps" : ""));
  }
  const bool are_threads = summary.frames.name == 0 && summary.other_streams[0].name == 0;
  return fmt::format(
      "These figures are for the frames of {}. Frames were also drawn by {}.{}",
      stream_name(found.info, summary.frames), listed(std::move(others)),
      are_threads ? " If those threads share one loop, mark its frames with GPUTAP_FRAME_OF." : "");
}

std::string slow_sentence(const findings& found) {
  const std::string limit = found.phases.size() == 1
                                ? "over " + format_duration(found.slow_above_ns())
                                : "against the frames nearby";
  if (found.slow_frames == 0) {
    return fmt::format("No frame {}was slow ({}).", found.ends_stuck() ? "that ended " : "", limit);
  }
  auto counts = found.counts;
  std::ranges::sort(counts, [](const cause_count& a, const cause_count& b) {
    return std::pair{b.slow, a.cause} < std::pair{a.slow, b.cause};
  });
  std::vector<std::string> parts;
  for (const cause_count& count : counts) {
    if (count.slow == 0) break;
    parts.push_back(
        detail::concat(format_count(count.slow), " ", detail::words_for(count.cause).text));
  }
  return fmt::format("{} of {} {} slow ({}): {}.{}", format_count(found.slow_frames),
                     format_count(found.slow_frames + found.other_frames, "frame"),
                     found.slow_frames == 1 ? "was" : "were", limit, listed(std::move(parts)),
                     repeating_sentences(found));
}

}  // namespace

std::string shortened(std::string_view name, std::size_t longest) {
  std::size_t size = 0;
  while (size < std::min(name.size(), longest))
    size += detail::first_code_point(name.substr(size)).length;
  return detail::concat(name.substr(0, size), size < name.size() ? "..." : "");
}

std::string quoted_name(std::string_view name) { return "`" + shortened(name, 60) + "`"; }

std::string duration(std::optional<std::uint64_t> ns) {
  return ns ? format_duration(static_cast<double>(*ns)) : unknown_text;
}

std::string frame_rate(std::optional<double> fps) {
  if (!fps) return unknown_text;
  return *fps < 1 || *fps >= 1000 ? format_quantity(fps) : fmt::format("{:.1f}", *fps);
}

std::string milliseconds(std::optional<double> ns) {
  if (!ns) return unknown_text;
  return *ns > 0 && *ns < 5'000 ? "<0.01 ms" : fmt::format("{:.2f} ms", *ns / 1e6);
}

std::string ending_caveat(const findings& found) {
  const std::optional<detail::run_ending::kind> how = found.diagnosis.summary.ending;
  if (!how) return {};
  const std::string clause = detail::ending_clause(*how, found.info.frames_begun);
  return found.was_frozen() ? "HUNG: " + clause + ". The frame times leave that frame out."
                            : "MAY HAVE CRASHED: " + clause + ".";
}

std::vector<std::string> caveats(const findings& found) {
  const detail::capture_summary& summary = found.diagnosis.summary;
  std::vector<std::string> lines;
  if (found.info.simulated) {
    lines.emplace_back(
        "SIMULATED: this capture's clock or counters come from a simulation, not hardware.");
  }
  if (summary.ending) lines.push_back(ending_caveat(found));
  if (summary.range) lines.push_back(range_sentence(summary));
  if (found.info.damage)
    lines.emplace_back("DAMAGED: these figures cover only the capture's intact part.");
  if (!summary.losses.empty()) {
    lines.emplace_back(
        "INCOMPLETE: some of the recording was lost, and the figures lack it. See Losses.");
  }
  if (summary.job_gaps != 0) lines.emplace_back("INCOMPLETE: job events were lost. See GPU jobs.");
  return lines;
}

std::string capture_line(const findings& found) {
  const capture_info& info = found.info;
  const detail::capture_summary& summary = found.diagnosis.summary;
  std::uint64_t scopes = 0;
  for (const detail::scope_summary& scope : summary.scopes) scopes += scope.count;
  return fmt::format("{} (pid {}): {}, {}, {}, {}", info.process, info.pid,
                     duration(info.end_ns - found.begin_ns()),
                     format_count(info.threads.size(), "thread"),
                     format_count(summary.frames.count, "frame"), format_count(scopes, "scope"));
}

std::vector<std::string> plain_summary(const findings& found) {
  std::vector<std::string> paragraphs;
  if (!found.info.triggers.empty()) paragraphs.push_back(why_saved(found));
  if (found.ends_stuck()) {
    add_open_scopes(found, paragraphs);
    add_last_stacks(found, paragraphs);
  }
  const detail::frame_summary& frames = found.diagnosis.summary.frames;
  if (!frames.times || !frames.fps) return paragraphs;
  paragraphs.push_back(fmt::format("It ran at {} fps, and the median frame took {}.",
                                   frame_rate(frames.fps), duration(frames.times->p50_ns)));
  if (const std::size_t burst = found.main_phase().usual.burst; burst > 1) {
    paragraphs.back() += fmt::format(
        " Frames come in regular bursts of {}, as with frame generation, so the wait between two "
        "bursts is no hitch.",
        burst);
  }
  if (found.phases.size() == 1) {
    paragraphs.back() += typical_sentence(found.phases.front());
  } else {
    add_phases(found, paragraphs);
  }
  if (!found.diagnosis.pauses.empty()) paragraphs.push_back(pauses_sentence(found));
  // A frame is slow only by comparison with others, so one frame alone gets no such sentence.
  if (found.slow_frames + found.other_frames > 1) paragraphs.push_back(slow_sentence(found));
  if (!found.diagnosis.summary.other_streams.empty()) paragraphs.push_back(streams_sentence(found));
  return paragraphs;
}

std::string cause_with_subject(const frame_verdict& verdict) {
  const std::string_view cause = detail::words_for(verdict.cause).text;
  if (verdict.culprit.waited_for != nullptr) {
    const detail::culprit* const other = &verdict.culprit.last();
    const bool is_known = verdict.cause != frame_cause::blocked || !other->activity.empty();
    return detail::concat(cause, is_known ? "" : ", waiting for work",
                          other->scope.empty() ? "" : " in " + quoted_name(other->scope),
                          " on thread ", quoted_name(other->thread),
                          fmt::format(" ({})", other->tid));
  }
  if (verdict.cause == frame_cause::cpu_starved && !verdict.culprit.client.empty())
    return detail::concat(cause, " by ", quoted_name(verdict.culprit.client));
  if (!verdict.culprit.throttle.empty())
    return detail::concat(cause, " by ", detail::throttled_by(verdict.culprit.throttle));
  if (verdict.subject.empty()) return std::string{cause};
  return detail::concat(cause, verdict.cause == frame_cause::other_client ? ", " : " in ",
                        quoted_name(verdict.subject));
}

std::string problem_name(const frame_verdict& verdict) {
  const std::string culprit = name_of(verdict.culprit);
  return culprit.empty() ? cause_with_subject(verdict) : culprit;
}

std::string blame_of(const frame_verdict& verdict) {
  const std::string text = problem_name(verdict);
  return text == detail::words_for(verdict.cause).text ? "" : text;
}

std::string headline(const frame_verdict& verdict) {
  const std::vector<std::string> story = tell_of(verdict.culprit);
  return story.empty() ? cause_with_subject(verdict) : story.front();
}

std::string time_against_usual(const frame_verdict& verdict) {
  return milliseconds(static_cast<double>(verdict.time_ns)) +
         (verdict.usual_ns > 0 ? fmt::format(" (usually {:.2f})", verdict.usual_ns / 1e6) : "");
}

std::string describe_problem(const problem& one) {
  return fmt::format("{} in {}, {}frame {}: {}", format_duration(one.lost_ns),
                     format_count(one.frames, "frame"), one.frames > 1 ? "the worst being " : "",
                     one.worst.frame, problem_name(one.worst));
}

std::vector<std::string> reasons(const frame_verdict& verdict) {
  std::vector<std::string> lines = tell_of(verdict.culprit);
  if (!lines.empty()) {
    lines.erase(lines.begin());
    lines.push_back("verdict: " + cause_with_subject(verdict));
  }
  if (std::string grown = growth_sentence(verdict.culprit); !grown.empty())
    lines.push_back(std::move(grown));
  for (const detail::evidence& one : verdict.evidence) {
    lines.push_back(
        detail::concat(figure_name(one), ": ", time_of(one, one.ns),
                       one.typical_ns ? ", typically " + time_of(one, one.typical_ns) : ""));
  }
  if (!verdict.note.empty()) lines.push_back(verdict.note + ".");
  if (!verdict.missing.empty())
    lines.push_back(fmt::format("To find the cause, gputap would need {}.", verdict.missing));
  return lines;
}

std::string time_of(const detail::evidence& one, std::optional<double> ns) {
  return (one.is_upper_bound && ns ? "at most " : "") + milliseconds(ns);
}

std::string missing_symbols(const findings& found) {
  std::set<std::string> modules;
  for (const problem& one :
       std::span{found.problems}.first(std::min(found.problems.size(), most_problems))) {
    const std::shared_ptr<const detail::culprit_detail>& known = one.worst.culprit.last().detail;
    const detail::stack_frame* const own = known == nullptr ? nullptr : known->own_frame();
    if (own != nullptr && !own->has_name) modules.insert(own->module);
  }
  if (modules.empty()) return {};
  return fmt::format("No symbols were found for {}. `gputap symbolize` adds them from debug files.",
                     detail::join(std::vector(modules.begin(), modules.end()), ", "));
}

std::string describe_streak(const slow_streak& streak) {
  if (streak.frames < 2) return {};
  return fmt::format("This is the worst of {} similar frames, from frame {} to {}.",
                     format_count(streak.frames), streak.first, streak.last);
}

}  // namespace gputap::command
