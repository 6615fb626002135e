// What the tests share with the targets for captures and crash rings.
#pragma once

#include "commands.hpp"

namespace gputap::fuzz {

// A crash ring is mostly zeros, so it is kept as its `u32` size, then pieces: each a `u32` offset
// and a `text`.
void unpack_ring(std::string_view packed, const memory_file& into);

// The capture's bytes.
result<std::string> recover_ring(const memory_file& ring);

}  // namespace gputap::fuzz
