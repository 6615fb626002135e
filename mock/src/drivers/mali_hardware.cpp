#include "mali_hardware.hpp"

#include "../machine_state.hpp"

#include <algorithm>
#include <bit>

namespace gputap::inline v2::mock::internal {
namespace {

constexpr unsigned cores_in_group = 4;

// The word of each counter within its block.
struct word_map {
  unsigned active, fragment_jobs, fragment_queue, vertex_queue;
  unsigned tiler_active, triangles;
  unsigned read_beats, write_beats;
  unsigned fragment, compute, execution, quads;
};

// That the T60x, T62x, T820 and T830 use the T760's words is assumed, not known. The exception is
// the tiler cycles of the T820 and T830, which are in word 22.
const word_map& words_of(std::uint32_t product) {
  static constexpr word_map t720{4, 6, 8, 11, 22, 4, 5, 4, 4, 17, 20, 9};
  static constexpr word_map midgard{6, 8, 10, 18, 45, 4, 31, 30, 4, 22, 26, 14};
  static constexpr word_map t820{6, 8, 10, 18, 22, 4, 31, 30, 4, 22, 26, 14};
  static constexpr word_map bifrost{6, 8, 10, 18, 4, 6, 32, 47, 4, 22, 26, 11};
  switch (product) {
    case 0x720: return t720;
    case 0x820:
    case 0x830: return t820;
    case 0x600:
    case 0x620:
    case 0x750:
    case 0x860:
    case 0x880: return midgard;
    default: return bifrost;
  }
}

bool has_v4_layout(std::uint32_t product) {
  return product == 0x600 || product == 0x620 || product == 0x720;
}

unsigned groups_of(const mali_options& options) {
  return static_cast<unsigned>(std::popcount(options.l2_present));
}

mali_hardware::blocks lay_out(const mali_options& options) {
  mali_hardware::blocks all;
  const auto add = [&](bool present, mali_block kind, unsigned instance) {
    all.push_back({present ? std::optional{kind} : std::nullopt, instance});
  };
  const auto add_core = [&](unsigned bit) {
    add((options.shader_present >> bit & 1) != 0, mali_block::core, bit);
  };
  if (has_v4_layout(options.product_id)) {
    for (unsigned group = 0; group < groups_of(options); ++group) {
      for (unsigned i = 0; i < cores_in_group; ++i) add_core(group * cores_in_group + i);
      add(group == 0, mali_block::tiler, 0);
      add(true, mali_block::l2, group);
      all.emplace_back();
      add(group == 0, mali_block::job_manager, 0);
    }
    return all;
  }
  add(true, mali_block::job_manager, 0);
  add(true, mali_block::tiler, 0);
  for (unsigned slice = 0; slice < options.l2_slices; ++slice) add(true, mali_block::l2, slice);
  for (unsigned bit = 0; bit < 64 && options.shader_present >> bit != 0; ++bit) add_core(bit);
  return all;
}

// Deals `total` out in rounds, in which the taker of rank r gets r + 1. Nothing is left over, and
// no share falls as the total grows.
std::uint64_t dealt(std::uint64_t total, std::uint64_t rank, std::uint64_t takers) {
  const std::uint64_t round = takers * (takers + 1) / 2;
  const std::uint64_t before = rank * (rank + 1) / 2;
  return total / round * (rank + 1) + std::clamp(total % round, before, before + rank + 1) - before;
}

}  // namespace

mali_options bring_into_range(mali_options options) {
  options.l2_slices = std::clamp(options.l2_slices, 1U, 16U);
  options.l2_present = std::max<std::uint64_t>(options.l2_present & 0xffff, 1);
  options.bus_bits = std::bit_floor(std::clamp(options.bus_bits, 8U, 1024U));
  options.flush_cost =
      std::clamp<std::chrono::nanoseconds>(options.flush_cost, {}, std::chrono::seconds{1});
  if (has_v4_layout(options.product_id)) {
    options.shader_present &= ~std::uint64_t{0} >> (64 - groups_of(options) * cores_in_group);
  }
  options.shader_present = std::max<std::uint64_t>(options.shader_present, 1);
  return options;
}

mali_hardware::mali_hardware(const device& gpu) : gpu_{&gpu}, added_{lay_out(gpu.options.mali)} {
  for (const block& each : added_) {
    cores_ += each.kind == mali_block::core ? 1U : 0U;
    slices_ += each.kind == mali_block::l2 ? 1U : 0U;
  }
}

void mali_hardware::elapse(std::uint64_t ns) {
  const auto runs = [](const engine& unit) { return unit.running.has_value(); };
  if (std::any_of(gpu_->engines.begin(), gpu_->engines.end(), runs)) {
    active_cycles_.add(gpu_->gts.front().truth().frequency_mhz, ns);
  }
}

std::optional<std::size_t> mali_hardware::find(mali_block kind, unsigned instance,
                                               unsigned word) const {
  if (word < header_words || word >= block_words) return std::nullopt;
  for (std::size_t i = 0; i < added_.size(); ++i) {
    if (added_[i].kind == kind && added_[i].instance == instance) return i;
  }
  return std::nullopt;
}

bool mali_hardware::add(mali_block kind, unsigned instance, unsigned word, std::uint64_t amount) {
  const auto index = find(kind, instance, word);
  if (index) added_[*index].words[word] += amount;
  return index.has_value();
}

std::uint64_t mali_hardware::total(mali_block kind, unsigned instance, unsigned word) const {
  const auto index = find(kind, instance, word);
  return index ? totals()[*index].words[word] : 0;
}

void mali_hardware::count_into(block& into, unsigned rank, const job_counts& counts) const {
  const word_map& at = words_of(gpu_->options.mali.product_id);
  const usage fragment = gpu_->find_engine(engine_class::render, 0)->usage.read();
  const usage vertex = gpu_->find_engine(engine_class::compute, 0)->usage.read();
  const unsigned beat_bytes = gpu_->options.mali.bus_bits / 8;
  auto& words = into.words;
  if (into.kind == mali_block::job_manager) {
    words[at.active] += active_cycles_.value();
    words[at.fragment_jobs] += fragment.finished_jobs;
    words[at.fragment_queue] += fragment.busy_cycles;
    words[at.vertex_queue] += vertex.busy_cycles;
  } else if (into.kind == mali_block::tiler) {
    words[at.tiler_active] += share_of(vertex.busy_cycles, 5, 8);
    words[at.triangles] += counts.triangles;
  } else if (into.kind == mali_block::l2) {
    words[at.read_beats] += dealt(counts.bytes_read / beat_bytes, rank, slices_);
    words[at.write_beats] += dealt(counts.bytes_written / beat_bytes, rank, slices_);
  } else if (into.kind == mali_block::core) {
    words[at.fragment] += share_of(fragment.busy_cycles, 120 - rank, 128);
    words[at.compute] += share_of(vertex.busy_cycles, 112 - rank, 128);
    words[at.execution] += share_of(active_cycles_.value(), 96 - rank, 128);
    words[at.quads] += dealt(counts.quads, rank, cores_);
  }
}

mali_hardware::blocks mali_hardware::totals() const {
  const job_counts counts = gpu_->counts();
  blocks all = added_;
  unsigned cores_seen = 0;
  for (block& each : all) {
    count_into(each, each.kind == mali_block::core ? cores_seen++ : each.instance, counts);
  }
  return all;
}

mali_truth mali_hardware::truth(const blocks& counted) const {
  const word_map& at = words_of(gpu_->options.mali.product_id);
  mali_truth out{.time_ns = gpu_->host.time_ns};
  for (const auto& [kind, instance, words] : counted) {
    if (kind == mali_block::job_manager) {
      out.gpu_active_cycles = words[at.active];
      out.fragment_jobs = words[at.fragment_jobs];
      out.fragment_queue_cycles = words[at.fragment_queue];
      out.vertex_queue_cycles = words[at.vertex_queue];
    } else if (kind == mali_block::tiler) {
      out.tiler_active_cycles = words[at.tiler_active];
      out.triangles = words[at.triangles];
    } else if (kind == mali_block::l2) {
      out.slices.push_back({words[at.read_beats], words[at.write_beats]});
      out.read_beats += words[at.read_beats];
      out.write_beats += words[at.write_beats];
    } else if (kind == mali_block::core) {
      out.cores.push_back(
          {instance, words[at.fragment], words[at.compute], words[at.execution], words[at.quads]});
      out.fragment_cycles += words[at.fragment];
      out.compute_cycles += words[at.compute];
      out.execution_cycles += words[at.execution];
      out.quads += words[at.quads];
    }
  }
  out.bytes_read = out.read_beats * (gpu_->options.mali.bus_bits / 8);
  out.bytes_written = out.write_beats * (gpu_->options.mali.bus_bits / 8);
  return out;
}

}  // namespace gputap::inline v2::mock::internal
