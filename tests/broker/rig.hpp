// A broker in the test's own process, over a simulated machine in virtual time.
#pragma once

#include <gputap/mock/mali.hpp>
#include <gputap/mock/mock.hpp>
#include <gputap/sources/broker_source.hpp>

#include <command/run_command.hpp>
#include <command/serve/broker.hpp>
#include <core/measure.hpp>
#include <support/child_process.hpp>

#include <nlohmann/json.hpp>

namespace gputap::test {

namespace serve = command::serve;
namespace protocol = detail::broker;
using nlohmann::json;

class served {
 public:
  explicit served(mock::machine host) : machine{std::move(host)} {}

  void start() {
    result<serve::broker> started = try_start();
    REQUIRE_MESSAGE(started, (started ? "" : started.error().message()));
    broker_.emplace(*std::move(started));
  }
  result<serve::broker> try_start() {
    return serve::broker::start(command::any_kernel{machine.kernel()}, settings, log_);
  }
  void stop() { broker_.reset(); }

  any_source open(const selection& wanted) const {
    return select(broker_source{{settings.socket}}, wanted);
  }
  broker_stream stream() const { return broker_stream{{settings.socket}}; }

  std::string logged() {
    const std::lock_guard lock{mutex_};
    return lines_;
  }

  scratch_folder folder;
  mock::machine machine;
  serve::broker_settings settings{.socket = folder / "broker"};

 private:
  std::mutex mutex_;
  std::string lines_;
  serve::event_log log_{[this](const serve::log_entry& entry) {
    const std::lock_guard lock{mutex_};
    lines_ += detail::concat(entry.event, " ", entry.who, ": ", entry.reason, "\n");
  }};
  std::optional<serve::broker> broker_;
};

// An Intel GPU and a Mali. They keep no history, which would grow.
struct two_gpus : served {
  two_gpus() : served{mock::machine{}} {}

  void draw(std::uint64_t triangles) const {
    intel.submit({.fixed = 2ms});
    mali.submit({.engine = mock::engine_class::compute, .fixed = 3ms, .triangles = triangles})
        .wait();
  }

  std::optional<double> triangles_seen_by(any_source& source) const {
    return measure(source, [&] { draw(500); })["mali/triangles"];
  }

  mock::gpu intel = machine.add_gpu({.job_history = 0});
  mock::gpu mali = machine.add_gpu(
      {.driver = mock::driver::panfrost, .job_history = 0, .mali = {.dump_history = 0}});
  mock::mali_counters hardware{mali};
};

inline std::string all_problems(any_source source) {
  std::string text;
  for (const error& problem : source.problems()) text += problem.message() + "\n";
  return text;
}

// A client, or a server, that sends whatever bytes it likes.
class raw_socket {
 public:
  raw_socket() : raw_socket{::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)} {}
  explicit raw_socket(int owned) : fd_{{}, owned} { REQUIRE(owned >= 0); }
  explicit raw_socket(const std::string& path) : raw_socket{} { REQUIRE(at(path, ::connect) == 0); }

  static raw_socket listening(const std::string& path) {
    raw_socket made;
    REQUIRE(made.at(path, ::bind) == 0);
    REQUIRE(::listen(made.fd(), 8) == 0);
    return made;
  }

  int fd() const { return fd_.get(); }

  bool send(std::string_view bytes) const {
    return ::send(fd(), bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes);
  }

  // Empty at the end.
  std::string receive() const {
    std::string bytes(1 << 16, '\0');
    bytes.resize(static_cast<std::size_t>(std::max(::read(fd(), bytes.data(), bytes.size()), 0L)));
    return bytes;
  }

  std::string receive_all() const {
    std::string all;
    for (std::string more = receive(); !more.empty(); more = receive()) all += more;
    return all;
  }

 private:
  int at(const std::string& path, int (*call)(int, const sockaddr*, socklen_t)) const {
    const sockaddr_un address = protocol::socket_address(path).value();
    return call(fd(), reinterpret_cast<const sockaddr*>(&address), sizeof address);
  }

  detail::descriptor<linux_kernel> fd_;
};

// `gputap serve` as a process, on a simulated GPU in real time.
struct serve_process {
  explicit serve_process(const std::string& options)
      : child{"gputap serve --json --socket " + folder / "broker" + " " + options},
        announced(json::parse(child.read_until())) {}

  std::string output_of(const std::string& script) const {
    const outcome ran = shell(folder, "export GPUTAP_BROKER=\"$PWD/broker\"; " + script);
    REQUIRE_MESSAGE(ran.status == 0, script, ": ", ran.err);
    return ran.out;
  }

  scratch_folder folder;
  child_process child;
  json announced;
};

}  // namespace gputap::test
