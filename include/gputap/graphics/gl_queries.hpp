// OpenGL's and OpenGL ES's timestamp queries, through functions that the caller's loader finds.
// No call here raises a GL error or reads one, and any binding that it changes is put back.
#pragma once

#include <gputap/graphics/gl_features.hpp>
#include <gputap/graphics/gl_progress.hpp>
#include <gputap/graphics/span_tracker.hpp>

namespace gputap::inline v2::detail {

class gl_queries {
 public:
  static constexpr bool finish_in_order = true;

  // The context is current.
  static result<gl_queries> open(const gl_loader& load, std::uint32_t slots) {
    gl_queries gl;
    const gl_finder find{load};
    const gl_features kind{find};
    if (!kind.is_current() || !find(gl.get_integer_, "glGetIntegerv")) {
      return gl_features::no_context(operation);
    }
    const std::string_view needed =
        kind.is_es() ? "GL_EXT_disjoint_timer_query" : "GL_ARB_timer_query";
    const std::string_view suffix = kind.is_es() ? "EXT" : "";
    const bool has_timer =
        kind.offers(33, 0, needed) && find(gl.make_, "glGenQueries", suffix) &&
        find(gl.delete_, "glDeleteQueries", suffix) && find(gl.stamp_, "glQueryCounter", suffix) &&
        find(gl.describe_, "glGetQueryiv", suffix) &&
        find(gl.result_, "glGetQueryObjectui64v", suffix) && find(gl.flush_, "glFlush");
    std::int32_t bits = 0;
    if (has_timer) gl.describe_(timestamp, counter_bits, &bits);
    if (bits <= 0) {
      return refusal(
          concat("the context (", kind.version_text(), ") has no timestamp queries"),
          concat("Use a driver with ", needed, "; CPU scopes are recorded all the same"));
    }
    gl.format_.valid_bits = static_cast<unsigned>(bits);
    gl.kind_ = kind;
    gl.reports_disjoint_ = kind.is_es();
    const bool has_sync = kind.offers(32, 30, kind.is_es() ? "" : "GL_ARB_sync");
    if (has_sync) find(gl.get_integer64_, "glGetInteger64v");
    if (!kind.is_es() && (kind.offers(44, 0, "GL_ARB_query_buffer_object") ||
                          kind.has("GL_AMD_query_buffer_object"))) {
      find(gl.bind_buffer_, "glBindBuffer");
    }
    const std::string_view renderer = kind.renderer();
    gl.stamps_each_tile_ = stamps_each_tile(renderer);
    gl.draws_in_calls_ = kind.draws_in_calls();
    gl.format_.in_software =
        renderer.starts_with("llvmpipe") || gl.draws_in_calls_ ||
        (renderer.starts_with("zink") && renderer.find("(llvmpipe") != std::string_view::npos);
    if (blocks_when_polled(renderer)) {
      gl_progress::sync_functions sync;
      const bool has_fences = has_sync && find(sync.make, "glFenceSync") &&
                              find(sync.describe, "glGetSynciv") &&
                              find(sync.destroy, "glDeleteSync");
      gl.progress_.emplace(has_fences ? sync : gl_progress::sync_functions{});
    }
    gl.grow(slots);
    static_cast<void>(gl.was_disjoint());
    return gl;
  }

  // To that many slots.
  void grow(std::uint32_t slots) {
    if (progress_) progress_->grow(slots);
    const std::size_t before = names_.size();
    names_.resize(2 * std::size_t{slots});
    make_(static_cast<std::int32_t>(names_.size() - before), names_.data() + before);
  }

  const timestamp_format& format() const noexcept { return format_; }

  // The time that its commands take to issue is then the time that they take to run.
  bool draws_in_calls() const noexcept { return draws_in_calls_; }

  // Where each tile writes its batch's stamps again, only a stamp that ends its batch is right.
  // A swap ends the batch by itself, and a flush before it would make the GPU store what the swap
  // lets it discard.
  void stamp(std::uint32_t query) const {
    stamp_(query, timestamp);
    if (stamps_each_tile_) flush_();
  }
  void stamp_begin(std::uint32_t slot) const { stamp(names_[2 * std::size_t{slot}]); }
  void stamp_end(std::uint32_t slot, bool swap_follows) {
    stamp_(names_[2 * std::size_t{slot} + 1], timestamp);
    if (stamps_each_tile_ && !swap_follows) flush_();
    if (progress_) progress_->note_stamp(slot);
  }

  // Before each round of reads.
  void update_progress(bool is_new_frame) {
    if (progress_) progress_->update(is_new_frame);
  }

  // A lost context says that every query is available, and writes no result.
  query_answer read(std::uint32_t slot) const {
    if (progress_ && !progress_->has_finished(slot)) return {};
    constexpr std::uint64_t unwritten = UINT64_MAX - 0xdead;
    const std::uint32_t* const pair = &names_[2 * std::size_t{slot}];
    std::uint64_t available = unwritten;
    result_(pair[1], result_available, &available);
    if (available == 0) return {};
    query_answer answer{query_answer::state::ready, unwritten, unwritten};
    if (available != unwritten) {
      result_(pair[0], result_value, &answer.begin_ticks);
      result_(pair[1], result_value, &answer.end_ticks);
    }
    if (answer.end_ticks == unwritten) answer.is = query_answer::state::lost;
    return answer;
  }

  static void recycle(std::uint32_t /*slot*/) {}

  std::optional<std::uint64_t> clock_ticks() const {
    std::int64_t ticks = 0;
    if (get_integer64_ != nullptr) get_integer64_(timestamp, &ticks);
    return ticks == 0 ? std::nullopt : std::optional{static_cast<std::uint64_t>(ticks)};
  }

  // Asking clears the context's flag, so it is kept for `take_disjoint`.
  bool was_disjoint() {
    std::int32_t disjoint = 0;
    if (reports_disjoint_) get_integer_(gpu_disjoint, &disjoint);
    saw_disjoint_ |= disjoint != 0;
    return disjoint != 0 || std::exchange(app_saw_disjoint_, false);
  }
  bool take_disjoint() noexcept { return std::exchange(saw_disjoint_, false); }
  void note_disjoint() noexcept { app_saw_disjoint_ = true; }

  // While a query buffer is bound, results would be written to it, at our pointers' values.
  template <class Action>
  void with_results_in_memory(Action action) const {
    std::int32_t bound = 0;
    if (bind_buffer_ != nullptr) get_integer_(query_buffer_binding, &bound);
    if (bound != 0) bind_buffer_(query_buffer, 0);
    action();
    if (bound != 0) bind_buffer_(query_buffer, static_cast<std::uint32_t>(bound));
  }

  // For `gputap record`, which finds the passes inside each span.
  std::function<void(std::uint32_t, const span_placement&)> on_placed;
  void placed(std::uint32_t slot, const span_placement& span) const {
    if (on_placed) on_placed(slot, span);
  }
  bool flushes_stamps() const noexcept { return stamps_each_tile_; }
  bool is_es() const noexcept { return kind_.is_es(); }
  bool offers(unsigned desktop, unsigned es, std::string_view extension = {}) const {
    return kind_.offers(desktop, es, extension);
  }

  void close() const {
    if (progress_) progress_->close();
    delete_(static_cast<std::int32_t>(names_.size()), names_.data());
  }

 private:
  enum : std::uint32_t {
    counter_bits = 0x8864,
    result_value = 0x8866,
    result_available = 0x8867,
    timestamp = 0x8e28,
    gpu_disjoint = 0x8fbb,
    query_buffer = 0x9192,
    query_buffer_binding = 0x9193,
  };

  static constexpr const char* operation = "time the GPU with OpenGL";

  static error refusal(std::string_view cause, std::string_view remedy) {
    return make_error(std::errc::not_supported, operation, cause, remedy);
  }

  // Mesa's Panfrost, which also drives Panthor's GPUs, and its Asahi. Other drivers get no fence:
  // it would cost them a flush, and one that follows glFinish need not be signalled at once.
  static bool blocks_when_polled(std::string_view renderer) {
    return renderer.find("Panfrost") != std::string_view::npos || renderer.starts_with("Apple M");
  }

  // Freedreno calls its GPUs "FD630" or "Adreno X1-85", and zink passes on Turnip's "Adreno".
  static bool stamps_each_tile(std::string_view renderer) {
    return renderer.starts_with("llvmpipe") || renderer.starts_with("FD") ||
           renderer.find("Adreno") != std::string_view::npos;
  }

  void (*get_integer_)(std::uint32_t, std::int32_t*) = nullptr;
  void (*get_integer64_)(std::uint32_t, std::int64_t*) = nullptr;
  void (*make_)(std::int32_t, std::uint32_t*) = nullptr;
  void (*delete_)(std::int32_t, const std::uint32_t*) = nullptr;
  void (*stamp_)(std::uint32_t, std::uint32_t) = nullptr;
  void (*describe_)(std::uint32_t, std::uint32_t, std::int32_t*) = nullptr;
  void (*result_)(std::uint32_t, std::uint32_t, std::uint64_t*) = nullptr;
  void (*bind_buffer_)(std::uint32_t, std::uint32_t) = nullptr;
  void (*flush_)() = nullptr;

  gl_features kind_;
  timestamp_format format_;
  std::vector<std::uint32_t> names_;
  std::optional<gl_progress> progress_;  // Only where a poll blocks.
  bool reports_disjoint_ = false;
  bool saw_disjoint_ = false;
  bool app_saw_disjoint_ = false;
  bool stamps_each_tile_ = false;
  bool draws_in_calls_ = false;
};

}  // namespace gputap::inline v2::detail
