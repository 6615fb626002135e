// Takes a capture's bytes apart without checking them, and puts them together with right checksums.
#pragma once

#include <gputap/capture/format.hpp>

#include <vector>

namespace gputap::fuzz {

struct loose_chunk {
  detail::chunk_type type{};
  std::uint32_t subject = 0;
  std::string payload{};
};

struct loose_capture {
  loose_capture() = default;

  explicit loose_capture(std::string_view bytes) {
    bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(&header), sizeof header));
    for (detail::chunk_header next; bytes.size() >= sizeof next;) {
      std::memcpy(&next, bytes.data(), sizeof next);
      if (next.size > bytes.size() - sizeof next) break;
      chunks.push_back(
          {next.type, next.subject, std::string{bytes.substr(sizeof next, next.size)}});
      bytes.remove_prefix(sizeof next + next.size);
    }
    rest = bytes;
  }

  std::string bytes() const {
    std::string all{detail::bytes_of(header)};
    for (const auto& [type, subject, payload] : chunks) {
      detail::chunk_header next{0, type, subject, static_cast<std::uint32_t>(payload.size())};
      next.checksum = next.checksum_for(header.salt, payload);
      all.append(detail::bytes_of(next)).append(payload);
    }
    return all + rest;
  }

  detail::file_header header;
  std::vector<loose_chunk> chunks;
  std::string rest;  // What makes no whole chunk.
};

}  // namespace gputap::fuzz
