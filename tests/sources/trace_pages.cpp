// The parsers of format files and ring pages, on bytes put together here.
#include <gputap/sources/tracefs/merge.hpp>

#include <rapidcheck.h>

#include "support/support.hpp"

namespace gputap::test {
namespace {

using detail::concat;

std::string words(std::initializer_list<std::uint32_t> list) {
  return {reinterpret_cast<const char*>(list.begin()), list.size() * 4};
}

std::uint32_t header(std::uint32_t kind, std::uint32_t delta) { return delta << 5 | kind; }

// An event of id 7, from thread 42, that holds one number.
std::string event(std::uint32_t delta, std::uint32_t number) {
  return words({header(3, delta), 7, 42, number});
}

std::string page(std::uint64_t time_ns, const std::string& data, std::uint32_t flags = 0,
                 const std::string& after = {}) {
  return words({static_cast<std::uint32_t>(time_ns), static_cast<std::uint32_t>(time_ns >> 32),
                static_cast<std::uint32_t>(data.size()) | flags, flags == 0 ? 0 : ~0U}) +
         data + after;
}

// Each page is alone in its allocation, so that ASan sees a read past its end.
struct listed_pages {
  std::vector<std::string> pages;
  std::size_t taken = 0;
  std::vector<std::byte> current{};

  std::span<const std::byte> next() {
    if (taken == pages.size()) return {};
    const auto bytes = std::as_bytes(std::span{pages[taken++]});
    current = std::vector<std::byte>{bytes.begin(), bytes.end()};
    return current;
  }
};

struct transcript {
  std::string text;
  void record(const trace_record& one) {
    const auto number = event_field{.offset = 8, .size = 4}.number(one);
    text += concat(std::to_string(one.time_ns), ":", std::to_string(number.value()), " ");
  }
  void gap(const trace_gap& lost) {
    text += concat(std::to_string(lost.time_ns), ":lost ",
                   lost.count_known ? std::to_string(lost.count) : "some", " ");
  }
};

struct cpus {
  explicit cpus(const std::vector<std::vector<std::string>>& pages,
                const detail::page_format& format = {})
      : merger{format} {
    merger.add_type({.id = 7, .least_size = 12});
    std::int32_t number = 0;
    for (const auto& each : pages) merger.add_cpu(number++, {each});
  }

  std::string drain(std::uint64_t until_ns = UINT64_MAX) {
    transcript out;
    merger.drain(out, until_ns);
    return out.text;
  }

  detail::page_merger<listed_pages> merger;
};

TEST_CASE("every kind of record") {
  constexpr std::uint64_t top_bits = std::uint64_t{3} << 60;
  const std::string data = event(5, 1) +                                 // Short.
                           words({header(0, 1), 16, 7, 42, 2}) +         // With its length.
                           words({header(29, 4), 8, 0}) + event(0, 3) +  // Discarded.
                           words({header(30, 2), 1}) + event(0, 4) +     // Time extended.
                           words({header(3, 0), 8, 42, 99}) +            // Of another event.
                           words({header(29, 0)}) + event(0, 99);        // The page's end.
  CHECK(cpus{{{page(100, data)}}}.drain() == "105:1 106:2 110:3 134217840:4 ");
  CHECK(cpus{{{page(top_bits + 9, words({header(31, 1), 2}) + event(1, 5))}}}.drain() ==
        std::to_string(top_bits + (2 << 27) + 2) + ":5 ");
}

TEST_CASE("a 32-bit kernel's pages") {
  const auto format = detail::parse_page_format(
      "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
      "\tfield: local_t commit;\toffset:8;\tsize:4;\tsigned:1;\n"
      "\tfield: char data;\toffset:12;\tsize:4084;\tsigned:0;\n",
      "header_page");
  REQUIRE(format);
  CHECK(format->size == 4096);
  CHECK(cpus{{{words({10, 0, 16U | 3U << 30}) + event(1, 1) + words({6})}}, *format}.drain() ==
        "10:lost 6 11:1 ");
}

TEST_CASE("CPUs merge by time, then by number, and what is too new waits") {
  cpus all{{{page(10, event(0, 1) + event(10, 2)), page(40, event(0, 3))},
            {page(15, event(0, 4) + event(5, 5), 3U << 30, words({8, 0}))},
            {page(5, ""), page(20, event(0, 6) + event(0, 7), 1U << 31)}}};
  CHECK(all.drain(20) == "10:1 15:lost 8 15:4 20:2 20:5 20:lost some 20:6 20:7 ");
  CHECK(all.drain(39).empty());
  CHECK(all.drain(40) == "40:3 ");
  CHECK_FALSE(all.merger.take_corruption());
}

TEST_CASE("a corrupt page is a gap, and the next is read") {
  for (const std::string& bad :
       {words({header(28, 0)}), words({header(0, 0), 0}), words({header(0, 0), ~0U}),
        words({header(29, 1), ~0U}), words({header(30, 0)}), words({header(1, 0), 7}),
        words({header(2, 0), 7, 42})}) {
    cpus one{{{page(10, event(0, 1) + bad), page(20, event(0, 2))}}};
    CHECK(one.drain() == "10:1 10:lost some 20:2 ");
    CHECK(one.merger.take_corruption() == 0);
  }
  CHECK(cpus{{{"short", page(1, event(0, 1), 1000), page(2, event(0, 2))}}}.drain() ==
        "0:lost some 0:lost some 2:2 ");
}

TEST_CASE("no bytes make a page or a field be read out of bounds") {
  int delivered = 0;
  struct {
    int& count;
    void record(const trace_record& one) {
      for (const field_storage storage :
           {field_storage::in_place, field_storage::located, field_storage::located_relatively}) {
        const auto bytes = event_field{.offset = 8, .size = 4, .storage = storage}.bytes(one);
        if (bytes.empty()) continue;
        RC_ASSERT(bytes.data() >= one.payload.data());
        RC_ASSERT(&bytes.back() <= &one.payload.back());
      }
      ++count;
    }
    void gap(const trace_gap& /*lost*/) {}
  } reader{delivered};
  CHECK(rc::check([&] {
    std::string bytes = page(1, event(1, 0x00020008) + words({header(0, 1), 16, 7, 42, 2}) +
                                    words({header(30, 2), 1}) + event(1, 1));
    for (int change = 0; change < 3; ++change) {
      bytes[*rc::gen::resize(100, rc::gen::inRange(std::size_t{0}, bytes.size()))] =
          *rc::gen::arbitrary<char>();
    }
    cpus{{{bytes}}}.merger.drain(reader, UINT64_MAX);
  }));
  CHECK(delivered > 100);
}

TEST_CASE("fields of every shape") {
  const auto format = detail::parse_event_format(
      "name: shapes\r\nID: 1536\r\nformat:\r\n"
      "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\r\n"
      "\tfield:s16 small;\toffset:8;\tsize:2;\tsigned:1;\n"
      "\tfield:char comm[2];\toffset:10;\tsize:2;\tsigned:0;\n"
      "\tfield:__data_loc char[] name;\toffset:12;\tsize:4;\tsigned:0;\n"
      "\tfield:__rel_loc u32[] list;\toffset:16;\tsize:4;\tsigned:0;\n"
      "\tfield:const struct dma_fence *fence;\toffset:20;\tsize:8;\tsigned:0;\n"
      "\tfield:u16 pair[2];\toffset:28;\tsize:4;\tsigned:0;\n"
      "\tfield:char buf[];\toffset:32;\tsize:0;\tsigned:0;\n"
      "print fmt: \"field:%d\"\n",
      "format");
  REQUIRE(format);
  CHECK(format->id == 1536);
  CHECK(format->least_size == 32);
  REQUIRE(format->fields.size() == 7);
  const event_type type{.fields = format->fields};
  const std::string bytes = words({0, 0, 0x6261'fffe, 3 << 16 | 33, 4 << 16 | 8, 5, 0, 1}) + "tail";
  const trace_record record{.payload = std::as_bytes(std::span{bytes})};
  CHECK(type.find("small")->number(record) == static_cast<std::uint64_t>(-2));
  for (const event_field& field :
       {*type.find("small"), *type.find("fence"), *type.find("pair"),
        event_field{.offset = 8, .size = 1}, event_field{.offset = 2, .size = 2},
        event_field{.offset = 34, .size = 4}}) {
    CHECK(number_field{field}(record) == field.number(record));
  }
  CHECK(type.find("comm")->text(record) == "ab");
  CHECK(type.find("name")->text(record) == "ail");
  CHECK(type.find("list")->bytes(record).data() == record.payload.data() + 28);
  CHECK(type.find("list")->element_size == 4);
  CHECK(type.find("fence")->is_pointer);
  CHECK(type.find("fence")->number(record) == 5);
  CHECK(type.find("pair")->element_size == 2);
  CHECK_FALSE(type.find("pair")->number(record));
  CHECK(type.find("buf")->is_text);
  CHECK(type.find("buf")->text(record) == "tail");
  CHECK_FALSE(type.find("fence")->number({.payload = record.payload.first(27)}));
}

TEST_CASE("an array's length may be an expression") {
  const auto field =
      detail::parse_field("field:__u8 from[sizeof(struct in6)];\toffset:8;\tsize:28;");
  CHECK(field.value().name == "from");
  CHECK(field.value().element_size == 1);
}

TEST_CASE("fields that share a name are told apart") {
  const auto format = detail::parse_event_format(
      "ID: 7\n"
      "\tfield:bool ids;\toffset:8;\tsize:1;\tsigned:0;\n"
      "\tfield:u32 ids[2];\toffset:12;\tsize:8;\tsigned:0;\n"
      "\tfield:int ids;\toffset:20;\tsize:4;\tsigned:1;\n",
      "format");
  REQUIRE(format);
  std::vector<std::string> names;
  for (const event_field& field : format->fields) names.push_back(field.name);
  CHECK(names == std::vector<std::string>{"ids", "ids#2", "ids#3"});
}

TEST_CASE("a malformed format file says where") {
  const auto message = [](std::string_view text) {
    const auto format = detail::parse_event_format(text, "the/format");
    REQUIRE_FALSE(format);
    return format.error().message();
  };
  CHECK_CONTAINS(message(""), "parse the/format: it has no `ID`");
  CHECK_CONTAINS(message("ID: 70000\n"), "it has no `ID`");
  CHECK_CONTAINS(message("ID: 1\n"), "it has no fields");
  for (const char* const field :
       {"int x;\toffset:8;", "int x;\toffset:-1;\tsize:4;", "x;\toffset:8;\tsize:4;", ";",
        "int x];\toffset:8;\tsize:4;", "int x;\toffset:4294967295;\tsize:4;",
        "__data_loc char[] x;\toffset:8;\tsize:2;"}) {
    CHECK_CONTAINS(message(concat("ID: 1\n\tfield:", field)), "line 2 lacks a field's");
  }
  CHECK_FALSE(detail::parse_page_format("field: u64 timestamp;\toffset:0;\tsize:8;", "header"));
}

}  // namespace
}  // namespace gputap::test
