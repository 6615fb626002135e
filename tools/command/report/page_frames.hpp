// Packs what the page knows of single frames: every frame's time and account, and the timelines and
// verdicts of those in the plan. page/data.js describes each.
#pragma once

#include "../findings/wording.hpp"
#include "page_blame.hpp"
#include "page_flames.hpp"

namespace gputap::command {

inline std::string packed_frames(const findings& found) {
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

// A frame mostly has the rows and the typical times of the one before, and then repeats neither.
class packed_accounts {
 public:
  static constexpr std::size_t frames_per_block = 4096;  // The page unpacks only the one it needs.

  explicit packed_accounts(const detail::frame_facts& facts) : facts_{facts} {
    for (std::size_t first = 0; first < facts.frames.size(); first += frames_per_block) {
      packed_bytes out;
      before_.reset();
      for (std::size_t at = first; at < std::min(first + frames_per_block, facts.frames.size());
           ++at)
        add(at, out);
      blocks.push_back(out.base64());
    }
  }

  json forms = json::array();
  json blocks = json::array();

 private:
  std::size_t form_of(std::uint32_t owner, std::span<const detail::evidence> thread,
                      std::span<const detail::evidence> gpu) {
    key_.first = owner;
    key_.second.clear();
    for (const auto rows : {thread, gpu}) {
      for (const detail::evidence& one : rows) key_.second.push_back(one.what);
    }
    const auto [form, is_new] = numbers_.try_emplace(key_, forms.size());
    if (!is_new) return form->second;
    const auto title = [](const detail::evidence& one) { return one.what; };
    json& made = forms.emplace_back();
    made["tid"] = facts_.info.threads[owner].tid;
    made["threadName"] = page_text(facts_.info.threads[owner].name);
    made["thread"] = json_array(thread, title);
    made["gpu"] = json_array(gpu, title);
    return form->second;
  }

  void add(std::size_t index, packed_bytes& out) {
    const std::vector<detail::evidence> thread = thread_account(facts_, index);
    const std::vector<detail::evidence> gpu = gpu_account(facts_, index);
    const std::size_t form = form_of(facts_.frames.stream.thread(index), thread, gpu);
    const double usual_ns = facts_.frames.usual_ns(index);
    const std::tuple now{form, facts_.frames.stretch_of(index), usual_ns};
    const bool differs = std::exchange(before_, now) != now;
    out.number(differs ? form + 1 : 0);
    if (differs) out.time(usual_ns);
    for (const auto* const rows : {&thread, &gpu}) {
      for (const detail::evidence& one : *rows) {
        out.time(one.ns);
        if (differs) out.time(one.typical_ns);
      }
    }
  }

  using form_key = std::pair<std::uint32_t, std::vector<std::string_view>>;

  const detail::frame_facts& facts_;
  form_key key_;
  std::map<form_key, std::size_t> numbers_;
  std::optional<std::tuple<std::size_t, std::size_t, double>> before_;
};

inline json packed_timeline(const findings& found, const frame_timeline& timeline,
                            page_names& names) {
  packed_bytes out;
  out.number(timeline.left_out);
  out.number(timeline.slices.size());
  std::uint64_t before_ns = found.info.begin_ns;
  for (const timeline_slice& slice : timeline.slices) {
    out.difference(slice.begin_ns, std::exchange(before_ns, slice.begin_ns));
    out.number(slice.length_ns());
    out.number(slice.lane);
    out.number(names.number_of(slice.name));
    out.byte(static_cast<unsigned>(slice.kind) | static_cast<unsigned>(slice.edge) << 4);
    out.number(slice.depth);
    if (slice.kind == slice_kind::gpu_span) out.number(slice.frame);
  }
  return json::array({timeline.index, out.base64()});
}

// As many as the text on one frame has.
inline void pack_stacks(std::span<const thread_stack> stacks, page_names& names,
                        packed_bytes& out) {
  stacks = stacks.first(std::min(stacks.size(), most_stacks));
  out.number(stacks.size());
  for (const thread_stack& one : stacks) {
    const std::vector<std::string> lines = first_lines_of(one.frames);
    out.number(names.number_of(heading_of(one)));
    out.number(lines.size());
    for (const std::string& line : lines) out.number(names.number_of(line));
  }
}

// In the order of the text. Sorting would part a pass from its label, so it names that.
inline std::vector<detail::evidence> nested_passes(const frame_detail& frame) {
  std::vector<detail::evidence> rows;
  for (const nested_row& row : nested_rows(frame.pass_parents, frame.passes.size())) {
    detail::evidence& pass = rows.emplace_back(frame.passes[row.at]);
    if (const std::optional<std::size_t> parent = frame.pass_parents[row.at])
      pass.name = frame.passes[*parent].name + " > " + pass.name;
  }
  return rows;
}

inline json frame_card(const findings& found, const timeline_gatherer& gathered, std::size_t index,
                       std::size_t most_boxes, page_names& names) {
  const frame_detail frame{found, index};
  packed_bytes out;
  const std::vector<detail::evidence> passes = nested_passes(frame);
  for (const auto* const rows : {&frame.scopes, &frame.calls, &passes}) {
    out.number(rows->size());
    for (const detail::evidence& one : *rows) {
      out.number(one.is_upper_bound ? 1 : 0);
      out.number(names.number_of(one.name));
      out.time(one.ns);
      out.time(one.typical_ns);
    }
  }
  pack_stacks(frame.stacks, names, out);
  const std::optional<blamed_pass> pass =
      frame.verdict ? find_blamed_pass(found.diagnosis.facts(), index, *frame.verdict)
                    : std::nullopt;
  const std::set<const timeline_slice*> blamed = blamed_slices(gathered, frame, pass);
  out.number(blamed.size());
  for (const timeline_slice* const slice : blamed)
    out.number(static_cast<std::uint64_t>(slice - gathered.in(index).data()));
  flame_graph{found, gathered, frame, pass ? pass->issuer : index}.pack(most_boxes, names, out);

  json card;
  card["index"] = index;
  card["usual"] = frame.verdict ? std::round(frame.verdict->usual_ns) : 0;
  card["headline"] = frame.verdict ? page_sentence(headline(*frame.verdict)) : no_frame_time;
  card["reasons"] = json_array(frame.verdict ? reasons(*frame.verdict) : std::vector<std::string>{},
                               page_sentence);
  card["isDetailed"] = found.diagnosis.frames().is_detailed(index);
  card["packed"] = out.base64();
  return card;
}

}  // namespace gputap::command
