// The counters that one Mali has by name, and the words of a dump that make up each.
#pragma once

#include <gputap/core/selection.hpp>
#include <gputap/sources/mali/layout.hpp>

#include <cmath>
#include <unordered_set>

namespace gputap::inline v2::detail::mali {

// In the order of mali_block.
inline constexpr std::array<std::string_view, 4> block_names{"jm", "tiler", "l2", "core"};

struct main_counter {
  std::string_view name;
  mali_block block;
  unsigned main_words::* word;
  std::string_view description;
  std::string_view utilisation{};  // The name of its ratio to the GPU's active cycles, if any.
  std::string_view bytes{};        // The name of the same count in bytes, if it is of bus beats.
};

// The first is what utilisations are divided by.
inline constexpr main_counter main_counters[] = {
    {"active-cycles", mali_block::job_manager, &main_words::active_cycles,
     "Cycles in which the GPU had work"},
    {"fragment-jobs", mali_block::job_manager, &main_words::fragment_jobs, "Fragment jobs"},
    {"fragment-queue-cycles", mali_block::job_manager, &main_words::fragment_queue_cycles,
     "Cycles in which the fragment queue had work", "fragment-queue-utilisation"},
    {"vertex-queue-cycles", mali_block::job_manager, &main_words::vertex_queue_cycles,
     "Cycles in which the vertex and compute queue had work", "vertex-queue-utilisation"},
    {"tiler-cycles", mali_block::tiler, &main_words::tiler_cycles,
     "Cycles in which the tiler had work", "tiler-utilisation"},
    {"triangles", mali_block::tiler, &main_words::triangles, "Triangles given to the tiler"},
    {"read-beats", mali_block::l2, &main_words::read_beats, "Bus beats read from memory", "",
     "bytes-read"},
    {"write-beats", mali_block::l2, &main_words::write_beats, "Bus beats written to memory", "",
     "bytes-written"},
    {"fragment-cycles", mali_block::core, &main_words::fragment_cycles,
     "Cycles in which a core had fragment work"},
    {"compute-cycles", mali_block::core, &main_words::compute_cycles,
     "Cycles in which a core had vertex or compute work"},
    {"execution-cycles", mali_block::core, &main_words::execution_cycles,
     "Cycles in which a core ran shaders", "core-utilisation"},
    {"quads", mali_block::core, &main_words::quads, "Rasterised 2x2 quads"},
};

class catalog {
 public:
  static constexpr std::size_t dump_counter = 0;

  // `like` has what all the counters share, such as their device.
  catalog(counter_info like, dump_layout layout)
      : like_{std::move(like)}, layout_{std::move(layout)} {
    add("mali/dumps", "Dumps that gputap asked for; each cleans the GPU's caches", {}, false);
  }

  const std::vector<counter_info>& counters() const noexcept { return counters_; }
  const std::vector<std::uint32_t>& words_of(std::size_t i) const { return words_[i]; }
  const std::vector<bool>& defaults() const noexcept { return defaults_; }
  bool has(const std::string& name) const { return names_.contains(name); }

  void add_main(const main_words& words, double bytes_per_beat) {
    const auto active_cycles = static_cast<std::uint32_t>(counters_.size());
    for (const main_counter& counter : main_counters) {
      for (const part& where : parts_of(counter.block)) {
        const std::string prefix = where.whole ? "mali/" : where.prefix;
        const std::vector<std::uint32_t> sum = where.words(words.*counter.word);
        const auto position = static_cast<std::uint32_t>(counters_.size());
        add(concat(prefix, counter.name), counter.description, sum, where.whole);
        if (!counter.bytes.empty()) {
          counter_info& bytes = add(concat(prefix, counter.bytes),
                                    concat(counter.description, ", in bytes"), sum, where.whole);
          bytes.unit = "bytes";
          bytes.scale = bytes_per_beat;
        }
        if (!counter.utilisation.empty()) {
          counter_info& share =
              add(concat(prefix, counter.utilisation),
                  concat(counter.description, ", as a share of the GPU's active cycles"), {},
                  where.whole);
          const std::size_t cores = counter.block == mali_block::core ? sum.size() : 1;
          share.kind = counter_kind::ratio;
          share.terms = {{{position}, {active_cycles}, 1 / static_cast<double>(cores)}};
          share.maximum = 1;
        }
      }
    }
  }

  // A name that is taken, or would read as an index, gets "@index" after it.
  result<> add_named(const mali_counter& counter, bool by_default) {
    if (counter.name.empty() || counter.block > mali_block::core ||
        counter.index < first_table_index || counter.index > last_index ||
        counter.shift > largest_shift) {
      return make_error(std::errc::invalid_argument,
                        concat("use the table's counter \"", counter.name, "\""),
                        "it has no name, or its block, index or shift is out of range",
                        "Give it a name, an index from 3 to 63 and a shift of at most 31");
    }
    for (const part& where : parts_of(counter.block)) {
      std::string name = where.prefix + counter.name;
      if (has(name) || parse_number<unsigned>(counter.name)) {
        name += concat("@", std::to_string(counter.index));
      }
      if (has(name)) continue;
      counter_info& info = add(std::move(name), counter.description, where.words(counter.index),
                               by_default && where.whole);
      info.scale = std::ldexp(1, static_cast<int>(counter.shift));
      info.resolution = (info.scale - 1) * static_cast<double>(where.blocks.size());
    }
    return {};
  }

  // Whether the name has the form mali/BLOCK/NUMBER.
  static bool is_indexed(std::string_view name) {
    const std::string_view last = name.substr(name.rfind('/') + 1);
    return name.starts_with("mali/") && std::count(name.begin(), name.end(), '/') == 2 &&
           parse_number<std::int64_t>(last) && name.find('*') == std::string_view::npos;
  }

  // There are too many of these to list, so each is added when it is asked for.
  result<> add_indexed(const std::string& name) {
    const std::size_t split = name.rfind('/') + 1;
    const unsigned index = parse_number<unsigned>(name.substr(split)).value_or(0);
    if (index < first_index || index > last_index) {
      return make_error(std::errc::invalid_argument, "enable " + name,
                        "a block's counters are its words 4 to 63", "Choose one of those");
    }
    std::vector<std::string> blocks;
    for (std::size_t block = 0; block < block_names.size(); ++block) {
      for (const part& where : parts_of(static_cast<mali_block>(block))) {
        if (name.compare(0, split, where.prefix) == 0) {
          add(name, concat("Word ", std::to_string(index), " of the block"), where.words(index),
              false);
          return {};
        }
        blocks.push_back(where.prefix);
      }
    }
    return make_error(std::errc::no_such_file_or_directory, "enable " + name,
                      "this GPU has no such block", "Use one of " + join(blocks, ", "));
  }

 private:
  // All the blocks of one kind, or one of them.
  struct part {
    std::string prefix;
    std::span<const block_instance> blocks;
    bool whole;

    std::vector<std::uint32_t> words(unsigned index) const {
      std::vector<std::uint32_t> all;
      for (const block_instance& block : blocks) all.push_back(block.first_word + index);
      return all;
    }
  };

  std::vector<part> parts_of(mali_block block) const {
    const std::string stem = concat("mali/", block_names[static_cast<std::size_t>(block)]);
    std::vector<part> parts{{stem + "/", layout_.instances(block), true}};
    if (block == mali_block::l2 || block == mali_block::core) {
      for (const block_instance& one : layout_.instances(block)) {
        parts.push_back({concat(stem, ".", std::to_string(one.number), "/"), {&one, 1}, false});
      }
    }
    return parts;
  }

  counter_info& add(std::string name, std::string_view description,
                    std::vector<std::uint32_t> words, bool by_default) {
    names_.insert(name);
    words_.push_back(std::move(words));
    defaults_.push_back(by_default);
    counter_info& info = counters_.emplace_back(like_);
    info.name = std::move(name);
    info.description = description;
    return info;
  }

  counter_info like_;
  dump_layout layout_;
  std::vector<counter_info> counters_;
  std::vector<std::vector<std::uint32_t>> words_;
  std::vector<bool> defaults_;
  std::unordered_set<std::string> names_;
};

}  // namespace gputap::inline v2::detail::mali
