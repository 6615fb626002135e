// A capture whose writer ended before it did, and all that it takes to carry it on.
#pragma once

#include <gputap/capture/catalog.hpp>
#include <gputap/capture/writer.hpp>

#include <map>

namespace gputap::inline v2::detail {

struct unfinished_capture {
  // Empty for a file that cannot be read as one. With `even_if_finished`, a whole capture is taken
  // as it was just before its end.
  static std::optional<unfinished_capture> read(const std::string& path,
                                                bool even_if_finished = false) {
    const result<capture_file> file = capture_file::open(path);
    if (!file) return std::nullopt;
    chunk_reader chunks{*file};
    const result<bool> begun = chunks.read_file_header();
    if (!begun || !*begun || chunks.version() != capture_version) return std::nullopt;
    unfinished_capture found{path, chunks.salt()};
    while (chunks.next()) {
      const chunk_type type = chunks.type();
      if (type == chunk_type::done && even_if_finished) break;
      if (!found.defined.add(chunks) || type == chunk_type::done) return std::nullopt;
      if (type == chunk_type::anchor) field_reader{chunks.payload()}.record(found.last_anchor);
      if (type == tail_chunk) field_reader{chunks.payload()}(found.words[chunks.subject()]);
      if (type == chunk_type::events)
        found.words[chunks.subject()] += word_view{chunks.payload()}.size();
      if (type == chunk_type::packed_events)
        found.words[chunks.subject()] += count_packed_words(chunks.payload()).value_or(0);
    }
    if (found.defined.clock.empty()) return std::nullopt;
    found.intact_size = chunks.offset();
    return found;
  }

  result<capture_writer> resume() const { return capture_writer::resume(path, salt, intact_size); }

  std::string path;
  std::uint32_t salt = 0;
  std::uint64_t intact_size = 0;
  catalog defined{};
  clock_anchor last_anchor{};
  std::map<std::uint32_t, std::uint64_t> words{};  // The position that it reaches in each ring.
};

}  // namespace gputap::inline v2::detail
