// A capture's modules and places, and the capture written again with other names for those.
#pragma once

#include <gputap/capture/chunk_reader.hpp>
#include <gputap/capture/stacks.hpp>

#include <ostream>

namespace gputap::command {

struct place_table {
  std::vector<detail::code_module> modules{};
  std::vector<detail::code_place> places{};  // Each is of one of the modules.
};

// As far as the file is intact. One that has no places is an error.
result<place_table> read_places(const detail::capture_file& file);

// Copies the file, with the locations of `places`. All else stays byte for byte: other chunks,
// fields that a later version has added to a place, and whatever follows a damaged chunk.
result<> copy_with_places(const detail::capture_file& file,
                          std::span<const detail::code_place> places, std::ostream& out);

}  // namespace gputap::command
