// page/data.js describes what this writes.
#include "page.hpp"

#include "../findings/wording.hpp"
#include "page_timelines.hpp"
#include "page_tracks.hpp"

#include <fmt/core.h>

namespace gputap::command {
namespace {

class packed_bytes {
 public:
  void byte(unsigned value) { bytes_.push_back(static_cast<std::uint8_t>(value)); }

  void number(std::uint64_t value) {
    for (; value >= 0x80; value >>= 7) byte(static_cast<unsigned>(value & 0x7f) | 0x80);
    byte(static_cast<unsigned>(value));
  }

  void real(double value) {
    constexpr double most = std::numeric_limits<float>::max();
    const auto bits =
        std::bit_cast<std::uint32_t>(static_cast<float>(std::clamp(value, -most, most)));
    for (unsigned shift = 0; shift < 32; shift += 8) byte(bits >> shift & 0xff);
  }

  std::string base64() const {
    constexpr std::string_view digits =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    std::string text((bytes_.size() + 2) / 3 * 4, '=');
    for (std::size_t at = 0; at < bytes_.size(); at += 3) {
      const std::size_t count = std::min<std::size_t>(3, bytes_.size() - at);
      unsigned group = 0;
      for (std::size_t i = 0; i < count; ++i) group |= unsigned{bytes_[at + i]} << (16 - 8 * i);
      for (std::size_t i = 0; i <= count; ++i)
        text[at / 3 * 4 + i] = digits[group >> (18 - 6 * i) & 63];
    }
    return text;
  }

 private:
  std::vector<std::uint8_t> bytes_;
};

struct page_visitor : capture_visitor {
  void scope_end(const captured_scope& scope) { timelines.add(scope); }
  void gap(const captured_gap& lost) { timelines.add(lost); }
  void gpu_span(const captured_gpu_span& span) { timelines.add(span); }
  void gpu_pass(const captured_gpu_pass& pass) { timelines.add(pass, pass.depth + 1); }
  void job(const gpu_job& one) { timelines.add(one); }
  void sampled(std::uint32_t set, std::span<const sample> samples) { tracks.add(set, samples); }
  void usage(const usage_interval& interval) { tracks.add(interval); }

  timeline_gatherer timelines;
  track_gatherer tracks;
};

json page_lines(const std::vector<std::string>& lines) {
  json list = json::array();
  for (const std::string& line : lines) list.push_back(detail::printable(line));
  return list;
}

std::string packed_frames(const findings& found) {
  enum : unsigned { slow = 32, timed = 64, placed = 128 };
  static_assert(detail::causes.size() <= slow, "A frame's cause must fit below its flags");
  packed_bytes out;
  std::uint64_t number = 0;
  std::uint64_t now_ns = 0;
  for (std::size_t i = 0; i < found.causes.size(); ++i) {
    const detail::frame_row row = found.diagnosis.frames()[i];
    const std::uint64_t begin_ns = std::max(now_ns, found.time_into(row.begin_ns));
    const bool follows = row.number == number + 1 && begin_ns == now_ns;
    out.byte(static_cast<unsigned>(found.causes[i]) | (row.is_slow ? slow : 0U) |
             (row.has_time ? timed : 0U) | (follows ? 0U : placed));
    if (!follows) {
      out.number(row.number);
      out.number(begin_ns);
    }
    if (row.has_time) out.number(row.end_ns - row.begin_ns);
    number = row.number;
    now_ns = begin_ns + (row.has_time ? row.end_ns - row.begin_ns : 0);
  }
  return out.base64();
}

json track_list(const std::vector<track>& tracks) {
  json list = json::array();
  for (const track& one : tracks) {
    packed_bytes points;
    std::uint64_t now_ns = 0;
    for (const track::point& point : one.points) {
      points.number(point.begin_ns - now_ns);
      points.number(point.end_ns - point.begin_ns);
      points.real(point.low);
      points.real(point.high);
      now_ns = point.end_ns;
    }
    json& row = list.emplace_back();
    row["name"] = page_text(one.name);
    row["place"] = page_text(one.place);
    row["unit"] = page_text(one.unit);
    row["isRate"] = one.is_rate;
    row["sign"] = one.is_lower_bound ? ">=" : one.is_estimated ? "~" : "";
    row["count"] = one.points.size();
    row["points"] = points.base64();
  }
  return list;
}

// Lanes are in this order: the frame's thread, other threads, queues, engines.
std::pair<int, std::uint32_t> lane_of(const timeline_slice& slice, std::uint32_t frame_thread) {
  using enum timeline_slice::kind;
  if (slice.what == gpu_span) return {2, slice.lane};
  if (slice.what == own_job || slice.what == other_job) return {3, slice.lane};
  return {slice.lane == frame_thread ? 0 : 1, slice.lane};
}

std::string lane_name(const findings& found, const timeline_gatherer& gathered,
                      std::pair<int, std::uint32_t> lane) {
  if (lane.first == 2) return "GPU queue " + found.info.names[lane.second];
  if (lane.first == 3) return "GPU jobs on " + gathered.engines[lane.second];
  const captured_thread& thread = found.info.threads[lane.second];
  return fmt::format("Thread {} {}", thread.tid, thread.name);
}

std::string slice_name(const findings& found, const timeline_slice& slice) {
  using enum timeline_slice::kind;
  if (slice.what == frame) return fmt::format("frame {}", slice.number.value_or(0));
  if (slice.what == gap) return "events lost";
  if (slice.what == own_job) return "own job";
  if (slice.what != other_job) return found.info.names[slice.name];
  const auto tid = static_cast<std::int32_t>(slice.name);
  std::string process = found.diagnosis.facts().sampled.process_of(tid, slice.number);
  if (!process.empty()) return process;
  return tid == 0 ? "unknown submitter" : fmt::format("thread {}", tid);
}

void add_timeline(json& card, const findings& found, const timeline_gatherer& gathered,
                  const frame_timeline& timeline) {
  const detail::frame_row row = found.diagnosis.frames()[timeline.index];
  const auto from_frame = [&](std::uint64_t ns) {
    return static_cast<std::int64_t>(ns - row.begin_ns);
  };
  std::map<std::string, std::size_t> numbers;
  std::map<std::pair<int, std::uint32_t>, json> lanes;
  card["names"] = json::array();
  for (const auto& [length, slice] : timeline.by_length) {
    const auto [name, is_new] =
        numbers.try_emplace(page_text(slice_name(found, slice)), numbers.size());
    if (is_new) card["names"].push_back(name->first);
    lanes[lane_of(slice, row.thread)].push_back(
        json::array({from_frame(slice.begin_ns), slice.end_ns - slice.begin_ns, name->second,
                     static_cast<int>(slice.what), static_cast<int>(slice.how)}));
  }
  card["from"] = from_frame(timeline.begin_ns);
  card["to"] = from_frame(timeline.end_ns);
  card["leftOut"] = timeline.left_out;
  card["lanes"] = json::array();
  for (auto& [lane, slices] : lanes) {
    json& item = card["lanes"].emplace_back();
    item["name"] = page_text(lane_name(found, gathered, lane));
    item["slices"] = std::move(slices);
  }
}

json frame_card(const findings& found, std::size_t index, std::span<const slow_streak> worst) {
  const frame_detail frame{found, index};
  std::vector<std::string> lines =
      frame.verdict ? reasons(*frame.verdict) : std::vector<std::string>{no_frame_time};
  const auto streak = std::ranges::find(worst, index, &slow_streak::index);
  if (streak != worst.end() && streak->frames > 1) lines.push_back(describe_streak(*streak));
  json card;
  card["index"] = index;
  card["cause"] = frame.verdict ? page_text(headline(*frame.verdict)) : "";
  card["subject"] = frame.verdict ? page_text(frame.verdict->subject) : "";
  card["reasons"] = page_lines(lines);
  return card;
}

// After a crash or a hang, the frame that never ended is the one to see.
std::vector<std::size_t> frames_to_show(const findings& found, std::span<const slow_streak> worst,
                                        std::optional<std::size_t> chosen) {
  std::vector<std::size_t> frames;
  const auto add = [&](std::size_t index) {
    if (std::ranges::find(frames, index) == frames.end()) frames.push_back(index);
  };
  if (chosen) add(*chosen);
  if (found.ends_stuck() && !found.causes.empty()) add(found.causes.size() - 1);
  for (const slow_streak& streak : worst) add(streak.index);
  return frames;
}

json track_notes(const track_gatherer& tracks) {
  json notes = json::array();
  if (!tracks.sees_all_clients) notes.push_back("Some processes' clients could not be seen.");
  if (tracks.has_more_clients) notes.push_back("Only the busiest clients are shown.");
  if (tracks.has_more_counters)
    notes.push_back(fmt::format("Only {} counters are shown.", track_gatherer::most_counters));
  return notes;
}

json overview(const findings& found) {
  json data;
  data["process"] = page_text(found.info.process);
  data["capture"] = page_text(capture_line(found));
  data["caveats"] = page_lines(caveats(found));
  data["summary"] = page_lines(plain_summary(found));
  data["length"] = found.info.end_ns - found.info.begin_ns;
  data["slowAbove"] = found.phases.size() == 1 && found.main_phase().usual.frame_ns > 0
                          ? json(found.slow_above_ns())
                          : json(nullptr);
  const std::optional<detail::duration_spread>& times = found.diagnosis.summary.frames.times;
  data["median"] = times ? json(times->p50_ns) : json(nullptr);
  data["p99"] = times ? json(times->p99_ns) : json(nullptr);
  for (const cause_count& count : found.counts) {
    json& row = data["causes"].emplace_back();
    row["key"] = detail::words_for(count.cause).key;
    row["text"] = detail::words_for(count.cause).text;
    row["slow"] = count.slow;
    row["other"] = count.other;
  }
  data["frameCount"] = found.causes.size();
  data["frames"] = packed_frames(found);
  data["tables"] = page_tables(found);
  return data;
}

}  // namespace

std::string page_text(std::string_view bytes) {
  constexpr std::size_t longest = 300;
  return detail::printable(shortened(bytes, longest));
}

result<std::string> page_data(const capture& source, const findings& found,
                              std::optional<std::size_t> chosen,
                              const std::function<void(double)>& progress) {
  const std::vector<slow_streak> worst = found.worst(most_worst_frames);
  page_visitor gathered{{},
                        timeline_gatherer{found, frames_to_show(found, worst, chosen)},
                        track_gatherer{found.info}};
  if (const auto visited = source.visit(gathered, progress); !visited) return visited.error();

  json data = overview(found);
  data["clients"] = track_list(gathered.tracks.take_clients());
  data["counters"] = track_list(gathered.tracks.take_counters());
  data["trackNotes"] = track_notes(gathered.tracks);
  data["cards"] = json::array();
  for (const frame_timeline& timeline : gathered.timelines.timelines) {
    json& card = data["cards"].emplace_back(frame_card(found, timeline.index, worst));
    add_timeline(card, found, gathered.timelines, timeline);
  }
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
