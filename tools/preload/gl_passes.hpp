// Cuts one context's frames into passes, which GL does not have: at the app's debug groups, where
// it changes what it draws to, and around its dispatches and blits. One timestamp ends a stretch
// and begins the next.
#pragma once

#include "gl_cut_frame.hpp"

#include <cstring>
#include <list>

namespace gputap::preload {

// Not thread-safe, and it needs the context current. It follows the app's calls from the start, and
// calls GL only inside a frame that is timed.
class gl_passes {
 public:
  // `gl` must last until `close`. `load_queries` gives the functions for queries.
  void open(void* (*load)(const char*), const detail::gl_loader& load_queries,
            detail::gl_queries& gl, injected::pass_detail detail) {
    if (detail == injected::pass_detail::none) return;
    timing_ = std::make_unique<timing>(load, load_queries, gl, detail);
    gl.on_placed = [this](std::uint32_t slot, const detail::span_placement& wrapper) {
      detail::ran_without_throwing([&] { take_results(slot, wrapper); });
    };
    if (!gl.offers(43, 32, "GL_KHR_debug")) return;
    constexpr std::uint32_t most_message_length = 0x9143;
    using getter = void(std::uint32_t, std::int32_t*);
    reinterpret_cast<getter*>(load("glGetIntegerv"))(most_message_length, &text_limit_);
  }

  // Frames that have no results yet get none.
  void abandon() {
    frame_ = nullptr;
    waiting_.clear();
    timing_.reset();
  }
  void close() {
    if (timing_) timing_->queries.close();
    abandon();
  }

  // Just after the wrapper's first stamp.
  void begin_frame(std::uint32_t slot) {
    if (!timing_) return;
    if (const auto stale = find_waiting(slot); stale != waiting_.end())
      lose_before(std::next(stale));
    if (spare_.empty()) spare_.emplace_back();
    waiting_.splice(waiting_.end(), spare_, spare_.begin());
    frame_ = &waiting_.back();
    frame_->slot = slot;
    groups_.forget_nodes();
    unsent_ = 0;
    is_away_ = false;  // An attempt to leave may have failed.
    begin_stretch(pass_kind::draw);
  }

  // Just before its last. `measure` gives the size of `surface`.
  template <class Measure>
  void end_frame(std::uintptr_t surface, Measure measure) {
    if (frame_ == nullptr) return;
    if (is_in_stretch()) end_stretch();
    mark_sent(frame_->stretches.size());
    std::exchange(frame_, nullptr)->window = timing_->names.of_window(surface, measure);
  }

  // A context that is not current may be destroyed. llvmpipe corrupts its heap if it is still
  // working on queries then, so none is left active, and it is waited for.
  void set_current(bool is_current) {
    if (is_away_ != is_current) return;
    is_away_ = !is_current;
    cut();
    if (is_away_ && timing_ && timing_->finish != nullptr) timing_->finish();
  }

  // What follows are the app's calls, each before it is made. One that will fail changes nothing.

  // A negative length is for a terminated text.
  void push_group(group_form form, const char* text, std::int32_t length) {
    if (!groups_.has_room(form)) return;
    const std::size_t size = length < 0 ? std::strlen(text) : static_cast<std::size_t>(length);
    if (form == group_form::debug && size >= static_cast<std::size_t>(text_limit_)) return;
    if (cuts_anywhere()) cut(&cut_tally::groups);
    groups_.push(form, {text, ::strnlen(text, size)}, targets_.key(), cuts_);
  }

  void pop_group(group_form form) {
    const std::optional<std::size_t> at = groups_.innermost(form);
    if (!at) return;
    const bool was_timed = is_in_stretch();
    if (cuts_anywhere()) {
      cut();
    } else if (was_timed) {
      lend_name(*at);
    }
    groups_.remove(*at);
    enclosing_ = std::min(enclosing_, *at);
    if (was_timed && frame_->untimed) frame_->untimed_group = groups_.node_in(frame_->groups, *at);
  }

  void bind_framebuffer(std::uint32_t target, std::uint32_t framebuffer) {
    if (targets_.would_change(target, framebuffer)) cut(&cut_tally::binds);
    targets_.bind(target, framebuffer);
  }

  void attach(gl_attachment given) {
    if (targets_.would_change(given)) cut();
    targets_.attach(given);
  }

  void delete_framebuffer(std::uint32_t framebuffer) {
    if (framebuffer == 0) return;
    if (framebuffer == targets_.framebuffer()) cut();
    targets_.remove(framebuffer);
    ++target_changes;
  }

  void delete_textures(std::int32_t count, const std::uint32_t* names) {
    for (std::int32_t i = 0; names != nullptr && i < count; ++i)
      targets_.forget_target_of(names[i]);
  }

  // Work that no counter shows, such as a clear.
  void note_work() {
    if (is_in_stretch()) frame_->stretches.back().has_work = true;
  }

  // Around a dispatch or a blit. Draws may follow unseen, so runs are joined only afterwards.
  void begin_call(pass_kind kind) {
    if (cuts_anywhere()) {
      cut(&cut_tally::calls, kind);
      // llvmpipe dispatches at once, while that stamp still waits behind the draws before it.
      if (kind == pass_kind::compute && timing_->finish != nullptr && !is_in_list_)
        timing_->finish();
    }
    note_work();
  }
  void end_call() {
    if (cuts_anywhere()) cut();
  }

  void note_flush() {
    if (frame_ != nullptr) mark_sent(frame_->stretches.size() - (is_in_stretch() ? 1 : 0));
  }

  // The app's queries come first: ours of that target ends now, and is not used again.
  void yield_query_target(std::uint32_t target) {
    excluded_ |= counters::excluded_by(target);
    end_excluded();
  }

  // Our commands would go into a display list, so there are none until its end has been made.
  void set_compiling_list(bool is_compiling) {
    is_in_list_ = is_compiling;
    end_excluded();
  }
  bool may_be_in_list() const { return is_in_list_; }  // Unless glNewList has failed.

  void note_labels(label_form form) {
    label_form_ = form;
    ++target_changes;
  }
  std::optional<label_form> labels_in_use() const { return label_form_; }

 private:
  static constexpr std::size_t most_stretches = 2048;

  struct timing {
    timing(void* (*load)(const char*), const detail::gl_loader& load_queries,
           const detail::gl_queries& its_gl, injected::pass_detail detail)
        : gl{its_gl},
          queries{load_queries, gl, detail},
          names{load, gl},
          reader{gl.draws_in_calls()} {
      const detail::gl_loader loader{load};
      const detail::gl_finder find{loader};
      const std::string_view renderer = detail::gl_features{find}.renderer();
      is_tiler = is_tiling(renderer);
      if (renderer.starts_with("llvmpipe")) find(finish, "glFinish");
    }

    const detail::gl_queries& gl;
    gl_stretch_queries queries;
    gl_target_names names;
    pass_reader reader;
    bool is_tiler = false;
    void (*finish)() = nullptr;  // Only for llvmpipe.
  };

  // Such a GPU keeps a pass's pixels on the chip, and a stamp inside it would make it store and
  // load them. llvmpipe has tiles too, but they are in memory all along.
  static bool is_tiling(std::string_view renderer) {
    const auto has = [&](std::string_view word) { return renderer.find(word) != renderer.npos; };
    return renderer.starts_with("FD") ||
           std::ranges::any_of(
               std::array{"Adreno", "Apple", "Immortalis", "Mali", "PowerVR", "V3D", "VC4"}, has);
  }

  bool cuts_anywhere() const { return frame_ != nullptr && !timing_->is_tiler; }
  bool is_in_stretch() const { return frame_ != nullptr && !frame_->untimed; }

  void cut(std::uint64_t cut_tally::* reason = nullptr, pass_kind next = pass_kind::draw) {
    if (frame_ == nullptr || is_in_list_) return;
    ++cuts_;
    if (is_in_stretch()) {
      end_stretch();
      if (timing_->gl.flushes_stamps()) mark_sent(frame_->stretches.size());
      timing_->gl.stamp(timing_->queries.stamp_of(frame_->stretches.back().queries));
      begin_stretch(next);
    }
    if (reason == nullptr) return;
    ++(frame_->tally.*reason);
    if (frame_->untimed) ++(*frame_->untimed.*reason);
  }

  void begin_stretch(pass_kind kind) {
    lent_ = {};
    enclosing_ = groups_.size();
    frame_->untimed.emplace();  // It stays so if memory runs out.
    const auto queries =
        frame_->stretches.size() < most_stretches ? timing_->queries.take() : std::nullopt;
    if (!queries) {
      frame_->untimed_group = groups_.node_in(frame_->groups, groups_.size());
      return;
    }
    const counter_set wanted = is_away_                     ? 0
                               : timing_->is_tiler          ? ~0U
                               : kind == pass_kind::draw    ? counters::of_draws
                               : kind == pass_kind::compute ? counters::of_compute
                                                            : 0;
    frame_->stretches.push_back({.queries = *queries, .kind = kind, .wanted = wanted});
    frame_->untimed.reset();
    timing_->queries.begin_counting(*queries, wanted, excluded_);
  }

  void end_stretch() {
    stretch& ended = frame_->stretches.back();
    ended.counted |= timing_->queries.end_counting();
    const std::size_t depth = timing_->is_tiler ? enclosing_ : groups_.size();
    ended.group = lent_.node().value_or(groups_.node_in(frame_->groups, depth));
    if (ended.kind != pass_kind::draw) return;
    ended.name = timing_->names.of_framebuffer(targets_, label_form_);
    ended.target = targets_.key();
  }

  // A group that has drawn elsewhere, and then put back the target that it found, is done.
  void lend_name(std::size_t at) {
    if (groups_[at].cuts != cuts_ && groups_[at].target == targets_.key()) return;
    lent_.add(frame_->groups, groups_.node_in(frame_->groups, at + 1));
  }

  void end_excluded() {
    if (timing_ && !is_in_list_) timing_->queries.end_counting(excluded_);
  }

  void mark_sent(std::size_t stretches) {
    if (unsent_ >= stretches) return;
    const std::uint64_t now_ns = detail::profiler_now_ns();
    for (; unsent_ < stretches; ++unsent_) frame_->stretches[unsent_].sent_ns = now_ns;
  }

  std::list<cut_frame>::iterator find_waiting(std::uint32_t slot) {
    return std::ranges::find(waiting_, slot, &cut_frame::slot);
  }

  // Wrappers finish in order, so any that is older than one with a result has failed.
  void take_results(std::uint32_t slot, const detail::span_placement& wrapper) {
    const auto found = find_waiting(slot);
    if (found == waiting_.end()) return;
    if (wrapper.outcome.failure != 0) return lose_before(std::next(found));
    lose_before(found);
    timing_->reader.record(*found, timing_->queries, wrapper);
    recycle_oldest();
  }

  void lose_before(std::list<cut_frame>::iterator kept) {
    while (waiting_.begin() != kept) {
      injected::pass_tree::count_as_lost(waiting_.front().tally.passes());
      recycle_oldest();
    }
  }

  void recycle_oldest() {
    cut_frame& done = waiting_.front();
    for (const stretch& each : done.stretches) timing_->queries.give_back(each.queries);
    done.stretches.clear();
    done.groups.clear();
    done.tally = {};
    spare_.splice(spare_.begin(), waiting_, waiting_.begin());
  }

  group_stack groups_;
  gl_targets targets_;
  std::optional<label_form> label_form_;
  counter_set excluded_ = 0;
  std::int32_t text_limit_ = INT32_MAX;
  bool is_in_list_ = false;
  bool is_away_ = false;

  std::unique_ptr<timing> timing_;
  std::list<cut_frame> waiting_;  // Oldest first.
  std::list<cut_frame> spare_;
  cut_frame* frame_ = nullptr;  // The last of those waiting, while it is being cut.
  std::uint64_t cuts_ = 0;
  std::size_t unsent_ = 0;  // The first of its stretches whose last stamp may not be flushed.

  // On a tiler: the name of the stretch under way, or else how many groups are around all of it.
  lent_name lent_;
  std::size_t enclosing_ = 0;
};

}  // namespace gputap::preload
