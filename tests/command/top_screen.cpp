// gputap top's screen and keys, with no terminal.
#include <support/support.hpp>

#include <command/layout.hpp>
#include <command/top/draw.hpp>

#include <rapidcheck.h>

namespace gputap::test {
namespace {

using namespace command::top;

gpu_client client(std::int32_t pid, std::string name, std::optional<double> render,
                  std::uint64_t mib) {
  static std::uint64_t next_id = 500;
  return {.driver = "i915",
          .device = "0000:00:02.0",
          .id = next_id++,
          .pids = {pid},
          .user_pid = pid,
          .process = std::move(name),
          .engines = {{"render", 1, render}, {"video", 1, render ? std::optional{0.0} : render}},
          .memory = {{.name = "system", .resident_bytes = mib << 20}}};
}

struct rig {
  explicit rig(std::vector<gpu_client> clients = {client(30, "game", 0.25, 100),
                                                  client(30, "game", 0.125, 100),
                                                  client(10, "Editor", 0, 900),
                                                  client(20, "new", std::nullopt, 1)})
      : now{.interval_ns = 1'000'000'000, .simulated = true, .clients = std::move(clients)} {
    complete_from_clients(now);
    past.add(now);
  }

  void press(std::u32string_view keys) {
    for (const char32_t pressed : keys) shown.press(pressed, now);
  }

  std::string screen(std::size_t width = 100, std::size_t height = 30) {
    std::string text;
    for (const line& one : draw_screen({now, past, unicode_glyphs, width}, height, shown)) {
      text += one.text() + '\n';
    }
    return text;
  }

  std::string names() const {
    std::vector<std::string> all;
    for (const row& one : rows_of(now, now.devices[0], shown.table)) all.push_back(one.name);
    return detail::join(all, " ");
  }

  record now;
  history past;
  view shown;
};

// The first line that holds `part`, with single spaces.
std::string line_with(std::string_view screen, std::string_view part) {
  while (!screen.empty()) {
    std::string text{detail::trim(detail::take_until(screen, '\n'))};
    text.erase(
        std::unique(text.begin(), text.end(), [](char a, char b) { return a == ' ' && a == b; }),
        text.end());
    if (contains(text, part)) return text;
  }
  return {};
}

TEST_CASE("a process's row sums its contexts, and unknown is a dash") {
  rig top;
  CHECK(line_with(top.screen(), "game") == "30 game 2 ~200 MiB 37.5% 37.5% 0.0% ▃");
  CHECK(line_with(top.screen(), "new") == "20 new 1 1.00 MiB - - -");
  CHECK(line_with(top.screen(), "power") == "power - │");
  CHECK_CONTAINS(line_with(top.screen(), "render"), "≥37.5%");
  CHECK_CONTAINS(line_with(top.screen(), "queue"), "- (see --jobs)");
  top.press(U"c");
  CHECK_CONTAINS(line_with(top.screen(), "game"), "100 MiB 25.0%");
  CHECK(top.names() == "game game Editor new");
}

TEST_CASE("a row with a context that has no figure yet is a lower bound") {
  rig top{{client(1, "game", 0.5, 1), client(1, "game", std::nullopt, 1)}};
  CHECK_CONTAINS(line_with(top.screen(), "game"), "≥50.0%");
}

TEST_CASE("a device's memory does not count buffers that may be shared twice") {
  std::vector both{client(1, "game", 0, 100), client(2, "compositor", 0, 50)};
  both[0].memory[0].shared_bytes = 30 << 20;
  both[1].memory[0].shared_bytes = 40 << 20;
  CHECK_CONTAINS(line_with(rig{both}.screen(), "memory"), "≥120 MiB");
}

TEST_CASE("a device that has them shows its limits in words, and video memory against its budget") {
  using enum detail::throttle_reason;
  rig top;
  CHECK(line_with(top.screen(), "throttle") + line_with(top.screen(), "vram") == "");
  device_record& device = top.now.devices[0];
  device.has_throttles = device.has_budget = true;
  CHECK(line_with(top.screen(), "throttle") == "throttle - │");
  CHECK(line_with(top.screen(), "vram") == "vram - of - │");
  device.throttles[any] = {0};
  CHECK(line_with(top.screen(), "throttle") == "throttle none │");
  device.throttles[any] = {1};
  CHECK(line_with(top.screen(), "throttle") == "throttle other │");
  device.throttles[heat] = device.throttles[power] = {1};
  CHECK(line_with(top.screen(), "throttle") == "throttle heat, power │");

  device.memory_budget_bytes = {8 * 0x1p30};
  top.now.clients[0].memory.push_back({.name = "local0", .resident_bytes = 512 << 20});
  complete_from_clients(top.now);
  CHECK(line_with(top.screen(), "vram") == "vram ≥512 MiB of 8.00 GiB │");
}

TEST_CASE("keys sort, and what is unknown stays last") {
  rig top;
  const auto after = [&](std::u32string_view keys) {
    top.press(keys);
    return top.names();
  };
  CHECK(after(U"") == "game Editor new");
  CHECK(after(U"r") == "Editor game new");
  CHECK(after(U"p") == "Editor new game");
  CHECK(after(U">") == "Editor game new");
  CHECK_CONTAINS(top.screen(), "NAME▲");
  CHECK(after(U"mr") == "new game Editor");
  CHECK(after(U"p<<") == "game Editor new");
  CHECK_CONTAINS(top.screen(), "render▼");
  CHECK(after(U"a") == "game new");
}

TEST_CASE("a filter is typed, edited and cleared") {
  rig top;
  top.press(U"/edq");
  CHECK(!top.shown.quit);
  CHECK_CONTAINS(top.screen(), "No client matches");
  top.press(U"\x7fé語\U0001f600");
  CHECK(top.shown.table.filter == "edé語\U0001f600");
  top.press(U"\x7f\x7f\x7f\n");
  CHECK(top.names() == "Editor");
  CHECK_CONTAINS(top.screen(), "filter: ed");
  top.press(U"\x1b/20\n");
  CHECK(top.names() == "new");
  top.press(U"/\x1bq");
  CHECK(top.names() == "game Editor new");
  CHECK(top.shown.quit);
}

TEST_CASE("scrolling reaches every row, under the titles") {
  std::vector<gpu_client> many;
  for (int pid = 1; pid <= 60; ++pid)
    many.push_back(client(pid, "app" + std::to_string(pid), 0, 1));
  rig top{many};
  std::string seen = top.screen(80, 20);
  CHECK_CONTAINS(seen, "more below");
  for (int turn = 0; turn < 10; ++turn) {
    top.shown.press(key::page_down, top.now);
    seen += top.screen(80, 20);
  }
  for (const gpu_client& one : many) CHECK(contains(seen, one.process + " "));
  CHECK_CONTAINS(top.screen(80, 20), "PID NAME");
  CHECK(!contains(top.screen(80, 20), "more below"));
}

TEST_CASE("a small screen keeps what matters most") {
  rig top;
  CHECK(line_with(top.screen(20, 4), "game") == "game 37.5%");
  CHECK_CONTAINS(top.screen(20, 4), "SIMULATED");
  top.press(U"m");
  CHECK_CONTAINS(top.screen(30, 8), "900 MiB");
}

TEST_CASE("a long note takes one line, and is whole in the help") {
  rig top;
  top.now.problems.push_back(
      {{}, "open", std::string(90, 'x') + " " + std::string(90, 'y'), "Do this"});
  CHECK_CONTAINS(line_with(top.screen(94), "open:"), "~ ? for more");
  top.press(U"?");
  CHECK_CONTAINS(top.screen(94), "Do this.");
}

TEST_CASE("a graph has a gap where it does not know, and a mark for 0") {
  const page drawn = graph({0, std::nullopt, 0.25, 0.75, 1}, 6, 2, unicode_glyphs);
  CHECK(drawn[0].text() == "    ▄█");
  CHECK(drawn[1].text() == " ▁ ▄██");
}

TEST_CASE("history is bounded, and forgets what has gone") {
  rig top;
  const row game = rows_of(top.now, top.now.devices[0], {}).at(0);
  for (std::size_t i = 0; i < history::longest + 5; ++i) top.past.add(top.now);
  CHECK(top.past.of(game).size() == history::longest);
  top.past.add({});
  CHECK(top.past.of(game).empty());
}

TEST_CASE("any names and keys give printable lines that fit any screen") {
  CHECK(rc::check([](const std::string& name, const std::string& engine, const std::string& keys) {
    gpu_client odd = client(2, name + "語語語", 1, 1);
    odd.driver = odd.name = name;
    odd.device = odd.engines[0].name = engine;
    rig top{{odd, client(1, "e\xcc\x81", 0.3, 5)}};
    top.now.skipped = top.now.hidden_processes = name.size() % 2;
    for (const char pressed : keys) top.shown.press(static_cast<unsigned char>(pressed), top.now);
    for (int turn = 0; turn < 10; ++turn) {
      const auto width = *rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, 140));
      const auto height = *rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, 45));
      const glyphs& with = turn % 2 == 0 ? unicode_glyphs : ascii_glyphs;
      const page lines = draw_screen({top.now, top.past, with, width}, height, top.shown);
      RC_ASSERT(lines.size() == height);
      for (const line& one : lines) {
        RC_ASSERT(command::display_width(one.text()) <= width);
        RC_ASSERT(detail::printable(one.text()) == one.text());
      }
    }
  }));
}

}  // namespace
}  // namespace gputap::test
