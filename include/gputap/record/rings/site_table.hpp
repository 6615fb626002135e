// Every name that a session has been given, with its number.
#pragma once

#include <gputap/capture/records.hpp>
#include <gputap/os/mapping.hpp>

#include <atomic>
#include <functional>

#pragma GCC visibility push(hidden)
namespace gputap::inline v2::detail {

// A hash table whose entries lie end to end in memory that is reserved at the start. It never
// grows, moves or allocates, so the millionth name costs its thread no more than the first. Any
// thread may `find`, with no lock, while one at a time may `add`.
class site_table {
 public:
  static constexpr std::size_t longest_name = 4096;

  // `room` is for the entries, each of which takes up to 24 bytes beside its name and file.
  static std::size_t bytes_for(std::size_t room) noexcept {
    return buckets_for(room) * sizeof(std::uint32_t) + room;
  }

  // `memory` is that many zeros.
  site_table(mapping memory, std::size_t room) noexcept
      : memory_{std::move(memory)}, buckets_{buckets_for(room)}, end_{begin()} {
    constexpr std::size_t usual_entries = std::size_t{64} << 10;
    memory_.use_huge_pages(false);
    memory_.populate(0, begin() + usual_entries);
  }

  // 0 if it is not there.
  std::uint32_t find(const site_definition& site) const noexcept {
    for (std::uint32_t at = bucket_of(site).load(std::memory_order_acquire); at != 0;) {
      const entry found = entry_at(at);
      const site_definition known = site_at(at, found);
      if (known.text == site.text && known.line == site.line && known.file == site.file &&
          known.role == site.role) {
        return found.number;
      }
      at = found.next;
    }
    return 0;
  }

  // Returns its number, or 0 if there is no room. Its name and file are at most `longest_name`.
  std::uint32_t add(const site_definition& site) noexcept {
    const std::atomic_ref bucket = bucket_of(site);
    const entry added{bucket.load(std::memory_order_relaxed),
                      count_ + 1,
                      site.line,
                      static_cast<std::uint16_t>(site.text.size()),
                      static_cast<std::uint16_t>(site.file.size()),
                      site.role ? static_cast<std::uint32_t>(*site.role) + 1 : 0};
    if (added.size() > memory_.size() - end_) return 0;
    char* const at = memory_.data() + end_;
    std::memcpy(at, &added, sizeof added);
    site.text.copy(at + sizeof added, added.text_size);
    site.file.copy(at + sizeof added + added.text_size, added.file_size);
    bucket.store(std::exchange(end_, end_ + added.size()), std::memory_order_release);
    return ++count_;
  }

  // The places of the first entry and of the next one to be added. The latter is for the adder.
  std::uint32_t begin() const noexcept {
    return static_cast<std::uint32_t>(buckets_ * sizeof(std::uint32_t));
  }
  std::uint32_t end() const noexcept { return end_; }

  // Encodes the entries from `at` on as one chunk, and moves `at` past them. Returns the first's
  // number.
  std::uint32_t encode(std::uint32_t& at, std::uint32_t until, field_writer& out) const {
    constexpr std::size_t enough = std::size_t{64} << 10;
    const std::uint32_t first = entry_at(at).number;
    for (; at != until && out.bytes().size() < enough; at += entry_at(at).size()) {
      out.record(site_at(at, entry_at(at)));
    }
    return first;
  }

  // A `find` that is under way sees zeros from now on, which end it.
  void discard() const noexcept { memory_.discard(); }

 private:
  // Its name and file follow.
  struct entry {
    std::uint32_t next;  // The place of the previous entry of its bucket, or 0.
    std::uint32_t number;
    std::uint32_t line;
    std::uint16_t text_size;
    std::uint16_t file_size;
    std::uint32_t role;  // 0 if none is stated, or else 1 more than a `scope_role`.

    std::uint32_t size() const noexcept {
      return static_cast<std::uint32_t>(sizeof(entry)) + text_size + file_size;
    }
  };

  static std::size_t buckets_for(std::size_t room) noexcept { return std::bit_ceil(room / 1024); }

  std::atomic_ref<std::uint32_t> bucket_of(const site_definition& site) const noexcept {
    const std::size_t hash = std::hash<std::string_view>{}(site.text) + site.line;
    return std::atomic_ref{reinterpret_cast<std::uint32_t*>(memory_.data())[hash & (buckets_ - 1)]};
  }

  entry entry_at(std::uint32_t at) const noexcept {
    entry found;
    std::memcpy(&found, memory_.data() + at, sizeof found);
    return found;
  }

  site_definition site_at(std::uint32_t at, const entry& found) const noexcept {
    const char* const text = memory_.data() + at + sizeof found;
    site_definition site{.text = {text, found.text_size},
                         .file = {text + found.text_size, found.file_size},
                         .line = found.line};
    if (found.role != 0) site.role = static_cast<scope_role>(found.role - 1);
    return site;
  }

  mapping memory_;
  std::size_t buckets_;
  std::uint32_t end_;
  std::uint32_t count_ = 0;
};

}  // namespace gputap::inline v2::detail
#pragma GCC visibility pop
