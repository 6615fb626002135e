// Makes a counter source of a source that clears its counts as it delivers them.
#pragma once

#include <gputap/core/accumulate.hpp>
#include <gputap/core/tally.hpp>

namespace gputap::inline v2 {

// For a source whose dump is a hardware buffer, in which a counter is a sum of words. Members are
// only ever appended.
struct dump_format {
  std::size_t words = 0;
  std::vector<std::vector<std::uint32_t>> words_of{};  // For each enabled counter.
  std::optional<std::size_t> dump_counter{};  // The counter, if any, that counts calls of `dump`.
};

namespace detail {

template <perfcnt_dump_source Source>
class dump_adapter : public enabled_source<Source> {
 public:
  dump_adapter(Source source, const selection& wanted) : enabled_source<Source>{std::move(source)} {
    counter_layout layout = this->enable(wanted);
    format_ = format_for(layout.counters.size());
    const std::size_t blocks = (format_.words + words_per_block - 1) / words_per_block;
    words_.resize(blocks * words_per_block);
    totals_.resize(blocks);
    this->tally_ = tally{std::move(layout)};
  }

  std::uint64_t snapshot(std::span<sample> out, std::span<const sample> since) {
    if (this->is_enabled()) dump();
    const std::uint64_t time_ns = this->now_ns();
    this->tally_.publish(time_ns, out, since);
    return time_ns;
  }

 private:
  dump_format format_for(std::size_t counters) {
    if constexpr (requires { this->source_.dump_format(); }) {
      dump_format format = counters == 0 ? dump_format{} : this->source_.dump_format();
      format.words_of.resize(counters);
      for (std::vector<std::uint32_t>& words : format.words_of) {  // Unknown, not out of bounds.
        const auto outside = [&](std::uint32_t word) { return word >= format.words; };
        if (std::any_of(words.begin(), words.end(), outside)) words.clear();
      }
      if (format.dump_counter >= counters) format.dump_counter.reset();
      return format;
    } else {
      dump_format format{.words = counters};
      for (std::uint32_t i = 0; i < counters; ++i) format.words_of.push_back({i});
      return format;
    }
  }

  bool try_dump() {
    ++dumps_;
    const result<> dumped = this->source_.dump({words_.data(), format_.words});
    if (!dumped) this->tally_.note(dumped.error());
    return static_cast<bool>(dumped);
  }

  // A failed dump makes the windows that contain it unknown. A second dump gives the next window a
  // baseline. It is skipped if the source was already failing, since each try may block for long.
  void dump() {
    const std::span<reading> readings = this->tally_.readings();
    const bool lost = !try_dump();
    failing_ = lost && (failing_ || !try_dump());
    if (!failing_) accumulate(readings);
    if (lost) {
      for (reading& each : readings) each.gap = true;
    }
    if (format_.dump_counter) readings[*format_.dump_counter] = dumps_;
  }

  void accumulate(std::span<reading> readings) {
    const bool any_saturated = accumulate_blocks(totals_.data(), words_.data(), totals_.size());
    for (std::size_t i = 0; i < readings.size(); ++i) {
      if (format_.words_of[i].empty()) continue;
      reading sum{0};
      for (const std::uint32_t word : format_.words_of[i]) {
        sum.value += totals_[word / words_per_block][word % words_per_block];
        if (any_saturated && words_[word] == saturated_word) sum.quality = quality::saturated;
      }
      readings[i] = sum;
    }
  }

  dump_format format_;
  std::vector<std::uint32_t> words_;
  std::vector<block_totals> totals_;
  std::uint64_t dumps_ = 0;
  bool failing_ = false;
};

}  // namespace detail
}  // namespace gputap::inline v2
