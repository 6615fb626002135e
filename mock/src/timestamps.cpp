#include <gputap/mock/timestamps.hpp>

#include "timestamps_driver.hpp"

namespace gputap::inline v2::mock {
namespace {

using internal::gl_driver;

thread_local std::weak_ptr<gl_driver> current_gl_driver;

// The query functions have a name for each API, and the other one's raises an error.
enum class gl_spelling { any, desktop, es };

template <auto Member, gl_spelling Spelling = gl_spelling::any>
struct gl_entry;

template <class Result, class... Arguments, Result (gl_driver::*Member)(Arguments...),
          gl_spelling Spelling>
struct gl_entry<Member, Spelling> {
  static Result call(Arguments... arguments) {
    const std::shared_ptr<gl_driver> driver = current_gl_driver.lock();
    if (!driver) return Result();
    const std::scoped_lock lock{driver->mutex};
    ++driver->truth.calls;
    if (driver->is_lost) {
      if constexpr (std::is_same_v<decltype(Member), decltype(&gl_driver::read_result)>) {
        gl_driver::read_lost_result(arguments...);
      } else if constexpr (std::is_same_v<decltype(Member), decltype(&gl_driver::describe_fence)>) {
        gl_driver::describe_lost_fence(arguments...);
      }
      return Result();
    }
    const bool is_spelled_right =
        Spelling == gl_spelling::any || (Spelling == gl_spelling::es) == driver->is_es();
    if (!driver->require(is_spelled_right)) return Result();
    return ((*driver).*Member)(arguments...);
  }
};

template <auto Member, gl_spelling Spelling = gl_spelling::any>
void* gl_address() {
  return reinterpret_cast<void*>(&gl_entry<Member, Spelling>::call);
}

template <gl_spelling Spelling>
void* gl_query_function(std::string_view name) {
  if (name == "glGenQueries") return gl_address<&gl_driver::make_queries, Spelling>();
  if (name == "glDeleteQueries") return gl_address<&gl_driver::delete_queries, Spelling>();
  if (name == "glQueryCounter") return gl_address<&gl_driver::query_counter, Spelling>();
  if (name == "glGetQueryiv") return gl_address<&gl_driver::describe, Spelling>();
  if (name == "glGetQueryObjectui64v") return gl_address<&gl_driver::read_result, Spelling>();
  return nullptr;
}

// The lock is not kept for the wait that follows: tasks that run meanwhile may call the context.
internal::gl_position flush_gl(gl_driver& driver) {
  const std::scoped_lock lock{driver.mutex};
  return driver.commands.flush();
}

}  // namespace

gl_context::gl_context(const gpu& device, const gl_options& options)
    : gl_context{device, device.self(), options} {}

gl_context::gl_context(const gpu& device, const client& owner, const gl_options& options)
    : driver_{std::make_shared<gl_driver>(device, owner, options)} {}

void* gl_context::load(const char* name) {
  const std::string_view wanted = name == nullptr ? "" : name;
  if (wanted == "glGetString") return gl_address<&gl_driver::get_string>();
  if (wanted == "glGetStringi") return gl_address<&gl_driver::get_string_at>();
  if (wanted == "glGetIntegerv") return gl_address<&gl_driver::get_integer>();
  if (wanted == "glGetInteger64v") return gl_address<&gl_driver::get_integer64>();
  if (wanted == "glBindBuffer") return gl_address<&gl_driver::bind_buffer>();
  if (wanted == "glFlush") return gl_address<&gl_driver::flush>();
  if (wanted == "glFenceSync") return gl_address<&gl_driver::make_fence>();
  if (wanted == "glGetSynciv") return gl_address<&gl_driver::describe_fence>();
  if (wanted == "glDeleteSync") return gl_address<&gl_driver::delete_fence>();
  if (!wanted.ends_with("EXT")) return gl_query_function<gl_spelling::desktop>(wanted);
  return gl_query_function<gl_spelling::es>(wanted.substr(0, wanted.size() - 3));
}

void gl_context::make_current() const { current_gl_driver = driver_; }
void gl_context::release_current() { current_gl_driver.reset(); }

fence gl_context::submit(const job_options& job) const {
  const std::scoped_lock lock{driver_->mutex};
  if (driver_->is_lost || !driver_->is_flushing) return {};
  return driver_->commands.submit(job, [weak = std::weak_ptr{driver_}] {
    if (const auto driver = weak.lock()) flush_gl(*driver);
  });
}

void gl_context::swap() const {
  driver_->commands.wait({.arrives_ns = flush_gl(*driver_).arrives_ns});
}

void gl_context::finish() const { driver_->commands.wait(flush_gl(*driver_)); }

void gl_context::stall_driver(std::chrono::nanoseconds work) const {
  std::unique_lock lock{driver_->mutex};
  if (driver_->commands.give_to_thread(work)) return;
  lock.unlock();
  driver_->host.advance(work);
}

void gl_context::disturb_clock(std::chrono::nanoseconds jump) const {
  const std::scoped_lock lock{driver_->mutex};
  driver_->disturb_clock(jump);
}

void gl_context::stop_flushing() const {
  const std::scoped_lock lock{driver_->mutex};
  driver_->is_flushing = false;
}

void gl_context::lose() const {
  const std::scoped_lock lock{driver_->mutex};
  driver_->is_lost = true;
}

void gl_context::bind_query_buffer(std::uint32_t buffer) const {
  const std::scoped_lock lock{driver_->mutex};
  driver_->truth.query_buffer = buffer;
}

gl_truth gl_context::truth() const {
  const std::scoped_lock lock{driver_->mutex};
  return driver_->truth;
}

}  // namespace gputap::inline v2::mock
