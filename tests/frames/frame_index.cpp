// Which frames make up which stream, and how long each lasts.
#include <gputap/analysis/frame_index.hpp>

#include <support/crafted_capture.hpp>

namespace gputap::test {
namespace {

using enum frame_stream_kind;

struct crafted_frames : crafted_capture {
  void frame(std::uint64_t number, std::uint64_t begin_ns, std::uint64_t end_ns,
             frame_stream_kind kind = frame_stream_kind::thread, std::string_view stream = {}) {
    begin_frame(begin_ns, number, kind, stream);
    end_frame(end_ns);
  }

  detail::frame_index index() {
    const capture opened = finish();
    detail::frame_index_builder builder{opened.info()};
    REQUIRE(opened.visit(builder));
    return builder.finish_index();
  }

  // Each frame as its number and time, with a bar between streams. The main one comes first.
  std::string outline() {
    std::string text;
    for (const detail::frame_stream& stream : index().streams) {
      if (!text.empty()) text += "| ";
      for (std::size_t at = 0; at < stream.size(); ++at) {
        const detail::indexed_frame one = stream[at];
        text += detail::concat(std::to_string(one.number), ":",
                               one.has_time ? std::to_string(one.end_ns - one.begin_ns) : "?", " ");
      }
    }
    return text;
  }
};

TEST_CASE_FIXTURE(crafted_frames,
                  "a frame lasts until the next, and the last as long as its scope") {
  thread(1, "main");
  frame(1, 0, 60);
  frame(2, 100, 130);
  frame(3, 250, 290);
  CHECK(outline() == "1:100 2:150 3:40 ");
}

TEST_CASE_FIXTURE(crafted_frames, "two windows that are swapped in turn each keep their own rate") {
  thread(1, "main");
  for (std::uint64_t i = 0; i < 3; ++i) {
    frame(2 * i + 1, 100 * i, 100 * i + 2, window, "left");
    frame(2 * i + 2, 100 * i + 5, 100 * i + 7, window, "right");
  }
  CHECK(outline() == "1:100 3:100 5:? | 2:100 4:100 6:? ");
}

TEST_CASE_FIXTURE(crafted_frames, "a window that replaces another carries its stream on") {
  thread(1, "main");
  frame(1, 0, 1, window, "windowed");
  frame(2, 100, 101, window, "windowed");
  frame(3, 900, 901, window, "full screen");
  frame(4, 1000, 1001, window, "full screen");
  CHECK(outline() == "1:100 2:800 3:100 4:? ");
}

TEST_CASE_FIXTURE(crafted_frames, "the main stream is not a brief window that has many frames") {
  thread(1, "main");
  frame(1, 0, 1, swapchain, "splash");
  frame(2, 5, 6, swapchain, "game");
  for (std::uint64_t i = 3; i < 7; ++i) frame(i, 10 * i, 10 * i + 1, swapchain, "splash");
  frame(7, 505, 506, swapchain, "game");
  CHECK(outline() == "2:500 7:? | 1:30 3:10 4:10 5:10 6:? ");
}

TEST_CASE_FIXTURE(crafted_frames, "two threads' loops are two streams") {
  thread(1, "game");
  for (std::uint64_t i = 0; i < 3; ++i) frame(2 * i + 1, 100 * i, 100 * i + 99);
  thread(2, "render");
  for (std::uint64_t i = 0; i < 3; ++i) frame(2 * i + 2, 100 * i + 30, 100 * i + 129);
  CHECK(outline() == "1:100 3:100 5:99 | 2:100 4:100 6:99 ");
}

TEST_CASE_FIXTURE(crafted_frames, "frames that hop between workers are one stream") {
  // Each begins a little before the last has ended, as when a frame's last job starts the next.
  for (const std::uint64_t worker : {0U, 1U}) {
    thread(static_cast<std::int32_t>(worker) + 1, "worker");
    for (std::uint64_t i = worker; i < 5; i += 2) frame(i + 1, 100 * i, 100 * i + 105);
  }
  CHECK(outline() == "1:100 2:100 3:100 4:100 5:105 ");
}

TEST_CASE_FIXTURE(crafted_frames, "a named stream is one, however its frames overlap") {
  for (const std::uint64_t worker : {0U, 1U}) {
    thread(static_cast<std::int32_t>(worker) + 1, "worker");
    for (std::uint64_t i = worker; i < 4; i += 2)
      frame(i + 1, 100 * i, 100 * i + 195, named, "main");
  }
  CHECK(outline() == "1:100 2:100 3:100 4:195 ");
}

TEST_CASE_FIXTURE(crafted_frames,
                  "no stream has a time across a lost frame, which may be its own") {
  thread(1, "main");
  frame(1, 0, 1, window, "left");
  frame(2, 5, 6, window, "right");
  frame(4, 105, 106, window, "right");
  frame(5, 200, 201, window, "left");
  frame(6, 205, 206, window, "right");
  frame(7, 300, 301, window, "left");
  CHECK(outline() == "1:? 5:100 7:? | 2:? 4:100 6:? ");
}

TEST_CASE_FIXTURE(crafted_frames, "a last present that is already long has a time") {
  thread(1, "main");
  frame(1, 0, 1, window, "game");
  frame(2, 100, 700, window, "game");
  CHECK(outline() == "1:100 2:600 ");
}

TEST_CASE_FIXTURE(crafted_frames, "a last frame that hangs after its scope has no time") {
  frame_stream_kind kind = window;
  SUBCASE("a long present") {}
  SUBCASE("the app's own frame") { kind = frame_stream_kind::thread; }
  thread(1, "main");
  frame(1, 0, 90, kind, "game");
  frame(2, 100, 700, kind, "game");
  add(captured_trigger{trigger_kind::hang, 2, start_ns + 5000, 4900, 4000});
  CHECK(outline() == "1:100 2:? ");
}

TEST_CASE_FIXTURE(crafted_frames, "a last frame that gets over a hang in its scope has a time") {
  thread(1, "main");
  frame(1, 0, 90);
  frame(2, 100, 7000);
  add(captured_trigger{trigger_kind::hang, 2, start_ns + 5000, 4900, 4000});
  CHECK(outline() == "1:100 2:6900 ");
}

TEST_CASE_FIXTURE(crafted_frames, "a stream's last frame has no time if a later frame was lost") {
  thread(1, "main");
  frame(1, 0, 90, named, "game");
  frame(2, 100, 190, named, "game");
  frame(4, 195, 199, named, "map");
  CHECK(outline() == "1:100 2:? | 4:4 ");
}

TEST_CASE_FIXTURE(crafted_frames,
                  "another stream's GPU work counts for the main frame of its time") {
  thread(1, "main");
  for (std::uint64_t i = 0; i < 3; ++i) {
    frame(3 * i + 1, 100 * i, 100 * i + 80);
    frame(3 * i + 2, 100 * i + 85, 100 * i + 86, window, "game");
    frame(3 * i + 3, 100 * i + 90, 100 * i + 91, window, "map");
  }
  const detail::frame_index all = index();
  const auto counted_for = [&](std::uint64_t number, std::uint64_t issued_ns, bool is_whole) {
    return all
        .in_main_stream(
            {.frame = number, .issued_ns = start_ns + issued_ns, .whole_frame = is_whole})
        .frame;
  };
  CHECK(counted_for(3, 120, /*is_whole=*/false) == 4);
  CHECK(counted_for(9, 5000, /*is_whole=*/false) == 0);  // The main stream has ended.
  CHECK(counted_for(2, 87, /*is_whole=*/true) == 4);     // It holds what frame 4 drew.
  CHECK(counted_for(3, 92, /*is_whole=*/true) == 0);
}

TEST_CASE_FIXTURE(crafted_frames, "of very many streams, the smallest are left out and counted") {
  thread(1, "main");
  for (std::uint64_t i = 0; i < 100; ++i)
    frame(i + 1, 10 * i, 10 * i + 5, named, std::to_string(i));
  const detail::frame_index all = index();
  CHECK(all.streams.size() == 64);
  CHECK(all.streams_left_out == 36);
}

TEST_CASE_FIXTURE(crafted_frames, "frames are found by time and by number, from wherever") {
  thread(1, "main");
  constexpr std::uint64_t count = 1000;
  for (std::uint64_t i = 0; i < count; ++i) frame(2 * i + 1, 10 + 10 * i, 15 + 10 * i);
  const detail::frame_index all = index();
  const detail::frame_stream& frames = all.main();
  CHECK_FALSE(frames.at_time(start_ns + 9));
  for (std::uint64_t step = 0, i = 0; step < count; ++step, i = (i + step * 37) % count) {
    REQUIRE(frames.at_time(start_ns + 19 + 10 * i) == i);
    REQUIRE(frames.numbered(2 * i + 1) == i);
    REQUIRE_FALSE(frames.numbered(2 * i));
  }
}

}  // namespace
}  // namespace gputap::test
