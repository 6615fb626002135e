// The files of a trace buffer, as of Linux 6.12.
#include <gputap/core/text.hpp>

#include "../machine_state.hpp"
#include "trace_core.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <charconv>
#include <functional>
#include <utility>

namespace gputap::inline v2::mock::internal {
namespace {

using detail::concat;

constexpr std::array<std::string_view, 10> clocks{
    "local", "global", "counter", "uptime", "perf", "mono", "mono_raw", "boot", "tai", "x86-tsc"};
constexpr std::uint64_t largest_buffer_kb = std::uint64_t{1} << 22;

constexpr std::string_view common_fields =
    "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
    "\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n"
    "\tfield:unsigned char common_preempt_count;\toffset:3;\tsize:1;\tsigned:0;\n"
    "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n";

constexpr std::string_view header_event =
    "# compressed entry header\n\ttype_len    :    5 bits\n\ttime_delta  :   27 bits\n"
    "\tarray       :   32 bits\n\n\tpadding     : type == 29\n\ttime_extend : type == 30\n"
    "\ttime_stamp : type == 31\n\tdata max type_len  == 28\n";

using getter = std::function<std::string()>;
using setter = std::function<int(std::string_view)>;  // 0 or -errno.

// Keeps its instance from being removed.
class buffer_file : public open_file {
 public:
  explicit buffer_file(trace_buffer& of) : buffer{of} { ++buffer.open_files; }
  void close() override { --buffer.open_files; }

  trace_buffer& buffer;
};

class control_file final : public buffer_file {
 public:
  control_file(trace_buffer& of, int flags, getter get, setter set)
      : buffer_file{of}, mode_{flags & O_ACCMODE}, get_{std::move(get)}, set_{std::move(set)} {}

  long read(void* into, std::size_t size) override {
    const long count = pread(into, size, position_);
    if (count > 0) position_ += static_cast<std::uint64_t>(count);
    return count;
  }

  long pread(void* into, std::size_t size, std::uint64_t offset) override {
    if (mode_ == O_WRONLY) return -EBADF;
    const std::string text = get_();
    if (offset >= text.size()) return 0;
    return static_cast<long>(text.copy(static_cast<char*>(into), size, offset));
  }

  long write(const void* from, std::size_t size) override {
    if (mode_ == O_RDONLY) return -EBADF;
    if (from == nullptr) return -EFAULT;
    const int failed = set_({static_cast<const char*>(from), size});
    return failed != 0 ? failed : static_cast<long>(size);
  }

 private:
  int mode_;
  getter get_;
  setter set_;
  std::uint64_t position_ = 0;
};

class page_file final : public buffer_file {
 public:
  page_file(trace_core& core, trace_buffer& of, int cpu, int flags)
      : buffer_file{of}, core_{&core}, cpu_{cpu}, blocking_{(flags & O_NONBLOCK) == 0} {}

  // A short read leaves the rest of its page for the next.
  long read(void* into, std::size_t size) override {
    if (size == 0) return 0;
    if (rest_.empty()) rest_ = core_->read_page(buffer, cpu_);
    // The kernel would sleep, and here nothing could wake it.
    if (rest_.empty()) return blocking_ ? -EDEADLK : -EAGAIN;
    const std::size_t count = rest_.copy(static_cast<char*>(into), size);
    rest_.erase(0, count);
    return static_cast<long>(count);
  }

  long write(const void* /*from*/, std::size_t /*size*/) override { return -EBADF; }

 private:
  trace_core* core_;
  int cpu_;
  bool blocking_;
  std::string rest_;
};

void add_control(trace_core& core, trace_buffer& buffer, std::string_view name, getter get,
                 setter set) {
  core.host.files.add_special(
      concat(buffer.folder, "/", name), true,
      [&core, &buffer, get = std::move(get), set = std::move(set)](int flags) {
        if (&buffer == &core.global && (flags & O_ACCMODE) != O_RDONLY) ++core.global_touches;
        return std::make_unique<control_file>(buffer, flags, get, set);
      });
}

// A decimal number, with at most a plus sign and a line feed.
setter number(std::function<int(std::uint64_t)> set) {
  return [set = std::move(set)](std::string_view text) {
    if (text.starts_with('+')) text.remove_prefix(1);
    if (text.ends_with('\n')) text.remove_suffix(1);
    std::uint64_t value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error == std::errc::result_out_of_range) return -ERANGE;
    return error == std::errc{} && end == text.data() + text.size() ? set(value) : -EINVAL;
  };
}

std::string line(std::uint64_t value) { return concat(std::to_string(value), "\n"); }

// An empty `system` or `name` covers them all.
void add_enable(trace_core& core, trace_buffer& buffer, std::string_view path,
                const std::string& system, const std::string& name) {
  const auto covers = [system, name](const tracepoint& event) {
    return (system.empty() || event.system == system) && (name.empty() || event.name == name);
  };
  const auto get = [&core, &buffer, covers] {
    bool any_on = false;
    bool any_off = false;
    for (const tracepoint& event : core.events) {
      if (covers(event)) (buffer.enabled.contains(event.id) ? any_on : any_off) = true;
    }
    return any_on && any_off ? std::string{"X\n"} : line(any_on ? 1 : 0);
  };
  add_control(core, buffer, path, get, number([&core, &buffer, covers](std::uint64_t value) {
                if (value > 1) return -EINVAL;
                for (const tracepoint& event : core.events) {
                  if (covers(event) && value == 1) buffer.enabled.insert(event.id);
                  if (covers(event) && value == 0) buffer.enabled.erase(event.id);
                }
                return 0;
              }));
}

void add_clock(trace_core& core, trace_buffer& buffer) {
  const auto get = [&buffer] {
    std::string text;
    for (const std::string_view name : clocks) {
      text.append(name == buffer.clock ? concat("[", name, "]") : std::string{name});
      text.push_back(name == clocks.back() ? '\n' : ' ');
    }
    return text;
  };
  add_control(core, buffer, "trace_clock", get, [&buffer](std::string_view text) {
    const std::string_view name = detail::trim(text);
    if (std::find(clocks.begin(), clocks.end(), name) == clocks.end()) return -EINVAL;
    buffer.clock = name;
    buffer.rings.clear();
    return 0;
  });
}

std::size_t data_size(const trace_buffer& buffer) { return buffer.page_size - ring::header_size; }

void resize(trace_buffer& buffer, std::size_t bytes) {
  buffer.most_pages = std::max<std::size_t>((bytes + data_size(buffer) - 1) / data_size(buffer), 2);
}

void add_sizes(trace_core& core, trace_buffer& buffer) {
  add_control(
      core, buffer, "buffer_size_kb",
      [&buffer] { return line(buffer.most_pages * data_size(buffer) / 1024); },
      number([&buffer](std::uint64_t kb) {
        if (kb == 0) return -EINVAL;
        if (kb > largest_buffer_kb) return -ENOMEM;
        resize(buffer, kb * 1024);
        return 0;
      }));
  add_control(
      core, buffer, "buffer_subbuf_size_kb", [&buffer] { return line(buffer.page_size / 1024); },
      number([&buffer](std::uint64_t kb) {
        if (kb == 0 || kb > 512) return -EINVAL;
        const std::size_t bytes = buffer.most_pages * data_size(buffer);
        const std::size_t wanted = std::bit_ceil(std::max<std::size_t>(kb, 4)) * 1024;
        if (std::exchange(buffer.page_size, wanted) != wanted) buffer.rings.clear();
        resize(buffer, bytes);
        return 0;
      }));
}

}  // namespace

void add_buffer_files(trace_core& core, trace_buffer& buffer) {
  file_system& files = core.host.files;
  add_clock(core, buffer);
  add_sizes(core, buffer);
  add_enable(core, buffer, "events/enable", {}, {});
  add_control(
      core, buffer, "buffer_percent", [&buffer] { return line(buffer.percent); },
      number([&buffer](std::uint64_t percent) {
        if (percent > 100) return -EINVAL;
        buffer.percent = percent;
        return 0;
      }));
  add_control(
      core, buffer, "tracing_on", [&buffer] { return line(buffer.on ? 1 : 0); },
      number([&buffer](std::uint64_t on) {
        buffer.on = on != 0;
        return 0;
      }));
  files.add_file(concat(buffer.folder, "/events/header_event"), header_event);
  files.add_generated(concat(buffer.folder, "/events/header_page"), [&buffer] {
    return concat(
        "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
        "\tfield: local_t commit;\toffset:8;\tsize:8;\tsigned:1;\n"
        "\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
        "\tfield: char data;\toffset:16;\tsize:",
        std::to_string(data_size(buffer)), ";\tsigned:0;\n");
  });
  for (int cpu = 0; cpu < core.cpus(); ++cpu) {
    files.add_special(concat(buffer.folder, "/per_cpu/cpu", std::to_string(cpu), "/trace_pipe_raw"),
                      false, [&core, &buffer, cpu](int flags) {
                        if (&buffer == &core.global) ++core.global_touches;
                        return std::make_unique<page_file>(core, buffer, cpu, flags);
                      });
  }
}

void add_event_files(trace_core& core, trace_buffer& buffer, const tracepoint& event) {
  const std::string folder = concat("events/", event.system, "/", event.name);
  core.host.files.add_file(concat(buffer.folder, "/", folder, "/id"), line(event.id));
  core.host.files.add_file(concat(buffer.folder, "/", folder, "/format"),
                           concat("name: ", event.name, "\nID: ", line(event.id), "format:\n",
                                  common_fields, event.format));
  add_enable(core, buffer, concat(folder, "/enable"), event.system, event.name);
  add_enable(core, buffer, concat("events/", event.system, "/enable"), event.system, {});
}

}  // namespace gputap::inline v2::mock::internal
