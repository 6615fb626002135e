// A flight recorder's capture, before it has a name. It gets one only once it is whole, so a kill
// meanwhile leaves just the draft.
#pragma once

#include <gputap/capture/history_window.hpp>
#include <gputap/record/options.hpp>

#pragma GCC visibility push(hidden)
namespace gputap::inline v2::detail {

struct flight_draft {
  // Writes the history from before the frame `first_wanted`, or else all of it.
  static result<std::unique_ptr<flight_draft>> begin(const history& past,
                                                     std::uint64_t first_wanted,
                                                     const std::string& output,
                                                     std::shared_ptr<write_progress> progress) {
    const std::vector<history_step> steps = steps_in(past);
    if (steps.empty()) return too_short();
    auto first = std::ranges::partition_point(steps, [&](const history_step& step) {
      return step.start.totals.frames_begun < first_wanted;
    });
    const bool reaches = first != steps.begin() || first->start.totals.frames_begun == 0;
    if (first != steps.begin()) --first;

    provisional_file file{draft_path(output)};
    result<capture_writer> writer =
        capture_writer::open(file.path(), capture_writer::opening::new_file, std::move(progress));
    if (!writer) return writer.error();
    auto draft = std::make_unique<flight_draft>(past, std::move(file), *std::move(writer));
    draft->window.write_from(*first);
    draft->is_too_short = !reaches;
    if (!reaches) draft->writer.add(too_short());
    draft->window.flush();
    return draft;
  }

  static error too_short() {
    return make_error(std::errc::no_buffer_space, "save the frames before a trigger",
                      "the history does not reach back that far",
                      "Raise `history_bytes`, or lower `frames_before`");
  }

  flight_draft(const history& past, provisional_file its_file, capture_writer its_writer)
      : file{std::move(its_file)},
        writer{std::move(its_writer)},
        window{past, writer, /*keeps_tails=*/true} {}

  provisional_file file;
  capture_writer writer;
  window_writer window;
  bool is_too_short = false;
};

}  // namespace gputap::inline v2::detail
#pragma GCC visibility pop
