// What a capture says about itself: its process, clock, names, threads, counters and losses.
// Events refer to these, and always come after them.
#pragma once

#include <gputap/capture/chunk_reader.hpp>
#include <gputap/capture/default_role.hpp>
#include <gputap/capture/limits.hpp>
#include <gputap/capture/timebase.hpp>

#include <unordered_map>

namespace gputap::inline v2::detail {

class catalog {
 public:
  capture_info info{.names = {"frame"}, .sites = {captured_site{}}};
  timebase clock;
  std::vector<loss> dropped;  // By the recorder. Playing the events may find further losses.

  // `info.sites[site].name`, packed for the decoder's inner loop.
  std::span<const std::uint32_t> names_by_site() const noexcept { return names_by_site_; }

  // Give it every chunk, in order. It fails for one that makes no sense, or is beyond a limit.
  result<> add(const chunk_reader& chunk) {
    if (chunk.must_be_understood()) [[unlikely]] {
      return make_error(std::errc::not_supported, chunk.file().operation(),
                        concat("it has a chunk of type ", bytes_of(chunk.type()), " at byte ",
                               std::to_string(chunk.offset()),
                               ", which this gputap does not know and may not skip"),
                        "Update gputap");
    }
    if (info.version == 0) info.version = chunk.version();
    if (take_in(chunk.type(), chunk.subject(), chunk.payload())) return {};
    return exceeded_ != nullptr ? too_large(chunk) : chunk.malformed();
  }

  // The same for a chunk that comes from no file. False if `add` would fail.
  bool take_in(chunk_type type, std::uint32_t subject, std::string_view payload) {
    namespace limit = capture_limits;
    switch (type) {
      case chunk_type::anchor: return add_each<anchor_after_jump>(payload);
      case chunk_type::losses: return add_each<loss_totals>(payload);
      case chunk_type::problem: return add_each<error>(payload);
      case chunk_type::trigger: return add_each<captured_trigger>(payload);
      case chunk_type::info: return add_info(field_reader{payload});
      case chunk_type::names:
        return subject == info.sites.size() && add_each<site_definition>(payload);
      case chunk_type::thread: return add_thread(subject, field_reader{payload});
      case chunk_type::counter_set: return subject == info.counter_sets.size() && add_set(payload);
      case chunk_type::events:
        return payload.size() % sizeof(std::uint64_t) == 0 &&
               is_within(limit::rings, std::uint64_t{subject} + 1);
      case chunk_type::packed_events:
      case chunk_type::ended_elsewhere: return is_within(limit::rings, std::uint64_t{subject} + 1);
      case chunk_type::one_shot_part:
        return is_within(limit::one_shot_bytes, one_shot_bytes_ += payload.size());
      case chunk_type::one_shot: one_shot_bytes_ = 0; return true;
      default: return true;
    }
  }

 private:
  template <class Record>
  bool add_each(std::string_view payload) {
    return decode_records<Record>(payload, [this](const Record& one) { return add_record(one); });
  }

  bool add_record(const anchor_after_jump& read) {
    clock.add(read.anchor);
    if (read.jump.slept_ticks != 0) clock.set_jump(read.jump);
    if (clock.empty()) return true;
    info.begin_ns = clock.begin_ns();
    info.end_ns = clock.end_ns();
    return true;
  }

  bool add_record(const loss_totals& totals) {
    info.frames_begun = totals.frames_begun;
    dropped = totals.losses;
    return is_within(capture_limits::loss_kinds, dropped.size());
  }

  bool add_record(const error& problem) {
    info.problems.push_back(problem);
    return true;
  }

  bool add_record(const captured_trigger& trigger) {
    info.triggers.push_back(trigger);
    return true;
  }

  // Sites with the same text share one name. No site shares the frames' own, which is 0.
  bool add_record(const site_definition& site) {
    if (!is_within(capture_limits::names, info.sites.size()) ||
        !is_within(capture_limits::name_bytes, std::max(site.text.size(), site.file.size()))) {
      return false;
    }
    const auto [entry, is_new] =
        numbers_.try_emplace(std::string{site.text}, static_cast<std::uint32_t>(info.names.size()));
    if (is_new) info.names.emplace_back(site.text);
    names_by_site_.push_back(entry->second);
    info.sites.push_back({entry->second, site.role ? *site.role : default_role(site.text),
                          std::string{site.file}, site.line});
    return true;
  }

  bool add_info(field_reader records) {
    const std::uint32_t file_version = info.version;
    if (!records.record(info)) return false;
    if (info.version == 0) info.version = file_version;
    return true;
  }

  bool add_thread(std::uint32_t number, field_reader records) {
    if (!is_within(capture_limits::threads, std::uint64_t{number} + 1)) return false;
    if (number > info.threads.size()) return false;
    if (number == info.threads.size()) info.threads.emplace_back();
    return records.record(info.threads[number]) &&
           is_within(capture_limits::name_bytes, info.threads[number].name.size());
  }

  bool add_set(std::string_view payload) {
    namespace limit = capture_limits;
    if (!is_within(limit::counter_sets, info.counter_sets.size() + 1)) return false;
    std::optional<std::vector<counter_info>> counters = decode_counters(payload);
    if (!counters || !is_within(limit::counters, counters->size())) return false;
    for (const counter_info& counter : *counters) {
      std::size_t parts = counter.terms.size();
      for_each_input(counter, [&](std::uint32_t /*position*/) { ++parts; });
      const std::size_t longest =
          std::max({counter.device.size(), counter.name.size(), counter.unit.size()});
      if (!is_within(limit::ratio_parts, parts) || !is_within(limit::name_bytes, longest)) {
        return false;
      }
      info.simulated |= counter.simulated;
    }
    info.counter_sets.push_back(*std::move(counters));
    return true;
  }

  bool is_within(const capture_limit& limit, std::uint64_t count) noexcept {
    if (count > limit.most) exceeded_ = &limit;
    return count <= limit.most;
  }

  error too_large(const chunk_reader& chunk) const {
    const std::string offset = std::to_string(chunk.offset());
    return make_error(
        std::errc::value_too_large, chunk.file().operation(),
        concat("at byte ", offset, " it has more than ", std::to_string(exceeded_->most), " ",
               exceeded_->what, ", which is the limit"),
        concat("Record fewer, or read what comes before in a copy made with `head -c ", offset,
               "`"));
  }

  std::unordered_map<std::string, std::uint32_t> numbers_;  // Of the names, by text.
  std::vector<std::uint32_t> names_by_site_{0};
  std::uint64_t one_shot_bytes_ = 0;  // Of the trace whose parts are arriving.
  const capture_limit* exceeded_ = nullptr;
};

}  // namespace gputap::inline v2::detail
