#include "place_table.hpp"

namespace gputap::command {
namespace {

using place_kind = detail::record_kind<detail::code_place>;

result<> begin_reading(detail::chunk_reader& chunks) {
  const result<bool> begun = chunks.read_file_header();
  if (!begun) return begun.error();
  return *begun ? result<>{} : chunks.not_a_capture();
}

bool next_before_end(detail::chunk_reader& chunks) {
  return chunks.next() && chunks.type() != detail::chunk_type::done;
}

void write_chunk(const detail::chunk_reader& like, std::string_view payload, std::ostream& out) {
  detail::chunk_header header{0, like.type(), like.subject(),
                              static_cast<std::uint32_t>(payload.size())};
  header.checksum = header.checksum_for(like.salt(), payload);
  out << detail::bytes_of(header) << payload;
}

// Takes the chunk's places from the front of `places`. With names they may need several chunks.
bool write_places(const detail::chunk_reader& chunk, std::span<const detail::code_place>& places,
                  std::ostream& out) {
  std::string payload;
  const bool is_same = detail::decode_list(chunk.payload(), [&](detail::field_reader& fields) {
    detail::code_place old;
    place_kind::fields(fields, old);
    if (places.empty() || places[0].module != old.module || places[0].address != old.address)
      return false;
    detail::field_writer known;
    place_kind::fields(known, places[0]);
    places = places.subspan(1);
    const std::string record =
        detail::field_writer{}(detail::concat(known.bytes(), fields.rest())).bytes();
    if (payload.size() + record.size() > detail::largest_chunk)
      write_chunk(chunk, std::exchange(payload, {}), out);
    payload += record;
    return true;
  });
  write_chunk(chunk, payload, out);
  return is_same;
}

result<> copy_from(const detail::capture_file& file, std::uint64_t offset, std::ostream& out) {
  std::vector<char> block(std::size_t{1} << 16);
  while (true) {
    const long got = detail::read_fully(file.fd(), offset, block.data(), block.size());
    if (got < 0)
      return detail::errno_error(static_cast<int>(-got), file.operation(), "Check its disk");
    if (got == 0) return {};
    out.write(block.data(), got);
    offset += static_cast<std::uint64_t>(got);
  }
}

}  // namespace

result<place_table> read_places(const detail::capture_file& file) {
  detail::chunk_reader chunks{file};
  if (const result<> begun = begin_reading(chunks); !begun) return begun.error();
  place_table table;
  const auto add_module = [&](const detail::code_module& one) {
    table.modules.push_back(one);
    return true;
  };
  const auto add_place = [&](const detail::code_place& one) {
    table.places.push_back(one);
    return one.module < table.modules.size();
  };
  while (chunks.version() != 1 && next_before_end(chunks)) {
    if ((chunks.type() == detail::record_kind<detail::code_module>::type &&
         !detail::decode_records<detail::code_module>(chunks.payload(), add_module)) ||
        (chunks.type() == place_kind::type &&
         !detail::decode_records<detail::code_place>(chunks.payload(), add_place))) {
      return chunks.malformed();
    }
  }
  if (!table.places.empty()) return table;
  return detail::make_error(std::errc::invalid_argument, file.operation(),
                            chunks.version() == 1 ? "its format is version 1, which has no stacks"
                                                  : "it has no stacks to name",
                            "Record it again with `gputap record`, which takes stacks");
}

result<> copy_with_places(const detail::capture_file& file,
                          std::span<const detail::code_place> places, std::ostream& out) {
  detail::chunk_reader chunks{file};
  if (result<> begun = begin_reading(chunks); !begun) return begun;
  out << detail::bytes_of(detail::file_header{.version = chunks.version(), .salt = chunks.salt()});
  while (!places.empty()) {
    if (!next_before_end(chunks)) return chunks.changed();
    if (chunks.type() != place_kind::type) {
      write_chunk(chunks, chunks.payload(), out);
    } else if (!write_places(chunks, places, out)) {
      return chunks.changed();
    }
  }
  if (result<> copied = copy_from(file, chunks.next_offset(), out); !copied) return copied;
  return chunks.check_more_may_come();  // It fails if a new recording has taken the file.
}

}  // namespace gputap::command
