// The text and the page draw the same tables.
#include "gpu_captures.hpp"
#include "run_command.hpp"

#include <nlohmann/json.hpp>

#include <set>
#include <sstream>

namespace gputap::test {
namespace {

std::string report_on(const std::string& arguments) {
  const scratch_folder folder;
  const outcome ran = shell(folder, "gputap report " + arguments);
  REQUIRE_MESSAGE(ran.status == 0, ran.err);
  return ran.out;
}

nlohmann::json tables_on_page(const std::string& capture_path) {
  const std::string page = report_on(capture_path + " --html -");
  const std::string_view tag = R"(type="application/json">)";
  const std::size_t begin = page.find(tag) + tag.size();
  return nlohmann::json::parse(page.substr(begin, page.find('<', begin) - begin)).at("tables");
}

std::string with_single_spaces(const std::string& text) {
  std::istringstream in{text};
  std::string out;
  for (std::string word; in >> word;) out.append(word).append(" ");
  return out;
}

// A table of the page in the order that the text has: the title for the first column's, and a group
// once, before its rows.
std::string in_reading_order(const nlohmann::json& table) {
  std::string out;
  const auto add = [&](const nlohmann::json& text) {
    out.append((text.is_array() ? text.at(0) : text).get<std::string>()).append(" ");
  };
  const nlohmann::json& columns = table.at("columns");
  const bool has_groups = columns.size() > 1 && columns[1].at("kind").get<std::string>() == "group";
  add(table.at("title"));
  for (std::size_t at = has_groups ? 2 : 1; at < columns.size(); ++at) add(columns[at].at("title"));
  nlohmann::json group;
  for (nlohmann::json row : table.at("rows")) {
    CHECK(row.size() == std::max<std::size_t>(columns.size(), 1));
    if (has_groups) {
      if (std::exchange(group, row[1]) != row[1]) add(group);
      row.erase(1);
    }
    for (const nlohmann::json& cell : row) add(cell);
  }
  for (const nlohmann::json& note : table.at("notes")) add(note);
  return out;
}

// It has every table but those of GPU spans, jobs and one-shot traces.
void craft_cpu_tables(crafted_capture& made) {
  const std::uint32_t set =
      made.counter_set({{.device = "gpu0", .name = "level", .kind = counter_kind::gauge},
                        {.device = "gpu1", .name = "dead"}});
  for (const std::uint64_t ns : {0U, 500U}) made.snapshot(set, ns, {level(7), {}});
  made.thread(701, "main");
  made.begin_frame(0, 1);
  made.begin(10, "<b>\x1b[2J");
  made.measure(20, "<b>\x1b[2J", set, {{.value = 5, .quality = quality::estimated}});
  made.end(30, "<b>\x1b[2J");
  made.mark(40, "level loaded");
  made.plot(50, "draws", 1234.5);
  made.plot(60, "draws", std::numeric_limits<double>::infinity());
  made.end_frame(1000);
  made.begin(2000, "endless");
  client_event arrival{};
  arrival.arrived = true;
  arrival.client.process = "encoder";
  made.client(arrival);
  made.lose({lost_item::scope, loss_cause::ring_full, 3});
  made.problem({.operation = "read `dead`", .cause = "it is \xff", .remedy = "Leave it out"});
  made.finish();
}

TEST_CASE("every table of the text is in the page, with the same cells and notes") {
  const scratch_folder folder;
  record_gpu_spans(folder / "spans.gputap");
  record_traced_frames(folder / "traces.gputap");
  crafted_capture jobs;
  crafted_jobs(jobs);
  crafted_capture cpu;
  craft_cpu_tables(cpu);

  std::set<std::string> titles;
  for (const std::string& path :
       {folder / "spans.gputap", folder / "traces.gputap", jobs.path(), cpu.path()}) {
    std::string page;
    for (const nlohmann::json& table : tables_on_page(path)) {
      titles.insert(table.at("title").get<std::string>());
      page += in_reading_order(table);
    }
    const std::string text = report_on(path + " --all");
    const std::size_t begin = std::min(text.find("\n\nFrames "), text.find("\n\nNo frames. "));
    REQUIRE(begin != std::string::npos);
    CHECK(with_single_spaces(page) == with_single_spaces(text.substr(begin)));
  }
  for (const std::string title :
       {"Frames", "Scopes", "Scopes that never ended", "GPU time per frame", "GPU passes",
        "Counters", "Measured on scopes", "GPU jobs", "Queue wait", "Batches", "Counters by batch",
        "Work that was not flagged", "GPU clients", "Plots", "Marks", "Losses", "Problems"}) {
    CHECK_MESSAGE(titles.contains(title), title);
  }
}

TEST_CASE("a cell of the page has a number to sort by, and says how far it can be trusted") {
  crafted_capture made;
  crafted_jobs(made);
  std::string rows;
  for (const nlohmann::json& table : tables_on_page(made.path())) rows += table.at("rows").dump();
  CHECK_CONTAINS(rows, R"(["gfx",[">=4",4.0,"lower bound"],)");
  CHECK_CONTAINS(rows, R"([">=~20 ns",20.0,"lower bound","estimate"])");
  CHECK_CONTAINS(rows, R"(["=copy\\x1b",["1",1.0],["-",null,"unknown"],)");
}

TEST_CASE("the page's tables are bounded in rows and in the length of a name") {
  crafted_capture made;
  made.thread(701, "main");
  made.scope(0, 1000, std::string(4000, 'x'));
  for (std::uint64_t i = 0; i < 5006; ++i) made.scope(1000 + i, 1001 + i, std::to_string(i));
  made.finish();
  const nlohmann::json scopes = tables_on_page(made.path()).at(1);
  CHECK(scopes.at("rows").size() == 5000);
  CHECK(scopes.at("leftOut") == 7);
  CHECK(scopes.at("rows").at(0).at(0).get<std::string>() == std::string(300, 'x') + "...");
}

}  // namespace
}  // namespace gputap::test
