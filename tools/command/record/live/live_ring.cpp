#include "live_ring.hpp"

#include "../game.hpp"
#include "../stacks/stack_collector.hpp"

#include <gputap/capture/chunk_reader.hpp>
#include <gputap/capture/limits.hpp>

namespace gputap::command {

result<> ring_excerpt::write_to(detail::capture_writer& out, stack_collector* stacks,
                                bool was_asked_for) {
  const detail::history all = past();
  detail::window_writer window{all, out};
  window.write_from(steps_.front());
  const std::uint64_t end_ns = window.last_anchor().ns;
  if (stacks != nullptr) stacks->write_so_far(out, pid_, {steps_.front().start.anchor.ns, end_ns});
  std::vector<captured_trigger> triggers;
  if (was_asked_for) triggers.push_back({trigger_kind::call, window.frames_begun(), end_ns});
  return window.finish(triggers, window.frames_begun());
}

live_ring::live_ring(const std::string& path)
    : file_{{}, linux_kernel::open(path.c_str(), O_RDONLY | O_NONBLOCK)} {
  progress_.path = path;
}

std::optional<live_ring> live_ring::open(const std::string& path) {
  live_ring ring{path};
  if (!ring.file_ || !detail::is_in_use(ring.file_.get()) || !ring.read_header(ring.layout_))
    return std::nullopt;
  std::uint64_t from = 0;
  std::optional<ring_excerpt> first = ring.copy(from, /*with_definitions=*/true);
  if (!first) return std::nullopt;
  std::string_view defined = first->past().definitions();
  defined.remove_prefix(std::min(defined.size(), sizeof(detail::chunk_header)));
  if (!detail::field_reader{defined}.record(ring.progress_.info)) return std::nullopt;
  ring.progress_.info.begin_ns = ring.began_ns();
  return ring;
}

void live_ring::catch_up() {
  has_ended_ = !detail::is_in_use(file_.get());
  std::uint64_t from = read_until_;
  std::optional<ring_excerpt> added = copy(from, /*with_definitions=*/false);
  if (!added) return;
  read_until_ = from + added->past().header().newest;
  for (detail::history_step& step : added->steps_) {
    step.position += from;
    if (const std::uint64_t frames = step.start.totals.frames_begun; frames > progress_.frames) {
      if (progress_.frames == 0) progress_.first_frame_ns = step.start.anchor.ns;
      progress_.last_frame_ns = step.start.anchor.ns;
      progress_.frames = frames;
    }
    steps_.push_back(std::move(step));
  }
  while (steps_.size() > 1 && read_until_ - steps_.front().position > layout_.history_capacity)
    steps_.pop_front();
}

std::optional<ring_excerpt> live_ring::excerpt(std::uint64_t from_ns, std::uint64_t lead_ns,
                                               std::uint64_t lead_bytes) {
  if (steps_.empty()) return std::nullopt;
  // A step may hold events from just after the next one's start, so it takes one more.
  const auto later = std::ranges::partition_point(
      steps_, [&](const detail::history_step& step) { return step.start.anchor.ns <= from_ns; });
  const std::uint64_t needed = later[-std::min<std::ptrdiff_t>(later - steps_.begin(), 2)].position;
  while (steps_.front().position < needed && (steps_[1].start.anchor.ns + lead_ns < from_ns ||
                                              steps_.front().position + lead_bytes < needed)) {
    steps_.pop_front();
  }
  std::uint64_t from = steps_.front().position;
  return copy(from, /*with_definitions=*/true);
}

bool live_ring::read_at(std::uint64_t offset, void* into, std::uint64_t size) const {
  return detail::read_fully(file_.get(), offset, into, static_cast<std::size_t>(size)) ==
         static_cast<long>(size);
}

// The app can write anything here.
bool live_ring::read_header(detail::history_header& header) const {
  constexpr std::uint64_t largest_part = std::uint64_t{1} << 30;
  return read_at(0, &header, sizeof header) && header.magic == detail::history_magic &&
         header.version == detail::history_version && header.history_capacity != 0 &&
         header.history_capacity <= largest_part && header.definitions_capacity <= largest_part &&
         header.definitions_size <= header.definitions_capacity &&
         header.newest - header.oldest <= header.history_capacity &&
         header.names <= detail::capture_limits::names.most &&
         header.threads <= detail::capture_limits::threads.most;
}

// The process moves `oldest` past a chunk before it overwrites that. So whatever lies after
// `oldest` once the copy has been made was copied whole.
std::optional<ring_excerpt> live_ring::copy(std::uint64_t& from, bool with_definitions) const {
  detail::history_header before;
  detail::history_header after;
  // The second reading has every definition that the first one's steps use.
  if (!read_header(before) || !read_header(after)) return std::nullopt;
  from = std::max(from, before.oldest);
  if (from >= before.newest) return std::nullopt;

  detail::history_header own = before;
  own.definitions_capacity = own.definitions_size = with_definitions ? after.definitions_size : 0;
  own.history_capacity = own.newest = before.newest - from;
  ring_excerpt made;
  made.pid_ = progress_.info.pid;
  made.memory_.resize(
      static_cast<std::size_t>(own.block_area_offset() / sizeof(std::uint64_t) + 1));
  char* const memory = reinterpret_cast<char*>(made.memory_.data());
  const std::uint64_t at = from % before.history_capacity;
  const std::uint64_t unwrapped = std::min(own.newest, before.history_capacity - at);
  if (!read_at(detail::history_alignment, memory + detail::history_alignment,
               own.definitions_size) ||
      !read_at(before.history_offset() + at, memory + own.history_offset(), unwrapped) ||
      !read_at(before.history_offset(), memory + own.history_offset() + unwrapped,
               own.newest - unwrapped) ||
      !read_header(after) || after.oldest >= before.newest) {
    return std::nullopt;
  }
  own.oldest = std::max(from, after.oldest) - from;
  std::memcpy(memory, &own, sizeof own);
  const auto pass_over = [](std::uint64_t /*position*/, const detail::chunk_header& /*chunk*/) {};
  if (!made.past().for_each_chunk(own.oldest, pass_over)) return std::nullopt;
  made.steps_ = detail::steps_in(made.past());
  if (made.steps_.empty()) return std::nullopt;
  return made;
}

live_ring* live_rings::find_game(const std::vector<std::filesystem::path>& paths,
                                 std::string_view process) {
  std::erase_if(rings_, [](const auto& each) { return each.second.has_ended(); });
  for (const std::filesystem::path& path : paths) {
    if (rings_.contains(path)) continue;
    if (std::optional<live_ring> ring = live_ring::open(path))
      rings_.emplace(path, *std::move(ring));
  }
  std::vector<process_capture> all;
  for (auto& [path, ring] : rings_) {
    ring.catch_up();
    if (is_of_process(ring.progress(), process)) all.push_back(ring.progress());
  }
  put_game_first(all, process);
  return all.empty() ? nullptr : &rings_.at(all.front().path);
}

}  // namespace gputap::command
