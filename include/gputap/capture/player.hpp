// Plays the chunks that hold a capture's events to a visitor.
#pragma once

#include <gputap/capture/catalog.hpp>
#include <gputap/capture/packed_events.hpp>
#include <gputap/capture/range.hpp>
#include <gputap/capture/ring_decoder.hpp>

#include <functional>
#include <map>

namespace gputap::inline v2::detail {

// The catalog must have been given each chunk first. It may grow between chunks.
template <class Visitor>
class capture_player {
 public:
  // `complete_trace` gets each one-shot trace before the visitor does.
  capture_player(const catalog& definitions, Visitor& visitor,
                 std::function<void(one_shot_trace&)> complete_trace = {},
                 const capture_range* range = nullptr)
      : catalog_{definitions},
        visitor_{visitor},
        filter_{visitor, range},
        complete_trace_{std::move(complete_trace)} {}

  // False when the chunk makes no sense.
  bool play(const chunk_reader& chunk) {
    return play(chunk.type(), chunk.subject(), chunk.payload());
  }
  bool play(chunk_type type, std::uint32_t subject, std::string_view payload) {
    switch (type) {
      case chunk_type::events: return play_words(subject, word_view{payload});
      case chunk_type::packed_events: return play_words(subject, unpacker_.unpack(payload));
      case chunk_type::ended_elsewhere: return play_ends(subject, field_reader{payload});
      case chunk_type::samples: return play_samples(subject, field_reader{payload});
      case chunk_type::one_shot_part: one_shot_ += payload; return true;
      case chunk_type::one_shot: return play_one_shot(subject);
      default:
        return play_records(type, payload, event_records{}) &&
               play_records(type, payload, typename Visitor::detail_records{});
    }
  }

  auto& spans() noexcept { return spans_; }

  std::vector<loss> finish() {
    for (auto& each : rings_) each.second.finish();
    spans_.finish();
    std::vector<loss> all = catalog_.dropped;
    for (const loss& found : losses_) add_loss(all, found);
    filter_.remove_outside(all);
    return all;
  }

 private:
  using filter = range_filter<Visitor>;

  ring_decoder<filter>& ring(std::uint32_t number) {
    return rings_.try_emplace(number, catalog_, filter_, losses_, spans_).first->second;
  }

  // A type that is none of these is a definition, or a later version's.
  template <class... Records>
  bool play_records([[maybe_unused]] chunk_type type, [[maybe_unused]] std::string_view payload,
                    record_list<Records...> /*kinds*/) {
    return (play_if<Records>(type, payload) && ...);
  }

  template <class Record>
  bool play_if(chunk_type type, std::string_view payload) {
    return type != record_kind<Record>::type ||
           decode_records<Record>(payload, [this](const Record& record) {
             return !filter_.passes(record) || record_kind<Record>::play(visitor_, record);
           });
  }

  bool play_words(std::uint32_t number, std::optional<word_view> words) {
    return words && !catalog_.clock.empty() && ring(number).decode(*words);
  }

  bool play_ends(std::uint32_t number, field_reader offsets) {
    for (std::uint32_t offset = 0; offsets(offset);) ring(number).ended_elsewhere(offset);
    return true;
  }

  bool play_samples(std::uint32_t set, field_reader records) {
    if (set >= catalog_.info.counter_sets.size()) return false;
    samples_.assign(catalog_.info.counter_sets[set].size(), {});
    for (sample& one : samples_) {
      if (!records.record(one)) return false;
    }
    filter_.sampled(set, std::span<const sample>{samples_});
    return true;
  }

  bool play_one_shot(std::uint32_t set) {
    if (set >= catalog_.info.counter_sets.size()) return false;
    std::optional<one_shot_trace> trace =
        decode_one_shot(std::exchange(one_shot_, {}), catalog_.info.counter_sets[set]);
    if (!trace) return false;
    if (complete_trace_) complete_trace_(*trace);
    filter_.one_shot(set, std::as_const(*trace));
    return true;
  }

  const catalog& catalog_;
  Visitor& visitor_;
  filter filter_;
  std::function<void(one_shot_trace&)> complete_trace_;
  std::vector<loss> losses_;  // Those that only the order of events shows.
  span_joiner<filter> spans_{catalog_, filter_};
  std::map<std::uint32_t, ring_decoder<filter>> rings_;
  event_unpacker unpacker_;
  std::vector<sample> samples_;
  std::string one_shot_;  // Its parts so far.
};

}  // namespace gputap::inline v2::detail
