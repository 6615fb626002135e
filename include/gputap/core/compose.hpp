// Several sources read as one, with every call resolved at compile time.
#pragma once

#include <gputap/core/select.hpp>

#include <array>
#include <tuple>

namespace gputap::inline v2 {
namespace detail {

inline void append_layout(counter_layout& whole, const counter_layout& part) {
  append_counters(whole.counters, part.counters);
  whole.skipped.insert(whole.skipped.end(), part.skipped.begin(), part.skipped.end());
  if (part.longest_period_ns != 0 &&
      (whole.longest_period_ns == 0 || part.longest_period_ns < whole.longest_period_ns)) {
    whole.longest_period_ns = part.longest_period_ns;
  }
}

// Appends those of a source's problems that are not in its layout's `skipped`, which come first.
inline void append_failures(std::vector<error>& all, const std::vector<error>& problems,
                            const counter_layout& layout) {
  const std::vector<error>& skipped = layout.skipped;
  for (const error& problem : problems) {
    if (std::find(skipped.begin(), skipped.end(), problem) == skipped.end()) all.push_back(problem);
  }
}

template <counter_source... Sources>
class composed_source {
 public:
  explicit composed_source(Sources... sources) : sources_{std::move(sources)...} {
    counter_layout whole;
    each([&](auto& source, std::size_t member) {
      append_layout(whole, *source.layout());
      starts_[member + 1] = whole.counters.size();
    });
    layout_ = std::make_shared<const counter_layout>(std::move(whole));
  }

  const std::shared_ptr<const counter_layout>& layout() const noexcept { return layout_; }
  std::uint64_t now_ns() { return std::get<0>(sources_).now_ns(); }

  std::uint64_t snapshot(std::span<sample> out, std::span<const sample> since) {
    std::uint64_t first_ns = 0;
    each([&](auto& source, std::size_t member) {
      const std::size_t start = starts_[member];
      const std::size_t count = starts_[member + 1] - start;
      const std::uint64_t time_ns = source.snapshot(
          out.subspan(start, count), since.empty() ? since : since.subspan(start, count));
      if (member == 0) first_ns = time_ns;
    });
    return first_ns;
  }

  std::vector<error> problems() {
    std::vector<error> all = layout_->skipped;
    each([&](auto& source, std::size_t /*member*/) {
      append_failures(all, source.problems(), *source.layout());
    });
    return all;
  }

  bool observe(const std::weak_ptr<device_observer>& observer) {
    bool any = false;
    each([&](auto& source, std::size_t /*member*/) { any |= detail::observe(source, observer); });
    return any;
  }

 private:
  template <class Visit>
  void each(Visit visit) {
    [&]<std::size_t... Member>(std::index_sequence<Member...>) {
      (visit(std::get<Member>(sources_), Member), ...);
    }(std::index_sequence_for<Sources...>{});
  }

  std::tuple<Sources...> sources_;
  std::array<std::size_t, sizeof...(Sources) + 1> starts_{};
  std::shared_ptr<const counter_layout> layout_;
};

}  // namespace detail

// A counter source that reads the given ones in order. A raw source gets its default counters; pass
// it through `select` for others. Each counter keeps its own source's time; the whole has the first
// source's. It is for one thread at a time, and a read costs, and blocks for, the sum of theirs.
template <class First, class... Rest>
auto compose(First first, Rest... rest) {
  return detail::composed_source{detail::take_as_counter_source(first),
                                 detail::take_as_counter_source(rest)...};
}

}  // namespace gputap::inline v2
