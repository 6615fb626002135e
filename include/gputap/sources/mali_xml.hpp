// Loads a Mali's counter names from Arm's or older Mesa's XML. Link gputap::mali_xml, or pugixml.
#pragma once

#include <gputap/os/files.hpp>
#include <gputap/os/linux_kernel.hpp>
#include <gputap/sources/mali/table.hpp>

#include <pugixml.hpp>

namespace gputap::inline v2 {
namespace detail::mali {

// What the two formats call the same things.
struct xml_dialect {
  const char *root, *product, *block, *block_type, *counter, *name, *index;
};
inline constexpr xml_dialect xml_dialects[] = {
    {"HardwareLayout", "gpu", "CounterBlock", "type", "Counter", "name", "index"},
    {"metrics", "id", "category", "name", "event", "counter", "offset"},
};

inline constexpr std::pair<std::string_view, mali_block> xml_blocks[] = {
    {"GPU Front-end", mali_block::job_manager},
    {"Job Manager", mali_block::job_manager},
    {"Tiler", mali_block::tiler},
    {"Memory System", mali_block::l2},
    {"L2 Cache", mali_block::l2},
    {"Shader Core", mali_block::core},
};

class xml_reader {
 public:
  xml_reader(std::string_view text, std::string operation)
      : text_{text}, operation_{std::move(operation)} {}

  result<mali_table> read() {
    pugi::xml_document document;
    // As a fragment, so that whatever follows the table is seen.
    const pugi::xml_parse_result parsed = document.load_buffer(
        text_.data(), text_.size(), pugi::parse_default | pugi::parse_fragment);
    offsets_are_bytes_ = parsed.encoding == pugi::encoding_utf8;
    if (!parsed) {
      return fault(parsed.offset,
                   concat("this is not well-formed XML (", parsed.description(), ")"),
                   "Mend it, or fetch the file again");
    }
    const pugi::xml_node root = document.document_element();
    if (!root) return fault(0, "the file is empty, or is not XML", "Give one product's XML table");
    for (const xml_dialect& dialect : xml_dialects) {
      if (std::string_view{root.name()} != dialect.root) continue;
      for (const pugi::xml_node other : document.children()) {
        if (other == root || other.type() != pugi::node_element) continue;
        return fault(other.offset_debug(), "something follows the table",
                     "Keep one table in each file");
      }
      return read_table(root, dialect);
    }
    return fault(root.offset_debug(), "the root element is neither <HardwareLayout> nor <metrics>",
                 "Give a file from hardwarelayout/ in Arm's libGPUCounters, or from "
                 "src/panfrost/perf/ in Mesa");
  }

 private:
  result<mali_table> read_table(pugi::xml_node root, const xml_dialect& dialect) const {
    mali_table table{.product = text_of(root, dialect.product)};
    for (const pugi::xml_node block : root.children()) {
      if (block.type() != pugi::node_element) continue;
      if (result<> named = expect(block, dialect.block); !named) return named.error();
      const std::string type = text_of(block, dialect.block_type);
      const auto* const kind = std::find_if(std::begin(xml_blocks), std::end(xml_blocks),
                                            [&](const auto& known) { return known.first == type; });
      if (kind == std::end(xml_blocks)) {
        return fault(block.offset_debug(), concat("panfrost dumps no block \"", type, "\""),
                     "Use GPU Front-end, Job Manager, Tiler, Memory System, L2 Cache or Shader "
                     "Core");
      }
      const result<unsigned> bank = number(block, "bank", 0, 255, "0");
      if (!bank) return bank.error();
      for (const pugi::xml_node node : block.children()) {
        if (node.type() != pugi::node_element) continue;
        result<mali_counter> counter = read_counter(node, dialect);
        if (!counter) return counter.error();
        counter->block = kind->second;
        counter->counter_set = *bank;
        table.counters.push_back(*std::move(counter));
      }
    }
    if (table.counters.empty()) {
      return fault(root.offset_debug(), "the table has no counters", "Give a complete table");
    }
    return table;
  }

  result<mali_counter> read_counter(pugi::xml_node node, const xml_dialect& dialect) const {
    if (result<> named = expect(node, dialect.counter); !named) return named.error();
    std::string name = text_of(node, dialect.name);
    if (name.empty()) {
      return fault(node.offset_debug(), concat("<", node.name(), "> has no `", dialect.name, "`"),
                   "Give the counter's name there");
    }
    const result<unsigned> index = number(node, dialect.index, first_table_index, last_index, "");
    if (!index) return index.error();
    const result<unsigned> shift = number(node, "shift", 0, largest_shift, "0");
    if (!shift) return shift.error();
    return mali_counter{.name = std::move(name),
                        .index = *index,
                        .shift = *shift,
                        .description = text_of(node, "description")};
  }

  // A misspelt element would otherwise lose its counters without a word. pugixml lets a repeated
  // attribute through.
  result<> expect(pugi::xml_node node, std::string_view name) const {
    if (node.name() != name) {
      return fault(node.offset_debug(), concat("<", node.name(), "> does not belong here"),
                   concat("Write <", name, ">, or remove it"));
    }
    for (const pugi::xml_attribute attribute : node.attributes()) {
      if (node.attribute(attribute.name()) == attribute) continue;
      return fault(node.offset_debug(), concat("`", attribute.name(), "` is given twice"),
                   "Remove one");
    }
    return {};
  }

  static std::string text_of(pugi::xml_node node, const char* attribute) {
    return std::string{trim(node.attribute(attribute).value())};
  }

  result<unsigned> number(pugi::xml_node node, const char* attribute, unsigned least, unsigned most,
                          const char* when_absent) const {
    const std::string_view text = node.attribute(attribute).as_string(when_absent);
    const std::optional<unsigned> value = parse_number<unsigned>(text);
    if (value && *value >= least && *value <= most) return *value;
    return fault(
        node.offset_debug(),
        concat("`", attribute, "` is ", text.empty() ? "missing" : concat("\"", text, "\"")),
        concat("Give a whole number from ", std::to_string(least), " to ", std::to_string(most)));
  }

  error fault(std::ptrdiff_t offset, std::string cause, std::string_view remedy) const {
    if (offsets_are_bytes_) {  // pugixml counts in the UTF-8 that it made of the file.
      const auto before = text_.substr(0, static_cast<std::size_t>(offset < 0 ? 0 : offset));
      const auto line = std::count(before.begin(), before.end(), '\n') + 1;
      cause = concat("line ", std::to_string(line), ": ", cause);
    }
    return make_error(std::errc::invalid_argument, operation_, cause, remedy);
  }

  std::string_view text_;
  std::string operation_;
  bool offsets_are_bytes_ = false;
};

}  // namespace detail::mali

// For `panfrost_options::table`. The format is told from the root element. Thread-safe; it blocks
// while it reads the file, of up to 4 MiB.
inline result<mali_table> load_mali_table(const std::string& path) {
  constexpr std::size_t largest_file = std::size_t{4} << 20;
  const std::string operation = "load the Mali table " + path;
  std::string text;
  if (const int status = detail::read_file(linux_kernel{}, path, text, largest_file); status < 0) {
    return detail::errno_error(-status, operation, "Give the path of one product's XML table");
  }
  return detail::mali::xml_reader{text, operation}.read();
}

}  // namespace gputap::inline v2
