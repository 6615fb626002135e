// OpenGL's pipeline statistics, as a meter's source. No call here raises a GL error or reads one.
#pragma once

#include <gputap/graphics/gl_features.hpp>
#include <gputap/graphics/gl_statistic_targets.hpp>
#include <gputap/graphics/query_source.hpp>

namespace gputap::inline v2 {

// Counts `gpu.vertices`, `gpu.primitives`, `gpu.fragments` and `gpu.compute_invocations`, or those
// of them that the context has. GL lets one query of each be active. Where the app's is, when a
// scope begins, that count is unknown and the app's query is left alone.
class gl_statistics {
 public:
  // The context is current. `load` is as for `gl_timer`, and is not kept.
  template <class Loader>
  explicit gl_statistics(Loader load) : status_{find_targets({detail::as_gl_loader(load)})} {}

  result<std::vector<counter_info>> open(const gpu_query_request& request) {
    if (!status_) return status_.error();
    names_.resize(request.queries * targets_.size());
    is_ours_.resize(names_.size());
    make_(static_cast<std::int32_t>(names_.size()), names_.data());
    const std::vector<counter_info> all = detail::pipeline_statistics();
    std::vector<counter_info> offered;
    offered.reserve(targets_.size());
    for (const target& each : targets_) offered.push_back(all[each.statistic]);
    return offered;
  }

  void close() const { delete_(static_cast<std::int32_t>(names_.size()), names_.data()); }

  static bool can_split() { return true; }

  void begin(std::uint32_t query) {
    for_each_target(query, [&](const target& each, std::size_t at) {
      is_ours_[at] = active_query(each) == 0;
      if (is_ours_[at]) begin_(each.name, names_[at]);
    });
  }

  // An app's glEndQuery ends whichever query is active.
  void end(std::uint32_t query) {
    for_each_target(query, [&](const target& each, std::size_t at) {
      is_ours_[at] = is_ours_[at] && active_query(each) == names_[at];
      if (is_ours_[at]) end_(each.name);
    });
  }

  bool read(std::uint32_t query, std::span<reading> out) const {
    bool has_all = true;
    for_each_target(query, [&](const target& each, std::size_t at) {
      if (!has_all || !is_ours_[at]) return;
      std::uint64_t value = 0;
      result_(names_[at], result_available, &value);
      has_all = value != 0;
      if (!has_all) return;
      value = UINT64_MAX;  // A lost context writes none.
      result_(names_[at], result_value, &value);
      if (value == UINT64_MAX) return;
      out[at % targets_.size()] = {value, value < each.most ? quality::exact : quality::saturated};
    });
    return has_all;
  }

 private:
  enum : std::uint32_t {
    current_query = 0x8865,
    result_value = 0x8866,
    result_available = 0x8867,
  };

  struct target {
    std::uint32_t name;
    std::size_t statistic;
    std::uint64_t most;
  };

  result<> find_targets(const detail::gl_finder& find) {
    constexpr const char* operation = "count the GPU's work with OpenGL";
    const detail::gl_features gl{find};
    if (!gl.is_current()) return detail::gl_features::no_context(operation);
    const bool has_functions = find(make_, "glGenQueries") && find(delete_, "glDeleteQueries") &&
                               find(begin_, "glBeginQuery") && find(end_, "glEndQuery") &&
                               find(describe_, "glGetQueryiv") &&
                               find(result_, "glGetQueryObjectui64v");
    const auto bits = detail::gl_statistic_bits(gl, has_functions ? describe_ : nullptr);
    for (std::size_t i = 0; i < bits.size(); ++i) {
      if (bits[i] == 0) continue;
      targets_.push_back({detail::gl_statistic_targets[i], i, UINT64_MAX >> (64 - bits[i])});
    }
    if (!targets_.empty()) return {};
    return detail::make_error(
        std::errc::not_supported, operation,
        detail::concat("the context (", gl.version_text(), ") has no pipeline statistics"),
        "Use desktop OpenGL 4.6, or a driver with GL_ARB_pipeline_statistics_query; scopes are "
        "timed all the same");
  }

  std::uint32_t active_query(const target& kind) const {
    std::int32_t answer = 0;
    describe_(kind.name, current_query, &answer);
    return static_cast<std::uint32_t>(answer);
  }

  // Also gives the position in `names_`.
  template <class Visit>
  void for_each_target(std::uint32_t query, Visit visit) const {
    std::size_t at = query * targets_.size();
    for (const target& each : targets_) visit(each, at++);
  }

  void (*make_)(std::int32_t, std::uint32_t*) = nullptr;
  void (*delete_)(std::int32_t, const std::uint32_t*) = nullptr;
  void (*begin_)(std::uint32_t, std::uint32_t) = nullptr;
  void (*end_)(std::uint32_t) = nullptr;
  void (*describe_)(std::uint32_t, std::uint32_t, std::int32_t*) = nullptr;
  void (*result_)(std::uint32_t, std::uint32_t, std::uint64_t*) = nullptr;

  std::vector<target> targets_;
  std::vector<std::uint32_t> names_;  // One for each query and target.
  std::vector<bool> is_ours_;         // It counted from the query's begin to its end.
  result<> status_;                   // Last, since finding it sets the others.
};

static_assert(gpu_query_source<gl_statistics>);

}  // namespace gputap::inline v2
