// --from and --to, which report, compare and export share.
#pragma once

#include "command_line.hpp"

#include <analysis/range.hpp>

namespace gputap::command {

class range_options {
 public:
  argument from() {
    return {"--from", &from_,
            "Start at this time (5s) or frame number (300). A negative value (-5s) counts back "
            "from the end of the capture",
            "WHEN"};
  }
  argument to() {
    return {"--to", &to_, "Stop at this time or frame number, written as for --from", "WHEN"};
  }

  result<detail::range_request> request() const {
    const auto refusal = [](std::string_view option, std::string_view text) {
      return argument_error(detail::concat(option, " `", text, "` is not a time or a frame"),
                            detail::range_edge_remedy);
    };
    detail::range_request wanted;
    if (from_) wanted.from = detail::range_edge_from(*from_);
    if (to_) wanted.to = detail::range_edge_from(*to_);
    if (from_ && !wanted.from) return refusal("--from", *from_);
    if (to_ && !wanted.to) return refusal("--to", *to_);
    return wanted;
  }

 private:
  std::optional<std::string> from_;
  std::optional<std::string> to_;
};

}  // namespace gputap::command
