// The latest slow frames, each with the scope or the pass that grew. Which frames are slow, and
// which stand for typical ones, is the report's `frame_table`.
#pragma once

#include <gputap/live/recent_passes.hpp>
#include <gputap/live/recent_scopes.hpp>

namespace gputap::inline v2::detail {

class recent_hitches {
 public:
  recent_hitches(const capture_info& info, const recent_scopes& scopes, const recent_passes& passes)
      : info_{info}, scopes_{scopes}, passes_{passes} {}

  // Later frames may show that a slow one only began a new pace. And once the table has few frames
  // left of an earlier pace, those look slow. So a frame is judged again and again until it is in
  // the middle of the table, and that judgement stands.
  void update(const frame_table& table, const recent_frames& frames) {
    const std::size_t middle = frames.end() - std::min(frames.end(), frames.kept() / 2);
    for (std::size_t at = 0; at < frames.end(); ++at) {
      const std::uint64_t number = table.stream.number(at);
      if (number <= judged_until_) continue;
      if (at < middle) judged_until_ = number;
      if (!table.is_slow(at)) {
        known_.erase(number);
      } else if (hitch& one = known_[number]; !one.is_settled) {
        one = judge(table, at);
        one.is_settled |= at + settled_after < frames.end();
      }
    }
    auto judged =
        static_cast<std::size_t>(std::distance(known_.begin(), known_.upper_bound(judged_until_)));
    for (; judged > most_listed && known_.begin()->first < frames.first_number(); --judged)
      known_.erase(known_.begin());
  }

  bool is_slow(std::uint64_t number) const { return known_.contains(number); }

  void list(std::vector<live_slow_frame>& out) const {
    out.resize(std::min(known_.size(), most_listed));
    std::transform(std::prev(known_.end(), std::ssize(out)), known_.end(), out.begin(),
                   [](const auto& entry) -> const auto& { return entry.second.frame; });
  }

 private:
  static constexpr std::size_t most_listed = 16;
  static constexpr std::size_t settled_after = 64;  // Frames, if its evidence never is all in.

  struct hitch {
    live_slow_frame frame{};
    bool is_settled = false;
  };

  template <class Sum>
  struct growth {
    const Sum* sum = nullptr;
    double ns = 0;
    double typical_ns = 0;

    double more_ns() const noexcept { return ns - typical_ns; }
    live_culprit named(const std::string& name) const {
      return {name, static_cast<std::uint64_t>(ns), static_cast<std::uint64_t>(typical_ns)};
    }
  };

  // Those of the frame's sums whose `time` has grown by at least `least_ns`, the most first.
  template <class Sum, class Member>
  static std::vector<growth<Sum>> grown_in(const frame_sums<Sum>& sums, const frame_table& table,
                                           std::size_t at, Member time, double least_ns) {
    std::vector<growth<Sum>> grown;
    const auto* const frame = sums.find(table.stream.number(at));
    if (frame == nullptr) return grown;
    for (const Sum& sum : frame->sums) {
      const auto ns = static_cast<double>(sum.*time);
      if (sum.is_unknown || ns < least_ns) continue;
      const std::optional<double> typical_ns = table.stretches[table.stretch_of(at)].typical(
          [&](std::size_t usual) -> std::optional<double> {
            const auto* const other = sums.find(table.stream.number(usual));
            if (other == nullptr) return std::nullopt;
            const auto same = std::ranges::find(other->sums, sum.id, &Sum::id);
            if (same == other->sums.end()) return 0;
            return same->is_unknown ? std::nullopt
                                    : std::optional{static_cast<double>((*same).*time)};
          });
      if (typical_ns && ns - *typical_ns >= least_ns) grown.push_back({&sum, ns, *typical_ns});
    }
    std::ranges::sort(grown, std::ranges::greater{}, &growth<Sum>::more_ns);
    return grown;
  }

  // The one that grew most, or the innermost within it that holds most of its growth.
  std::optional<growth<live_pass_sum>> grown_pass(const frame_table& table, std::size_t at,
                                                  double least_ns, bool trusts_bounds) const {
    auto grown = grown_in(passes_.sums(), table, at, &live_pass_sum::ns, least_ns);
    std::erase_if(grown, [&](const growth<live_pass_sum>& one) {
      return one.sum->is_wrapper || (one.sum->is_upper_bound && !trusts_bounds);
    });
    if (grown.empty()) return std::nullopt;
    growth<live_pass_sum> named = grown.front();
    for (const growth<live_pass_sum>& one : grown) {
      const bool is_inside =
          one.sum->begin_ns >= named.sum->begin_ns && one.sum->end_ns <= named.sum->end_ns;
      if (is_inside && one.more_ns() > threshold::most_of_growth * grown.front().more_ns())
        named = one;
    }
    return named;
  }

  hitch judge(const frame_table& table, std::size_t at) const {
    const frame_row row = table[at];
    const double extra_ns = row.time_ns() - table.usual_ns(at);
    hitch out{
        {row.number, row.end_ns - row.begin_ns, static_cast<std::uint64_t>(table.usual_ns(at))},
        passes_.is_settled(row.number) &&
            table.stretches[table.stretch_of(at)].baseline.size() >= threshold::block_frames};
    const auto scopes =
        grown_in(scopes_.sums(), table, at, &scope_sum::self_ns, threshold::names_scope * extra_ns);
    const bool is_cpu_work = !scopes.empty() && !scopes[0].sum->is_wait &&
                             scopes[0].more_ns() >= threshold::explains * extra_ns;
    // A frame may wait for the GPU's work of an earlier one, in a scope of any role. A GPU that the
    // CPU kept waiting lengthens the passes that hold idle time.
    const std::size_t reach = std::min(at, most_in_flight);
    for (std::size_t back = 0; back <= reach && !out.frame.pass; ++back) {
      if (back != 0 && table.is_slow(at - back)) break;  // That one has had the blame.
      if (const auto pass =
              grown_pass(table, at - back, threshold::names_pass * extra_ns, !is_cpu_work))
        out.frame.pass = pass->named(passes_.name_of(pass->sum->id));
    }
    for (const growth<scope_sum>& scope : scopes) {
      if (scope.sum->is_wait && out.frame.pass) continue;
      out.frame.scope = scope.named(info_.names[scope.sum->id]);
      break;
    }
    return out;
  }

  const capture_info& info_;
  const recent_scopes& scopes_;
  const recent_passes& passes_;
  std::map<std::uint64_t, hitch> known_;  // By number.
  std::uint64_t judged_until_ = 0;
};

}  // namespace gputap::inline v2::detail
