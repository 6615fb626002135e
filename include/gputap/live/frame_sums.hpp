// The time of each scope, or of each pass, in each recent frame, and what is typical of it.
#pragma once

#include <gputap/live/figures.hpp>
#include <gputap/live/recent_frames.hpp>

#include <map>
#include <set>

namespace gputap::inline v2::detail {

// All of a frame's calls of one scope or pass.
struct frame_sum {
  std::uint32_t id = 0;  // Small, and the same in every frame.
  std::uint32_t calls = 0;
  std::uint64_t ns = 0;
  std::uint16_t depth = 0;  // Of the first.
  bool is_unknown = false;
  bool is_upper_bound = false;
};

// `Sum` derives from `frame_sum`.
template <class Sum>
class frame_sums {
 public:
  static constexpr std::size_t most_in_frame = 4096;

  struct frame {
    std::uint64_t number = 0;
    std::vector<Sum> sums{};
    bool is_complete = false;  // It may still grow, if a thread was drained late.
    bool has_lost = false;

    bool counts() const noexcept { return is_complete && !has_lost; }
  };

  // To be changed. It stays in place until `update`.
  frame& open(std::uint64_t number) {
    changed_.insert(number);
    const auto [entry, is_new] = frames_.try_emplace(number, frame{number});
    if (is_new && entry != frames_.begin())
      entry->second.sums.reserve(std::prev(entry)->second.sums.size());
    return entry->second;
  }

  // Null if the frame has too many. It stays in place until the next call.
  Sum* sum_in(frame& where, std::uint32_t id) {
    if (id >= places_.size()) places_.resize(std::size_t{id} + 1);
    place& known = places_[id];
    if (known.frame != where.number || known.at >= where.sums.size() ||
        where.sums[known.at].id != id) [[unlikely]] {
      const auto found = where.number > known.highest_frame
                             ? where.sums.end()
                             : std::ranges::find(where.sums, id, &Sum::id);
      const auto at = static_cast<std::uint32_t>(found - where.sums.begin());
      if (at == most_in_frame) return nullptr;
      if (found == where.sums.end()) where.sums.emplace_back().id = id;
      known.frame = where.number;
      known.highest_frame = std::max(known.highest_frame, where.number);
      known.at = at;
    }
    return &where.sums[known.at];
  }

  void lose(std::uint64_t number) {
    frame& lost = open(number);
    is_stale_ |= lost.counts();
    lost.has_lost = true;
  }

  // Null unless the frame counts.
  const frame* find(std::uint64_t number) const {
    const auto found = frames_.find(number);
    return found == frames_.end() || !found->second.counts() ? nullptr : &found->second;
  }

  // Call it after each step. The typical and the longest times take a pass over the wanted frames,
  // so they are taken anew only once an eighth of those are new, or if `is_due`.
  template <class IsComplete>
  void update(const recent_frames& recent, bool is_due, IsComplete is_complete) {
    first_number_ = recent.first_number();
    frames_.erase(frames_.begin(), frames_.lower_bound(recent.oldest_number()));
    changed_.erase(changed_.begin(), changed_.lower_bound(recent.oldest_number()));
    std::erase_if(changed_, [&](std::uint64_t number) {
      frame& changed = frames_.at(number);
      if (!changed.is_complete && !is_complete(number)) return false;
      changed.is_complete = true;
      ++new_frames_;
      for_each_known(changed, [&](row& its, const Sum& sum) { its.note(number, sum); });
      return true;
    });
    if (is_due || is_stale_ || 8 * new_frames_ > recent.end() - recent.first()) take_anew();
  }

  // `name(id, scope)` fills in what it is called.
  template <class Name>
  void list(std::vector<live_scope>& out, Name name) const {
    std::size_t count = 0;
    for (const row& one : rows_) {
      if (one.frame < first_number_) continue;
      live_scope& scope = count == out.size() ? out.emplace_back() : out[count];
      ++count;
      name(one.latest.id, scope);
      scope.depth = one.latest.depth;
      scope.frame = one.frame;
      scope.calls = one.latest.calls;
      scope.latest_ns = one.latest.ns;
      scope.typical_ns = one.typical_ns.value_or(one.latest.ns);
      scope.max_ns = one.max_ns;
      scope.is_upper_bound = one.is_upper_bound;
    }
    out.resize(count);
  }

 private:
  static constexpr std::uint32_t no_row = UINT32_MAX;

  struct place {
    std::uint64_t frame = 0;  // Where it was last asked for, at the position `at`.
    std::uint64_t highest_frame = 0;
    std::uint32_t at = 0;
    std::uint32_t row = no_row;
  };

  struct row {
    frame_sum latest{};
    std::uint64_t frame = 0;
    std::optional<std::uint64_t> typical_ns{};
    std::uint64_t max_ns = 0;
    bool is_upper_bound = false;

    void note(std::uint64_t number, const frame_sum& sum) noexcept {
      max_ns = std::max(max_ns, sum.ns);
      is_upper_bound |= sum.is_upper_bound;
      if (number < frame) return;
      frame = number;
      latest = sum;
    }
  };

  // Calls `visit(row, sum)` for each of the frame's sums that has a time.
  template <class Visit>
  void for_each_known(const frame& one, Visit visit) {
    if (!one.counts() || one.number < first_number_) return;
    for (const Sum& sum : one.sums) {
      if (sum.calls == 0 || sum.is_unknown) continue;
      std::uint32_t& at = places_[sum.id].row;
      if (at == no_row) {
        rows_.push_back({sum});
        at = static_cast<std::uint32_t>(rows_.size() - 1);
      }
      visit(rows_[at], sum);
    }
  }

  void take_anew() {
    new_frames_ = 0;
    is_stale_ = false;
    for (const row& one : rows_) places_[one.latest.id].row = no_row;
    rows_.clear();
    std::vector<duration_histogram> times;
    for (const auto& entry : frames_) {
      for_each_known(entry.second, [&](row& its, const Sum& sum) {
        its.note(entry.first, sum);
        if (times.size() < rows_.size()) times.emplace_back();
        times[places_[sum.id].row].add(sum.ns);
      });
    }
    for (std::size_t at = 0; at < rows_.size(); ++at)
      rows_[at].typical_ns = times[at].percentile(50);
    std::ranges::sort(rows_, {}, [](const row& one) { return one.latest.id; });
    for (std::uint32_t at = 0; at < rows_.size(); ++at) places_[rows_[at].latest.id].row = at;
  }

  std::map<std::uint64_t, frame> frames_;
  std::set<std::uint64_t> changed_;  // Those that the rows do not reflect.
  std::vector<place> places_;        // By id.
  std::vector<row> rows_;
  std::uint64_t first_number_ = 0;
  std::size_t new_frames_ = 0;  // Since the rows were last taken anew.
  bool is_stale_ = false;
};

}  // namespace gputap::inline v2::detail
