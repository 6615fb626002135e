// Which queries count for which scope. Only one query can be active, so where scopes nest or
// overlap, one ends and the next begins at each scope's edge, and a scope is the sum of a chain:
//
//   outer     |-----------------|
//   inner           |-----|
//   queries   |  0  |  1  |  2  |
#pragma once

#include <gputap/graphics/query_source.hpp>

#include <tuple>

namespace gputap::inline v2::detail {

// Scopes go by their timer's slots. Not thread-safe.
template <class Source, class... Commands>
class query_chains {
 public:
  using stream = std::tuple<Commands...>;  // The context, or a command buffer.

  query_chains(Source& source, std::uint32_t slots, std::uint32_t queries, std::size_t counters)
      : source_{source}, counters_{counters}, queries_(queries) {
    grow(slots);
    free_.reserve(queries);
    while (queries != 0) free_.push_back(--queries);
  }

  void grow(std::uint32_t slots) {
    counting_.reserve(slots);
    scopes_.resize(slots);
  }

  void begin(const stream& where, std::uint32_t slot) {
    const std::uint32_t active = active_in(where);
    scopes_[slot] = {.where = where, .why_incomplete = obstacle(where, active)};
    if (!scopes_[slot].why_incomplete.empty()) return;
    if (active != none) end_query(where, active);
    counting_.push_back(slot);
    begin_query(where);
  }

  void end(std::uint32_t slot) {
    if (std::erase(counting_, slot) == 0) return;
    const scope& ended = scopes_[slot];
    end_query(ended.where, ended.last);
    if (active_in(ended.where) == none) return;
    free_.empty() ? stop_counting(ended.where, out_of_queries) : begin_query(ended.where);
  }

  void pause(const stream& where) {
    if (!is_paused(where)) paused_.push_back(where);
    if (const std::uint32_t active = active_in(where); active != none) end_query(where, active);
    stop_counting(where, was_paused);
  }
  void resume(const stream& where) { std::erase(paused_, where); }

  // Reads each query of an ended scope once. False while one has no result.
  bool read(std::uint32_t slot) {
    bool has_all = true;
    for_each_query(slot, [&](std::uint32_t number, query& each) {
      if (each.is_read || !has_all) return;
      each.readings.assign(counters_, {});
      has_all = each.is_read = source_.read(number, std::span{each.readings});
    });
    return has_all;
  }

  // What one counter did in a scope that has been read, from a sample of 0.
  sample total(std::uint32_t slot, std::size_t counter, counter_kind kind) {
    const scope& summed = scopes_[slot];
    const bool is_whole = summed.why_incomplete.empty();
    const bool is_gauge = kind == counter_kind::gauge;
    sample sum{.saturations = is_whole ? 0U : 1U,
               .known = summed.first != none && (is_whole || !is_gauge)};
    for_each_query(slot, [&](std::uint32_t number, const query& each) {
      if (is_gauge && number != summed.last) return;
      const reading part = each.is_read ? each.readings[counter] : reading{};
      sum.known &= part.quality != quality::unknown && !part.gap;
      if (part.quality == quality::estimated) ++sum.estimates;
      if (part.quality == quality::saturated || part.value > UINT64_MAX - sum.value)
        ++sum.saturations;
      sum.value += std::min(part.value, UINT64_MAX - sum.value);
    });
    return sum;
  }

  std::string_view why_incomplete(std::uint32_t slot) const { return scopes_[slot].why_incomplete; }

  // One that is still open was in commands that have been discarded, so its query needs no end.
  void release(std::uint32_t slot) {
    std::erase(counting_, slot);
    for_each_query(slot, [&](std::uint32_t number, query& each) {
      if (--each.holders != 0) return;
      if constexpr (requires { source_.recycle(number); }) source_.recycle(number);
      free_.push_back(number);
    });
    scopes_[slot] = {};
  }

 private:
  static constexpr std::uint32_t none = UINT32_MAX;
  static constexpr std::string_view was_paused = "the meter was paused";
  static constexpr std::string_view out_of_queries =
      "the meter ran out of queries; give its timer a higher `max_scopes`";

  struct scope {
    stream where{};
    std::uint32_t first = none;
    std::uint32_t last = none;
    std::string_view why_incomplete{};
  };

  struct query {
    std::vector<reading> readings;
    std::uint32_t next = none;
    std::uint32_t holders = 0;  // The scopes whose chains it is in.
    bool is_read = false;
  };

  bool is_paused(const stream& where) const {
    return std::find(paused_.begin(), paused_.end(), where) != paused_.end();
  }

  bool can_split() const {
    if constexpr (requires { source_.can_split(); }) {
      return source_.can_split();
    } else {
      return false;
    }
  }

  // Why a scope that begins now cannot count, if so.
  std::string_view obstacle(const stream& where, std::uint32_t active) const {
    if (is_paused(where)) return was_paused;
    if (active != none && !can_split()) return "it began inside another measured scope";
    return free_.empty() ? out_of_queries : std::string_view{};
  }

  std::uint32_t active_in(const stream& where) const {
    for (const std::uint32_t slot : counting_) {
      if (scopes_[slot].where == where) return scopes_[slot].last;
    }
    return none;
  }

  void begin_query(const stream& where) {
    const std::uint32_t number = free_.back();
    free_.pop_back();
    queries_[number].is_read = false;
    for (const std::uint32_t slot : counting_) {
      scope& open = scopes_[slot];
      if (open.where != where) continue;
      (open.first == none ? open.first : queries_[open.last].next) = number;
      open.last = number;
      ++queries_[number].holders;
    }
    std::apply([&](Commands... commands) { source_.begin(commands..., number); }, where);
  }

  void end_query(const stream& where, std::uint32_t number) {
    std::apply([&](Commands... commands) { source_.end(commands..., number); }, where);
  }

  // What the open scopes have counted so far is a lower bound.
  void stop_counting(const stream& where, std::string_view why) {
    std::erase_if(counting_, [&](std::uint32_t slot) {
      if (scopes_[slot].where != where) return false;
      scopes_[slot].why_incomplete = why;
      return true;
    });
  }

  template <class Visit>
  void for_each_query(std::uint32_t slot, Visit visit) {
    const scope& owner = scopes_[slot];
    for (std::uint32_t number = owner.first; number != none;) {
      visit(number, queries_[number]);
      number = number == owner.last ? none : queries_[number].next;
    }
  }

  Source& source_;
  std::size_t counters_;
  std::vector<scope> scopes_;
  std::vector<query> queries_;
  std::vector<std::uint32_t> free_;
  std::vector<std::uint32_t> counting_;  // The open scopes whose last query is active.
  std::vector<stream> paused_;
};

}  // namespace gputap::inline v2::detail
