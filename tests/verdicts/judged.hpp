// A capture, with its verdicts.
#pragma once

#include <analysis/diagnosis.hpp>

#include "support/support.hpp"

namespace gputap::test {

using detail::frame_cause;
using detail::frame_verdict;

class judged {
 public:
  explicit judged(const std::string& path) : file_{opened(capture::open(path))} {}

  const capture_info& info() const { return file_.info(); }
  const detail::diagnosis& all() const { return diagnosis_; }

  frame_verdict frame(std::uint64_t number) const {
    return diagnosis_.verdict(diagnosis_.facts().frames.stream.numbered(number).value());
  }

  // The positions of the slow frames.
  std::vector<std::size_t> slow() const {
    std::vector<std::size_t> found;
    for (std::size_t i = 0; i < diagnosis_.frames().size(); ++i) {
      if (diagnosis_.frames().is_slow(i)) found.push_back(i);
    }
    return found;
  }

  frame_verdict worst() const {
    const std::vector<std::size_t> found = slow();
    REQUIRE_MESSAGE(!found.empty(), "no frame is slow");
    return diagnosis_.verdict(std::ranges::max(
        found, {}, [&](std::size_t i) { return diagnosis_.frames()[i].time_ns(); }));
  }

 private:
  template <class Value>
  static Value opened(result<Value> maybe) {
    if (!maybe) FAIL(maybe.error().message());
    return *std::move(maybe);
  }

  capture file_;
  detail::diagnosis diagnosis_ = opened(detail::diagnosis::of(file_));
};

// "CPU-bound: physics".
inline std::string headline(const frame_verdict& verdict) {
  return detail::concat(words_for(verdict.cause).text, verdict.subject.empty() ? "" : ": ",
                        verdict.subject);
}

}  // namespace gputap::test
