// Merges the CPUs' pages into one stream of records, in time order.
#pragma once

#include <gputap/sources/tracefs/page.hpp>

namespace gputap::inline v2::detail {

// `Pages::next()` gives a CPU's next page, or an empty span if there is none for now. A page must
// stay valid until the following call. Memory is one page for each CPU.
template <class Pages>
class page_merger {
 public:
  explicit page_merger(const page_format& format) noexcept : format_{format} {}

  // In the order that records' `type` will count.
  void add_type(const event_format& format) {
    if (types_.size() <= format.id) types_.resize(std::size_t{format.id} + 1);
    types_[format.id] = {type_count_++, format.least_size};
  }

  // In rising order, which is that of records with equal times.
  void add_cpu(std::int32_t number, Pages pages) { cpus_.push_back({std::move(pages), number}); }

  // Delivers all up to `until_ns`. Later records wait, since an idle CPU may still write an earlier
  // one.
  template <class Sink>
  void drain(Sink& sink, std::uint64_t until_ns) {
    waiting_.clear();
    for (cpu& each : cpus_) {
      if (each.holds != item::nothing || advance(each)) wait_in_line(each);
    }
    while (!waiting_.empty() && waiting_.back().time_ns <= until_ns) {
      cpu& first = *waiting_.back().who;
      waiting_.pop_back();
      // One CPU's records are delivered until another CPU has an earlier one.
      const std::uint64_t turn_ends_ns =
          waiting_.empty() ? until_ns : std::min(until_ns, waiting_.back().time_ns);
      do {
        deliver(first, sink);
      } while (advance(first) && first.time_ns < turn_ends_ns);
      if (first.holds != item::nothing) wait_in_line(first);
    }
  }

  // The CPU of a corrupt page met since the last call, if any.
  std::optional<std::int32_t> take_corruption() noexcept { return std::exchange(corrupt_cpu_, {}); }

  template <class Visit>
  void for_each_cpu(Visit visit) {
    for (cpu& each : cpus_) visit(each.number, each.pages);
  }

 private:
  static constexpr std::uint32_t not_enabled = UINT32_MAX;
  enum class item : std::uint8_t { nothing, record, overrun, corruption };

  struct known_type {
    std::uint32_t position = not_enabled;
    std::uint32_t least_size = 0;
  };

  struct cpu {
    Pages pages;
    std::int32_t number;
    item holds = item::nothing;
    std::uint32_t type = 0;
    std::uint64_t time_ns = 0;
    page_cursor cursor{};
  };

  struct turn {
    std::uint64_t time_ns;
    cpu* who;
  };

  // The line is sorted with the earliest last. A busy CPU is usually back near that end.
  [[gnu::always_inline]] void wait_in_line(cpu& who) {
    const turn mine{who.time_ns, &who};
    std::size_t at = waiting_.size();
    waiting_.push_back(mine);
    for (; at != 0; --at) {
      const turn& other = waiting_[at - 1];
      if (other.time_ns > mine.time_ns || (other.time_ns == mine.time_ns && other.who > &who))
        break;
      waiting_[at] = other;
    }
    waiting_[at] = mine;
  }

  template <class Sink>
  [[gnu::always_inline]] void deliver(const cpu& from, Sink& sink) {
    if (from.holds == item::record) [[likely]] {
      const std::span<const std::byte> payload = from.cursor.payload();
      return sink.record(trace_record{from.time_ns, from.type, from.number,
                                      load<std::int32_t>(payload.data() + 4), payload});
    }
    if (from.holds == item::corruption) corrupt_cpu_ = from.number;
    const auto lost = from.holds == item::overrun ? from.cursor.lost() : std::nullopt;
    sink.gap(trace_gap{from.time_ns, from.number, lost.value_or(0), lost.has_value()});
  }

  [[gnu::always_inline]] bool advance(cpu& at) { return next_record(at) || turn_page(at); }

  [[gnu::always_inline]] bool next_record(cpu& at) noexcept {
    while (at.cursor.next()) {
      const std::span<const std::byte> payload = at.cursor.payload();
      if (payload.size() < common_fields_size) return at.cursor.give_up();
      const auto id = load<std::uint16_t>(payload.data());
      if (id >= types_.size() || types_[id].position == not_enabled) continue;
      if (payload.size() < types_[id].least_size) return at.cursor.give_up();
      at.holds = item::record;
      at.type = types_[id].position;
      at.time_ns = at.cursor.time_ns();
      return true;
    }
    return false;
  }

  [[gnu::noinline]] bool turn_page(cpu& at) {
    do {
      if (at.cursor
              .corrupt()) {  // Its own time cannot be trusted, so the gap has the last good one.
        at.cursor = {};
        at.holds = item::corruption;
        return true;
      }
      const std::span<const std::byte> page = at.pages.next();
      at.holds = item::nothing;
      at.cursor = page.empty() ? page_cursor{} : page_cursor{page, format_};
      if (page.empty()) return false;
      if (at.cursor.follows_loss()) {
        at.holds = item::overrun;
        at.time_ns = at.cursor.time_ns();
        return true;
      }
    } while (!next_record(at));
    return true;
  }

  page_format format_;
  std::vector<known_type> types_;  // By id.
  std::uint32_t type_count_ = 0;
  std::vector<cpu> cpus_;
  std::vector<turn> waiting_;
  std::optional<std::int32_t> corrupt_cpu_;
};

}  // namespace gputap::inline v2::detail
