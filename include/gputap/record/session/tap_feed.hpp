// Gives a session's chunks to its taps. A tap may join at any step, so it is first told what the
// earlier steps defined. While there is no tap, no event is copied.
#pragma once

#include <gputap/record/rings/tap_list.hpp>
#include <gputap/record/rings/thread_ring.hpp>

#pragma GCC visibility push(hidden)
namespace gputap::inline v2::detail {

// Not thread-safe.
class tap_feed {
 public:
  // Before the first step.
  void open(tap_list& taps, std::uint64_t session) noexcept {
    taps_ = &taps;
    session_ = session;
  }

  // The arguments say where the steps so far have left off.
  void begin_step(const clock_anchor& anchor, const loss_totals& totals, const site_table& sites,
                  std::uint32_t sites_end) {
    if (is_copying_) return;  // Several steps may come before a delivery.
    bool has_newcomer = false;
    taps_->for_each([&](const chunk_tap& tap) {
      is_copying_ = true;
      has_newcomer |= tap.session != session_;
    });
    if (!has_newcomer) return;
    chunks_ = definitions_;
    add(chunk_type::anchor, 0, encode_record(anchor));
    add(chunk_type::losses, 0, encode_record(totals));
    add_sites(sites, sites.begin(), sites_end);
    for (std::uint32_t thread = 0; thread < threads_; ++thread) add_thread(thread);
    for (std::uint32_t ring = 0; ring < positions_.size(); ++ring) add_resumption(ring);
    introduction_ = std::exchange(chunks_, {});
  }

  void add(chunk_type type, std::uint32_t subject, std::string_view payload) {
    const chunk_header header{0, type, subject, static_cast<std::uint32_t>(payload.size())};
    if (type == chunk_type::info || type == chunk_type::counter_set)
      definitions_.append(bytes_of(header)).append(payload);
    if (is_copying_) chunks_.append(bytes_of(header)).append(payload);
  }

  void add_sites(const site_table& sites, std::uint32_t from, std::uint32_t until) {
    while (is_copying_ && from != until) {
      field_writer encoded;
      const std::uint32_t first = sites.encode(from, until, encoded);
      add(chunk_type::names, first, encoded.bytes());
    }
  }

  // Taps are not told threads' names, which would have to be kept for those that join later.
  void add_thread(std::uint32_t number) {
    threads_ = std::max(threads_, number + 1);
    if (is_copying_) add(chunk_type::thread, number, encode_record(captured_thread{}));
  }

  void note_position(std::uint32_t ring, const ring_position& position) {
    if (positions_.size() <= ring) positions_.resize(ring + std::size_t{1});
    positions_[ring] = position;
  }

  // Gives the taps all that was added since the last call. Returns how soon they want the next.
  std::uint64_t deliver() noexcept {
    constexpr std::size_t most_kept = std::size_t{1} << 20;
    std::uint64_t period_ns = UINT64_MAX;
    taps_->for_each([&](chunk_tap& tap) {
      if (tap.session != session_) {
        if (introduction_.empty()) return;
        tap.session = session_;
        tap.take(&tap, introduction_.data(), introduction_.size());
      }
      period_ns = std::min(period_ns, tap.take(&tap, chunks_.data(), chunks_.size()));
    });
    is_copying_ = false;
    chunks_.clear();
    if (chunks_.capacity() > most_kept) std::string{}.swap(chunks_);
    std::string{}.swap(introduction_);
    return period_ns;
  }

  // Further calls do nothing.
  void finish() noexcept {
    if (taps_ == nullptr) return;
    deliver();
    const chunk_header done{0, chunk_type::done};
    std::exchange(taps_, nullptr)->for_each([&](chunk_tap& tap) {
      if (tap.session == session_)
        tap.take(&tap, reinterpret_cast<const char*>(&done), sizeof done);
    });
  }

 private:
  void add_resumption(std::uint32_t ring) {
    using enum word::record_type;
    const std::optional<ring_position>& position = positions_[ring];
    if (!position) return;
    const std::array<std::uint64_t, 4> words{
        word::from_halves(position->epoch, word::long_tag(sync, 0)), word::long_tag(thread, 1),
        position->thread, word::from_halves(position->offset, word::long_tag(ring_offset, 0))};
    add(chunk_type::events, ring, bytes_of(words));
  }

  tap_list* taps_ = nullptr;
  std::uint64_t session_ = 0;

  // What a tap that joins must be told, apart from the sites.
  std::string definitions_;
  std::uint32_t threads_ = 0;
  std::vector<std::optional<ring_position>> positions_;  // Of the rings that have had an event.

  bool is_copying_ = false;
  std::string introduction_;  // Empty unless a tap has joined.
  std::string chunks_;
};

}  // namespace gputap::inline v2::detail
#pragma GCC visibility pop
