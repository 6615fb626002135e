// The queries of one context's stretches: a timestamp for the end of each, and its counters.
#pragma once

#include "../injected/pass_settings.hpp"

#include <gputap/graphics/gl_queries.hpp>
#include <gputap/graphics/gl_statistic_targets.hpp>

namespace gputap::preload {

// A bit for each of `detail::pipeline_statistics()`, and then one for whether any sample passed.
using counter_set = unsigned;

namespace counters {

inline constexpr std::size_t any_samples = detail::statistic::count;
inline constexpr std::size_t count = any_samples + 1;
inline constexpr std::array<std::uint32_t, count> targets = [] {
  std::array<std::uint32_t, count> all{};
  std::ranges::copy(detail::gl_statistic_targets, all.begin());
  all[any_samples] = 0x8c2f;
  return all;
}();

constexpr counter_set only(std::size_t counter) { return 1U << counter; }

inline constexpr counter_set statistics = only(any_samples) - 1;
inline constexpr counter_set of_compute = only(detail::statistic::compute_invocations);
inline constexpr counter_set of_draws = (only(count) - 1) & ~of_compute;

// Those that cannot run beside a query of that target. The occlusion queries exclude each other.
constexpr counter_set excluded_by(std::uint32_t target) {
  if (target == 0x8914 || target == 0x8d6a) return only(any_samples);
  const auto at = static_cast<std::size_t>(std::ranges::find(targets, target) - targets.begin());
  return at == count ? 0 : only(at);
}

}  // namespace counters

// All but the destructor need the context current.
class gl_stretch_queries {
 public:
  using set = std::uint32_t;  // One stretch's queries.

  // `load` is used only here.
  gl_stretch_queries(const detail::gl_loader& load, const detail::gl_queries& gl,
                     injected::pass_detail detail) {
    const auto find = [&](auto*& function, std::string_view name) {
      return detail::gl_finder{load}(function, name, gl.is_es() ? "EXT" : "");
    };
    find(make_, "glGenQueries");
    find(delete_, "glDeleteQueries");
    find(result_, "glGetQueryObjectui64v");
    if (!find(begin_, "glBeginQuery") || !find(end_, "glEndQuery")) return;
    if (gl.offers(33, 30, "GL_EXT_occlusion_query_boolean")) {
      offered_ = counters::only(counters::any_samples);
    }
    void (*describe)(std::uint32_t, std::uint32_t, std::int32_t*) = nullptr;
    find(describe, "glGetQueryiv");
    const auto bits = detail::gl_statistic_bits(gl, describe);
    for (std::size_t i = 0; i < bits.size(); ++i) {
      if (bits[i] != 0) offered_ |= counters::only(i);
    }
    if (detail == injected::pass_detail::statistics) reported_ = offered_ & counters::statistics;
    if (reported_ != 0 && !detail::counts_invocations(gl)) reported_ |= counters::of_compute;
  }

  // The statistics that passes get, where they were counted or cannot be other than 0.
  counter_set reported() const { return reported_; }

  // Empty if too many are waiting for their results.
  std::optional<set> take() {
    if (free_.empty() && !grow()) return std::nullopt;
    const set taken = free_.back();
    free_.pop_back();
    return taken;
  }
  void give_back(set queries) { free_.push_back(queries); }

  std::uint32_t stamp_of(set queries) const { return name_of(queries, counters::count); }

  // Begins as many of `wanted` as are of use. Draws are not hooked, so one of them must tell
  // whether there were any: the count of vertices, or failing that, the occlusion query.
  void begin_counting(set queries, counter_set wanted, counter_set excluded) {
    const counter_set usable = offered_ & ~excluded;
    const counter_set vertices = usable & counters::only(detail::statistic::vertices);
    const counter_set witness = vertices != 0 ? vertices : counters::only(counters::any_samples);
    active_ = wanted & usable & (reported_ | witness);
    for (std::size_t i = 0; i < counters::count; ++i) {
      if ((active_ & counters::only(i)) != 0) begin_(counters::targets[i], name_of(queries, i));
    }
  }

  // Ends those of `which` that are active, and gives them.
  counter_set end_counting(counter_set which = ~0U) {
    which &= active_;
    active_ &= ~which;
    for (std::size_t i = 0; i < counters::count; ++i) {
      if ((which & counters::only(i)) != 0) end_(counters::targets[i]);
    }
    return which;
  }

  // These two are for when a later timestamp has its result, and no query buffer is bound.
  std::optional<std::uint64_t> ticks_of(set queries) const { return read(stamp_of(queries)); }
  std::optional<std::uint64_t> count_of(set queries, std::size_t counter) const {
    return read(name_of(queries, counter));
  }

  void close() {
    end_counting();
    delete_(static_cast<std::int32_t>(names_.size()), names_.data());
  }

 private:
  static constexpr std::size_t names_each = counters::count + 1;
  static constexpr std::size_t fewest_sets = 32;
  static constexpr std::size_t most_sets = 8192;

  static constexpr std::uint32_t result_value = 0x8866;

  std::uint32_t name_of(set queries, std::size_t at) const {
    return names_[queries * names_each + at];
  }

  // A lost context writes no result.
  std::optional<std::uint64_t> read(std::uint32_t name) const {
    std::uint64_t value = UINT64_MAX;
    result_(name, result_value, &value);
    return value == UINT64_MAX ? std::nullopt : std::optional{value};
  }

  bool grow() {
    const std::size_t had = names_.size() / names_each;
    if (had == most_sets) return false;
    const std::size_t sets = std::max(fewest_sets, 2 * had);
    free_.reserve(sets);
    names_.resize(sets * names_each);
    make_(static_cast<std::int32_t>((sets - had) * names_each), &names_[had * names_each]);
    for (std::size_t added = sets; added-- > had;) free_.push_back(static_cast<set>(added));
    return true;
  }

  void (*make_)(std::int32_t, std::uint32_t*) = nullptr;
  void (*delete_)(std::int32_t, const std::uint32_t*) = nullptr;
  void (*begin_)(std::uint32_t, std::uint32_t) = nullptr;
  void (*end_)(std::uint32_t) = nullptr;
  void (*result_)(std::uint32_t, std::uint32_t, std::uint64_t*) = nullptr;

  std::vector<std::uint32_t> names_;
  std::vector<set> free_;
  counter_set offered_ = 0;
  counter_set reported_ = 0;
  counter_set active_ = 0;
};

}  // namespace gputap::preload
