// Where every frame of a capture lies in time. One quick pass builds it, and the summary, the
// verdicts, the comparison and the exports all take their frames from it.
#pragma once

#include <gputap/analysis/frame_stream.hpp>
#include <gputap/capture/range.hpp>
#include <gputap/capture/ring_records.hpp>

#include <algorithm>
#include <map>
#include <queue>

namespace gputap::inline v2::detail {

// A frame takes about 13 bytes.
struct frame_index {
  // The main stream comes first. It is there, and empty, if the capture has no frames.
  std::vector<frame_stream> streams = std::vector<frame_stream>(1);

  std::size_t streams_left_out = 0;
  std::optional<capture_range> range{};  // If the capture was narrowed to one.

  const frame_stream& main() const noexcept { return streams.front(); }

  struct position {
    const frame_stream* stream;
    std::size_t at;
  };

  std::optional<position> find(std::uint64_t number) const noexcept {
    for (const frame_stream& stream : streams) {
      if (const std::optional<std::size_t> at = stream.numbered(number)) return {{&stream, *at}};
    }
    return std::nullopt;
  }

  // All of a process's passes share its GPU, so those of another stream's frame count for the main
  // frame during which they were issued. A second window's frame as a whole counts for none. But
  // where the app marks the main frames itself, its first window's are the same ones, a little
  // shifted.
  captured_gpu_span in_main_stream(captured_gpu_span span) const noexcept {
    if (streams.size() == 1) return span;
    const std::optional<position> found = find(span.frame);
    if (!found || found->stream == &main()) return span;
    if (!span.whole_frame) {
      span.frame = main_frame_at(span.issued_ns);
      return span;
    }
    const auto first_window =
        std::find_if(streams.begin(), streams.end(),
                     [](const frame_stream& one) { return is_presented(one.kind); });
    const indexed_frame frame = (*found->stream)[found->at];
    const bool is_same =
        first_window != streams.end() && found->stream == &*first_window && frame.has_time;
    span.frame = is_same ? main_frame_at(frame.begin_ns + (frame.end_ns - frame.begin_ns) / 2) : 0;
    return span;
  }

  // The number of the main frame that is known to have been under way then, or 0.
  std::uint64_t main_frame_at(std::uint64_t ns) const noexcept {
    const std::optional<std::size_t> at = main().at_time(ns);
    return at && ns < main()[*at].end_ns ? main().number(*at) : 0;
  }
};

// The stream of least rank is the main one: it has about the most frames, and among such streams
// the app's own comes before a window's.
constexpr std::pair<bool, bool> stream_rank(std::uint64_t frames, std::uint64_t most_frames,
                                            frame_stream_kind kind) noexcept {
  return {frames < most_frames - most_frames / 10, is_presented(kind)};
}

// The capture says whose each frame is: a thread's, a window's, or a named stream's. Those that
// take turns are joined into one stream: workers that a frame loop hops between, or a window and
// the one that replaces it. Those that run side by side stay apart.
class frame_index_builder : public skimming_visitor {
 public:
  explicit frame_index_builder(const capture_info& info)
      : info_{info}, threads_(info.threads.size()) {}

  // It is still given every frame, so the streams are those of the whole capture.
  void crop_to(const capture_range& range) { range_ = range; }

  void frame_start(const captured_frame_start& start) {
    thread_state& thread = threads_[start.thread];
    store_open_frame(thread);
    const bool is_own = start.stream_kind == frame_stream_kind::thread;
    const owner_key key{start.stream_kind, is_own ? start.thread : start.stream};
    if (thread.open.number == 0 || owners_[thread.owner].key != key) {
      const auto [entry, is_new] = owner_numbers_.try_emplace(key, owners_.size());
      if (is_new) owners_.push_back({key});
      thread.owner = entry->second;
    }
    if (thread.open.number == 0 || start.frame <= thread.open.number) {
      thread.list = lists_.size();
      lists_.emplace_back();
    }
    thread.open = {start.frame,
                   start.time_ns,
                   stored_time(start.times.running_ns),
                   stored_time(start.times.run_queue_ns),
                   0,
                   start.thread};
  }

  void frame_scope_end(std::uint32_t thread, std::uint64_t time_ns) {
    frame_boundary& frame = threads_[thread].open;
    frame.scope_length = time_ns - std::min(time_ns, frame.begin_ns) + 1;
  }

  void frame_end_times(std::uint32_t thread, const thread_times& times) {
    frame_boundary& frame = threads_[thread].open;
    const auto since = [](std::uint64_t before, std::optional<std::uint64_t> now) {
      return before == 0 || now.value_or(0) + 1 < before ? 0 : now.value_or(0) + 2 - before;
    };
    frame.scope_running = since(frame.running, times.running_ns);
    frame.scope_run_queue = since(frame.run_queue, times.run_queue_ns);
  }

  // With `only_presented`, it holds just the windows and swapchains, and may have no stream at all.
  frame_index finish_index(bool only_presented = false) {
    for (thread_state& thread : threads_) store_open_frame(thread);
    if (owners_.empty()) return {.range = range_};
    if (owners_.size() > 1) measure_overlaps();
    std::vector<frame_stream_builder> builders = assign_streams();
    for (frame_stream_builder& builder : builders) {
      if (range_) builder.crop(range_->begin_number, range_->end_number);
    }
    std::uint64_t latest = 0;
    std::uint64_t unbroken_since = 0;
    for_each_in_order(/*frees=*/true, [&](const frame_boundary& frame, const frame_owner& owner) {
      if (frame.number == latest) return;  // No recorder writes a number twice.
      if (frame.number != std::exchange(latest, frame.number) + 1) unbroken_since = frame.number;
      builders[owner.stream].add(frame, unbroken_since);
    });
    frame_index index{{}, 0, range_};
    for (frame_stream_builder& builder : builders) {
      frame_stream stream = builder.finish(
          latest >= info_.frames_begun ? unbroken_since : UINT64_MAX, info_.triggers);
      if (stream.empty() || (only_presented && !is_presented(stream.kind))) continue;
      index.streams.push_back(std::move(stream));
    }
    if (index.streams.empty()) return only_presented ? index : frame_index{.range = range_};
    put_main_first(index.streams);
    drop_smallest(index);
    return index;
  }

 private:
  using owner_key = std::pair<frame_stream_kind, std::uint32_t>;  // With a thread, or a name.

  struct frame_owner {
    owner_key key;
    std::uint64_t first_ns = UINT64_MAX;
    std::uint64_t last_ns = 0;
    std::uint64_t in_scopes_ns = 0;
    std::uint64_t overlapped_ns = 0;  // Of that, the part in which another thread had a frame open.
    std::size_t stream = 0;

    bool is_thread() const noexcept { return key.first == frame_stream_kind::thread; }
    // One frame alone makes no loop.
    bool runs_beside_others() const noexcept {
      return last_ns > first_ns && overlapped_ns > in_scopes_ns / 2;
    }
  };

  struct thread_state {
    frame_boundary open{};  // Its latest, which is not in its list yet.
    std::size_t owner = 0;
    std::size_t list = 0;
  };

  // A thread's frames, whose numbers rise: the fields of a `frame_boundary`, then the owner.
  using boundary_list = packed_table<9>;

  void store_open_frame(const thread_state& thread) {
    const frame_boundary& frame = thread.open;
    if (frame.number == 0) return;
    boundary_list& list = lists_[thread.list];
    list.push_back({frame.number - list.size(), frame.begin_ns, frame.running, frame.run_queue,
                    frame.scope_length, frame.thread, frame.scope_running, frame.scope_run_queue,
                    thread.owner});
    frame_owner& owner = owners_[thread.owner];
    owner.first_ns = std::min(owner.first_ns, frame.begin_ns);
    owner.last_ns = std::max(owner.last_ns, frame.begin_ns);
    owner.in_scopes_ns += frame.scope_end_ns() - frame.begin_ns;
  }

  // Merges the lists, and calls `visit(frame, owner)` in order of number.
  template <class Visit>
  void for_each_in_order(bool frees, Visit visit) {
    using cursor = std::tuple<std::uint64_t, std::size_t, std::size_t>;  // Number, list, position.
    std::priority_queue<cursor, std::vector<cursor>, std::greater<>> heads;
    for (std::size_t i = 0; i < lists_.size(); ++i) heads.emplace(lists_[i].get(0, 0), i, 0);
    while (!heads.empty()) {
      auto [number, which, at] = heads.top();
      heads.pop();
      boundary_list& list = lists_[which];
      const std::uint64_t limit = heads.empty() ? UINT64_MAX : std::get<0>(heads.top());
      while (at < list.size() && number <= limit) {
        const boundary_list::row row = list.get(at++);
        visit(frame_boundary{number, row[1], row[2], row[3], row[4], row[5], row[6], row[7]},
              owners_[static_cast<std::size_t>(row[8])]);
        if (frees && at % boundary_list::page_rows == 0) list.clear_page(at - 1);
        number = list.get(at, 0) + at;
      }
      if (at < list.size()) heads.emplace(number, which, at);
    }
  }

  void measure_overlaps() {
    frame_owner* longest = nullptr;  // Whose frame, of those so far, stays open longest.
    std::uint64_t open_until_ns = 0;
    for_each_in_order(/*frees=*/false, [&](const frame_boundary& frame, frame_owner& owner) {
      if (!owner.is_thread()) return;
      const std::uint64_t shared_until_ns = std::min(open_until_ns, frame.scope_end_ns());
      if (longest != nullptr && longest != &owner && shared_until_ns > frame.begin_ns) {
        owner.overlapped_ns += shared_until_ns - frame.begin_ns;
        longest->overlapped_ns += shared_until_ns - frame.begin_ns;
      }
      if (frame.scope_end_ns() <= open_until_ns) return;
      longest = &owner;
      open_until_ns = frame.scope_end_ns();
    });
  }

  std::vector<frame_stream_builder> assign_streams() {
    std::vector<frame_owner*> by_start;
    by_start.reserve(owners_.size());
    for (frame_owner& owner : owners_) by_start.push_back(&owner);
    std::sort(by_start.begin(), by_start.end(), [](const frame_owner* a, const frame_owner* b) {
      return std::pair{a->first_ns, a->key} < std::pair{b->first_ns, b->key};
    });
    std::vector<frame_stream_builder> builders;
    std::optional<std::size_t> shared;  // By the threads that take turns.
    // The streams that a later owner may carry on, by kind and by their last boundary so far.
    std::multimap<std::pair<frame_stream_kind, std::uint64_t>, std::size_t> by_end;
    for (frame_owner* const owner : by_start) {
      const frame_stream_kind kind = owner->key.first;
      owner->stream = builders.size();
      if (owner->is_thread() && !owner->runs_beside_others()) {
        shared = owner->stream = shared.value_or(owner->stream);
      } else if (kind != frame_stream_kind::named) {
        const auto later = by_end.lower_bound({kind, owner->first_ns});
        if (later != by_end.begin() && std::prev(later)->first.first == kind) {
          owner->stream = by_end.extract(std::prev(later)).mapped();
        }
        by_end.emplace(std::pair{kind, owner->last_ns}, owner->stream);
      }
      if (owner->stream < builders.size()) continue;
      builders.emplace_back(kind, owner->is_thread() ? 0 : owner->key.second);
    }
    return builders;
  }

  // The main stream lasts at least half as long as any, and among those has the best rank. A tie
  // goes to the one that began first, so that two runs of one app agree. A range keeps the main
  // stream of its capture.
  void put_main_first(std::vector<frame_stream>& streams) const {
    const auto length_ns = [](const frame_stream& stream) {
      return stream.begin_ns(stream.size() - 1) - stream.begin_ns(0);
    };
    std::uint64_t longest_ns = 0;
    for (const frame_stream& one : streams) longest_ns = std::max(longest_ns, length_ns(one));
    const auto frames_in = [&](const frame_stream& one) {
      return length_ns(one) >= longest_ns / 2 ? one.size() : 0;
    };
    std::size_t most = 0;
    for (const frame_stream& one : streams) most = std::max(most, frames_in(one));
    const auto rank = [&](const frame_stream& one) {
      return std::pair{range_ && !one.numbered(range_->first_frame),
                       stream_rank(frames_in(one), most, one.kind)};
    };
    const auto main = std::min_element(
        streams.begin(), streams.end(),
        [&](const frame_stream& a, const frame_stream& b) { return rank(a) < rank(b); });
    std::rotate(streams.begin(), main, main + 1);
  }

  // Finding a frame asks each stream in turn, so an app that names a new one for each frame must
  // not get them all.
  static void drop_smallest(frame_index& index) {
    constexpr std::size_t most_streams = 64;
    std::vector<frame_stream>& streams = index.streams;
    if (streams.size() <= most_streams) return;
    std::sort(streams.begin() + 1, streams.end(), [](const frame_stream& a, const frame_stream& b) {
      return std::pair{b.size(), a.number(0)} < std::pair{a.size(), b.number(0)};
    });
    index.streams_left_out = streams.size() - most_streams;
    streams.resize(most_streams);
  }

  const capture_info& info_;
  std::optional<capture_range> range_;
  std::vector<thread_state> threads_;
  std::vector<boundary_list> lists_;
  std::vector<frame_owner> owners_;
  std::map<owner_key, std::size_t> owner_numbers_;
};

}  // namespace gputap::inline v2::detail
