// Sources chosen at run time.
#pragma once

#include <gputap/core/compose.hpp>

namespace gputap::inline v2 {

// A move-only counter source that holds any number of sources of any type. They are read in order,
// as by `compose`, for one virtual call each. For one thread at a time; `add` and each read block
// as its sources do.
class any_source {
 public:
  any_source() = default;
  any_source(any_source&&) noexcept = default;
  any_source& operator=(any_source&&) noexcept = default;
  ~any_source() = default;

  template <class Source>
    requires(!std::same_as<Source, any_source>)
  any_source(Source source) {
    add(detail::take_as_counter_source(source));
  }

  // Not while a region is open on this source. A raw source gets its default counters.
  template <class Source>
  void add(Source source) {
    using adapted = detail::counter_source_for<Source>;
    append(std::unique_ptr<member>{new holder<adapted>{detail::take_as_counter_source(source)}});
  }

  const std::shared_ptr<const counter_layout>& layout() const noexcept { return layout_; }

  std::uint64_t now_ns() {
    return members_.empty() ? detail::monotonic_ns() : members_.front()->now_ns();
  }

  std::uint64_t snapshot(std::span<sample> out, std::span<const sample> since) {
    std::uint64_t first_ns = members_.empty() ? now_ns() : 0;
    for (const std::unique_ptr<member>& part : members_) {
      const std::uint64_t time_ns =
          part->snapshot(out.subspan(part->start, part->count),
                         since.empty() ? since : since.subspan(part->start, part->count));
      if (part == members_.front()) first_ns = time_ns;
    }
    return first_ns;
  }

  std::vector<error> problems() {
    std::vector<error> all = layout_->skipped;
    for (const std::unique_ptr<member>& part : members_) {
      detail::append_failures(all, part->problems(), part->layout());
    }
    return all;
  }

  // gputap's own: see detail::observe.
  bool observe(const std::weak_ptr<detail::device_observer>& observer) {
    bool any = false;
    for (const std::unique_ptr<member>& part : members_) any |= part->observe(observer);
    return any;
  }

  // gputap's own. Has each source that can be read in parts keep them to the budget. Returns
  // whether all can.
  bool detail_pace(const std::shared_ptr<detail::read_budget>& budget) {
    bool all = true;
    for (const std::unique_ptr<member>& part : members_) all &= part->detail_pace(budget);
    return all;
  }

  // gputap's own. The next snapshot reads whatever a budget has put off.
  void detail_catch_up() {
    for (const std::unique_ptr<member>& part : members_) part->detail_catch_up();
  }

  // gputap's own. Each of the sources that were added, by itself.
  std::vector<any_source> detail_split() && {
    std::vector<any_source> parts(members_.size());
    for (std::size_t i = 0; i < parts.size(); ++i) parts[i].append(std::move(members_[i]));
    *this = {};
    return parts;
  }

 private:
  struct member {
    virtual ~member() = default;
    virtual std::uint64_t now_ns() = 0;
    virtual std::uint64_t snapshot(std::span<sample> out, std::span<const sample> since) = 0;
    virtual const counter_layout& layout() = 0;
    virtual std::vector<error> problems() = 0;
    virtual bool observe(const std::weak_ptr<detail::device_observer>& observer) = 0;
    virtual bool detail_pace(const std::shared_ptr<detail::read_budget>& budget) = 0;
    virtual void detail_catch_up() = 0;

    std::size_t start = 0;
    std::size_t count = 0;
  };

  template <class Source>
  struct holder final : member {
    explicit holder(Source&& held) : source{std::move(held)} {}
    std::uint64_t now_ns() override { return source.now_ns(); }
    std::uint64_t snapshot(std::span<sample> out, std::span<const sample> since) override {
      return source.snapshot(out, since);
    }
    const counter_layout& layout() override { return *source.layout(); }
    std::vector<error> problems() override { return source.problems(); }
    bool observe(const std::weak_ptr<detail::device_observer>& observer) override {
      return detail::observe(source, observer);
    }
    bool detail_pace([[maybe_unused]] const std::shared_ptr<detail::read_budget>& budget) override {
      if constexpr (requires { source.detail_pace(budget); }) {
        return source.detail_pace(budget);
      } else {
        return false;
      }
    }
    void detail_catch_up() override {
      if constexpr (requires { source.detail_catch_up(); }) source.detail_catch_up();
    }

    Source source;
  };

  // One copy serves every type of source.
  [[gnu::noinline]] void append(std::unique_ptr<member> added) {
    counter_layout whole = *layout_;
    added->start = whole.counters.size();
    detail::append_layout(whole, added->layout());
    added->count = whole.counters.size() - added->start;
    layout_ = std::make_shared<const counter_layout>(std::move(whole));
    members_.push_back(std::move(added));
  }

  std::vector<std::unique_ptr<member>> members_;
  std::shared_ptr<const counter_layout> layout_ = std::make_shared<const counter_layout>();
};

static_assert(counter_source<any_source>);

}  // namespace gputap::inline v2
