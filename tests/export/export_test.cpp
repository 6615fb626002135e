#include <gputap/export/chrome_json.hpp>
#include <gputap/export/csv.hpp>
#include <gputap/export/perfetto.hpp>

#include <export/awkward_capture.hpp>
#include <export/csv_reader.hpp>
#include <export/trace_reader.hpp>

#include <rapidcheck.h>

#include <locale>

using namespace gputap;
using test::check_rows;
using test::crafted_capture;
using test::parse_csv;
using test::read_trace;

namespace {

using exporter = result<> (*)(const capture&, std::ostream&);
constexpr std::array<exporter, 3> exporters{export_perfetto, export_chrome_json, export_csv};

std::string exported(exporter write, const capture& from) {
  std::ostringstream stream;
  REQUIRE(write(from, stream));
  return stream.str();
}

std::array<read_trace, 2> both_traces(const capture& from) {
  return {read_trace::from_perfetto(exported(export_perfetto, from)),
          read_trace::from_json(exported(export_chrome_json, from))};
}

// nlohmann/json is the judge, since the exporters use gputap's own decoder.
bool is_utf8(const std::string& text) {
  using handler = nlohmann::json::error_handler_t;
  const nlohmann::json value = text;
  return value.dump(-1, ' ', false, handler::ignore) ==
         value.dump(-1, ' ', false, handler::replace);
}

// With `name` in every place that holds an app's or a source's text.
capture capture_naming(crafted_capture& made, const std::string& name) {
  const std::uint32_t set = made.counter_set(
      {{.device = name, .name = name, .unit = name}, {.device = name + "2", .name = name}});
  made.thread(701, name);
  made.begin(1, name);
  made.mark(2, name);
  made.plot(3, name, std::numeric_limits<double>::infinity());
  made.gap(3, 4, 1, 0);
  made.measure(5, name, set, {{.value = 1, .quality = quality::exact}});
  made.end(5, name);
  made.snapshot(set, 0, {test::level(0), {}});
  made.snapshot(set, 9, {test::level(1), {}});
  made.problem({.operation = name, .cause = name});
  return made.finish();
}

class counting_buffer : public std::streambuf {
 public:
  explicit counting_buffer(std::streamsize room) : room_{room} {}
  std::streamsize total = 0;
  std::streamsize largest = 0;

 private:
  std::streamsize xsputn(const char* /*bytes*/, std::streamsize count) override {
    count = std::min(count, room_ - total);
    total += count;
    largest = std::max(largest, count);
    return count;
  }
  std::streamsize room_;
};

}  // namespace

TEST_CASE("both traces show ties, losses, reused tids and unknown values truly") {
  crafted_capture made{"game", /*simulated=*/true};
  for (const read_trace& trace : both_traces(test::awkward_capture(made))) {
    CHECK(trace.process == "game (simulated)");
    CHECK(trace.threads ==
          decltype(trace.threads){{701, "render"}, {4'194'304, "successor (real tid 701)"}});
    check_rows(trace.slices, test::awkward_slices);
    check_rows(trace.values, test::awkward_values);
  }
}

TEST_CASE("a capture with no events gives a trace with only its process") {
  crafted_capture made;
  for (const read_trace& trace : both_traces(made.finish())) {
    CHECK(trace.process == "app");
    CHECK(trace.slices.empty());
  }
}

TEST_CASE("scopes nested too deep for a viewer are left out, and counted") {
  crafted_capture made;
  for (const read_trace& trace : both_traces(test::deep_capture(made, 300))) {
    CHECK(trace.slices.size() == 252);
    check_rows({trace.slices[0], trace.slices[1], trace.slices.back()},
               {"render: 300 0 250 bottom", "render: 249 102 249 level",
                ": 1000000000 0 0 scopes left out (nested too deep) {count=50}"});
  }
}

TEST_CASE("measurements keep apart, and outlive a scope that never ends") {
  crafted_capture made;
  const std::uint32_t set = made.counter_set({{.device = "a", .name = "busy"},
                                              {.device = "b", .name = "busy"},
                                              {.name = "x.y"},
                                              {.name = "x_y"}});
  const auto exactly = [](double value) { return counter_value{value, quality::exact}; };
  made.thread(701, "render");
  made.begin(1, "pass");
  made.measure(
      2, "pass", set,
      {exactly(1), exactly(2), exactly(3), exactly(std::numeric_limits<double>::infinity())});
  for (const read_trace& trace : both_traces(made.finish())) {
    check_rows(trace.slices, {"render: 1 -1 0 pass",
                              ": 2 0 0 measured in unfinished pass {busy (a)=1} {busy (b)=2} "
                              "{x_y=3} {x_y #2=unknown}"});
  }
}

TEST_CASE("a ratio is stamped at the start of its interval, and a beaten provider is not shown") {
  crafted_capture made;
  const std::uint32_t set = made.counter_set(
      {{.name = "time", .unit = "ns", .internal = true},
       {.name = "gpu.busy", .kind = counter_kind::ratio, .terms = {{{0}, {}, 0x1p-30}}},
       {.name = "gpu.busy", .kind = counter_kind::gauge, .precedence = 1}});
  made.snapshot(set, 0, {test::level(0), {}, test::level(9)});
  made.snapshot(set, 500'000'000, {test::level(1 << 27), {}, test::level(9)});
  made.snapshot(set, 500'000'000, {test::level(1 << 27), {}, test::level(9)});
  for (const read_trace& trace : both_traces(made.finish())) {
    check_rows(trace.values, {"gpu.busy 0 0.25", "gpu.busy 500000000 unknown"});
  }
}

TEST_CASE("the table has a row for everything, and an empty cell for what is unknown") {
  crafted_capture made{"game", /*simulated=*/true};
  const std::string table = exported(export_csv, test::awkward_capture(made));
  CHECK(table.starts_with(
      "kind,name,thread,tid,depth,frame,begin_ns,duration_ns,self_ns,device,value,unit,quality,"
      "note\ncapture,\"game (simulated)\",,,,,0,1000000000,,,,,,\n"));
  for (const std::string_view row : {
           R"(frame,"frame","render",701,0,7,100,200,0,,,,,)",
           R"(scope,"inner","render",701,2,7,100,101,101,,,,,)",
           R"(scope,"cut short","render",701,0,,400,,,,,,,"its end was lost")",
           R"(scope,"still open","render",701,0,,600,,,,,,,"unfinished")",
           R"(scope,"later","successor",701,0,,700,299,299,,,,,)",
           R"(mark,"first","render",701,,7,201,,,,,,,)",
           R"(measurement,"gpu.time","render",701,1,7,100,,,,1.5,"ns",exact,"outer")",
           R"(measurement,"missing","render",701,1,7,100,,,,,,unknown,"outer")",
           R"(gap,,"render",701,,,450,50,,,12,,,)",
           R"(plot,"draws","successor",701,,,1000,,,,2.5,,,)",
           R"(plot,"draws","successor",701,,,2000,,,,,,,"infinity")",
           R"(counter,"draws",,,,,0,100000000,,,5,,exact,)",
           R"(counter,"draws",,,,,100000000,100000000,,,,,unknown,"the source gave no reading")",
           R"(counter,"draws",,,,,400000000,100000000,,,8,,saturated,)",
           R"(counter,"memory",,,,,0,,,,64,"bytes",exact,)",
           R"(problem,,,,,,,,,,,,,"Cannot enable x: refused.")",
           R"row(loss,"marks lost (ring full)",,,,,,,,,12,,,)row",
       }) {
    CHECK_MESSAGE(test::contains(table, detail::concat("\n", row, "\n")), row, " is not in\n",
                  table);
  }
  CHECK(test::contains(table, "\ndamage,"));
  CHECK(!test::contains(table, "hidden"));
  CHECK(parse_csv(table).size() == 37);
}

TEST_CASE("a name stays text in a spreadsheet") {
  const std::map<std::string, std::string> cells{{"=1+1", "'=1+1"},
                                                 {"+1", "'+1"},
                                                 {"-1", "'-1"},
                                                 {"@SUM(A1)", "'@SUM(A1)"},
                                                 {" =1", "' =1"},
                                                 {"\t=1", "'\\x09=1"},
                                                 {"＝1", "'＝1"},
                                                 {"007", "'007"},
                                                 {"\"=1\"", "'\"=1\""},
                                                 {"a;=1", "a\\x3b=1"},
                                                 {"a,\"b\"\r\n", "a,\"b\"\\x0d\\x0a"},
                                                 {"a\x1b[2J", "a\\x1b[2J"},
                                                 {"a\xff", "a\\xff"},
                                                 {"影 é", "影 é"}};
  for (const auto& entry : cells) {
    crafted_capture made;
    made.thread(701, "render");
    made.mark(1, entry.first);
    CHECK(parse_csv(exported(export_csv, made.finish())).at(2).at(1) == entry.second);
  }
}

TEST_CASE("a name reaches a trace as it is, where it can") {
  const std::map<std::string, std::string> shown{
      {"\"\\\n\x1b 影 😀", "\"\\\n\x1b 影 😀"},
      {{"a\0b", 3}, "a\uFFFDb"},
      {"a\xed\xa0", "a\uFFFD\uFFFD"},
      {"", "(no name)"},
      {std::string(65'536, 'x'), std::string(65'536, 'x')}};
  for (const auto& entry : shown) {
    crafted_capture made;
    made.thread(701, "render");
    made.scope(1, 2, entry.first);
    for (const read_trace& trace : both_traces(made.finish())) {
      check_rows(trace.slices, {"render: 1 1 0 " + entry.second});
    }
  }
}

TEST_CASE("any bytes in a name leave every format valid") {
  const auto byte =
      rc::gen::oneOf(rc::gen::elementOf(std::string{"=+-@\"\\,;\r\n\t \xe2\x80\xae"}),
                     rc::gen::resize(100, rc::gen::arbitrary<char>()), rc::gen::arbitrary<char>());
  CHECK(rc::check([&] {
    const std::string name = *rc::gen::container<std::string>(byte);
    crafted_capture made{name};
    const capture named = capture_naming(made, name);

    const auto [perfetto, json] = both_traces(named);
    RC_ASSERT(std::all_of(perfetto.texts.begin(), perfetto.texts.end(), is_utf8));
    RC_ASSERT(perfetto.slices.size() == 6U);
    RC_ASSERT(perfetto.slices == json.slices);
    RC_ASSERT(perfetto.process == json.process);

    const std::string table = exported(export_csv, named);
    RC_ASSERT(is_utf8(table));
    for (const std::string& text : {table, exported(export_chrome_json, named)}) {
      RC_ASSERT(std::none_of(text.begin(), text.end(),
                             [](unsigned char c) { return c < ' ' && c != '\n'; }));
      RC_ASSERT(!test::contains(text, "\xe2\x80\xae"));
    }
    RC_ASSERT(std::count(table.begin(), table.end(), '\n') == 10);
    for (const std::vector<std::string>& row : parse_csv(table)) {
      RC_ASSERT(row.size() == 14U);
      for (const std::string& cell : row) {
        RC_ASSERT(cell.find_first_of("=+-@ \"") != 0U && !test::contains(cell, ";"));
      }
    }
  }));
}

TEST_CASE("numbers do not depend on the locale or on the stream's flags") {
  struct commas : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
    char do_thousands_sep() const override { return '.'; }
    std::string do_grouping() const override { return "\3"; }
  };
  crafted_capture made;
  const capture awkward = test::awkward_capture(made);
  for (const exporter write : exporters) {
    const std::string plain = exported(write, awkward);
    const std::locale before = std::locale::global({std::locale::classic(), new commas});
    std::ostringstream stream;
    stream << std::hex << std::showpos;
    CHECK(write(awkward, stream));
    std::locale::global(before);
    CHECK(stream.str() == plain);
  }
}

TEST_CASE("a long capture is written piece by piece, and a stream that fails is an error") {
  crafted_capture made;
  made.thread(701, "render");
  for (std::uint64_t i = 0; i < 50'000; ++i) made.scope(2 * i, 2 * i + 1, "pass");
  const capture big = made.finish();
  for (const exporter write : exporters) {
    counting_buffer roomy{1 << 30};
    std::ostream stream{&roomy};
    CHECK(write(big, stream));
    CHECK(roomy.largest * 8 < roomy.total);

    for (const std::ios::iostate throws : {std::ios::goodbit, std::ios::badbit}) {
      counting_buffer cramped{roomy.total - 1};
      std::ostream failing{&cramped};
      failing.exceptions(throws);
      const result<> failed = write(big, failing);
      REQUIRE(!failed);
      CHECK_CONTAINS(failed.error().message(), "the output stream failed. Check that");
    }
  }
}

TEST_CASE("GPU spans that need too many lanes are left out and counted") {
  crafted_capture made;
  made.thread(1, "main");
  for (std::uint64_t i = 0; i < 300; ++i) made.pass(0, 0, "staggered", {10 + i, 1000 + i, 0, 0});
  const std::string trace = exported(export_chrome_json, made.finish());
  CHECK(test::contains(trace, "GPU GL #256"));
  CHECK_FALSE(test::contains(trace, "GPU GL #257"));
  CHECK(test::contains(trace, R"("args":{"count":44})"));
}

TEST_CASE("a full disk is named, even when it shows only on flushing") {
  crafted_capture made;
  const capture small = made.finish();
  for (const exporter write : exporters) {
    std::ofstream full{"/dev/full"};
    const result<> failed = write(small, full);
    REQUIRE(!failed);
    CHECK(failed.error().code == std::errc::no_space_on_device);
  }
}

TEST_CASE("a capture that changes under an export is an error") {
  crafted_capture made;
  const capture awkward = test::awkward_capture(made);
  std::filesystem::resize_file(made.path(), 100);
  for (const exporter write : exporters) {
    std::ostringstream stream;
    const result<> failed = write(awkward, stream);
    REQUIRE(!failed);
    CHECK_CONTAINS(failed.error().message(), "the file changed");
  }
}
