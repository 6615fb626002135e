// gputap serve: the broker, and the metrics endpoint.
#include "json_rows.hpp"
#include "kernel_choice.hpp"
#include "monitor/sampler.hpp"
#include "serve/access.hpp"
#include "serve/broker.hpp"
#include "serve/metrics_ledger.hpp"
#include "serve/metrics_server.hpp"
#include "subcommands.hpp"

#include <gputap/sources/broker/protocol.hpp>

#include <poll.h>
#include <sys/resource.h>

#include <csignal>

namespace gputap::command {
namespace {

// Looks when it is scraped, and between scrapes often enough to see short-lived clients.
class metrics_watch {
 public:
  metrics_watch(const any_kernel& kernel, bool shares_clients, std::size_t most_series)
      : sampler_{kernel, /*trace_jobs=*/false},
        ledger_{[=](const gpu_client& client) { return shares_clients || is_own(kernel, client); },
                most_series} {
    look_if_older_than({});
  }

  void tick() { look_if_older_than(std::chrono::milliseconds{1500}); }

  std::string page() {
    look_if_older_than(std::chrono::milliseconds{50});
    return ledger_.text();
  }

 private:
  static bool is_own(const any_kernel& kernel, const gpu_client& client) {
    detail::file_status status;
    return client.user_pid &&
           kernel.stat(("/proc/" + std::to_string(*client.user_pid)).c_str(), status) == 0 &&
           status.owner == ::geteuid();
  }

  void look_if_older_than(serve::steady::duration age) {
    if (serve::steady::now() < looked_ + age) return;
    ledger_.add(sampler_.look());
    looked_ = serve::steady::now();
  }

  monitoring::sampler sampler_;
  serve::metrics_ledger ledger_;
  serve::steady::time_point looked_{};
};

// A log that nobody reads must not hold up the clients.
void write_log_line(int fd, const std::string& line) {
  pollfd ready{fd, POLLOUT, 0};
  if (::poll(&ready, 1, 0) == 1) linux_kernel::write(fd, line.data(), line.size());
}

// A connection may hold a descriptor for each of the PMU's events.
void allow_many_descriptors() {
  rlimit most{};
  if (::getrlimit(RLIMIT_NOFILE, &most) != 0) return;
  most.rlim_cur = most.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &most);
}

// Under `nohup`, SIGHUP stays ignored.
sigset_t block_stop_signals() {
  sigset_t stops;
  sigemptyset(&stops);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction before{};
    ::sigaction(number, nullptr, &before);
    if (number != SIGHUP || before.sa_handler != SIG_IGN) sigaddset(&stops, number);
  }
  pthread_sigmask(SIG_BLOCK, &stops, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  return stops;
}

class serve_command final : public subcommand {
 public:
  description describe() override {
    description described{
        "serve",
        "Run a service that shares privileged GPU counters with unprivileged users, and with "
        "Prometheus",
        {{"--socket", &socket_, "Listen on this Unix socket (default: /run/gputap/broker.sock)",
          "PATH"},
         {"--group", &group_,
          "Also let this group's members connect (default: only root and the service's own user)",
          "GROUP"},
         {"--share-clients", &shares_clients_,
          "Let those who connect, and the metrics, see other users' processes"},
         {"--metrics", &metrics_,
          "Serve Prometheus metrics over HTTP at HOST:PORT, or at PORT on the loopback interface",
          "ADDRESS"},
         {"--max-connections", &connections_,
          "Allow this many connections at once, and half as many from one user (default: 512)",
          "COUNT"},
         {"--max-dump-rate", &dump_rate_,
          "Read a Mali GPU's counters at most this many times a second, and half as often for one "
          "connection (default: 500)",
          "COUNT"},
         {"--max-series", &series_,
          "Limit the metrics to this many time series about processes (default: 1000)", "COUNT"},
         {"--json", &json_, "Log to standard output, with one JSON object on each line"}},
        {{"Let the members of the group video read the counters",
          "sudo gputap serve --group video"},
         {"Serve Prometheus metrics to this machine only", "sudo gputap serve --metrics 9400"}}};
    machine_.add_arguments(described.arguments, /*may_replay=*/false);
    return described;
  }

  result<int> run() override {
    const result<serve::broker_settings> settings = read_settings();
    if (!settings) return settings.error();
    const result<std::uint64_t> series = count_or("--max-series", series_, 1000, 1);
    if (!series) return series.error();
    ::setenv("GPUTAP_BROKER", "none",
             1);  // Otherwise the metrics could fall back to this same broker.
    const sigset_t stops = block_stop_signals();
    allow_many_descriptors();
    const result<chosen_kernel> chosen = machine_.open();
    if (!chosen) return chosen.error();

    serve::event_log log{[this](const serve::log_entry& entry) { write(entry); }};
    const result<serve::broker> broker = serve::broker::start(chosen->kernel, *settings, log);
    if (!broker) return broker.error();
    std::optional<serve::metrics_server> metrics;
    if (metrics_) {
      const auto watch = std::make_shared<metrics_watch>(chosen->kernel, shares_clients_, *series);
      result<serve::metrics_server> started = serve::metrics_server::start(
          *metrics_, {[watch] { watch->tick(); }, [watch] { return watch->page(); }}, log,
          settings->most.timeout);
      if (!started) return started.error();
      metrics.emplace(*std::move(started));
    }
    announce(metrics ? std::optional{metrics->url()} : std::nullopt, chosen->kernel.simulated());
    int number = 0;
    sigwait(&stops, &number);
    return exit_success;
  }

 private:
  static result<std::uint64_t> count_or(std::string_view option,
                                        const std::optional<std::string>& given,
                                        std::uint64_t usual, std::uint64_t least) {
    if (!given) return usual;
    const std::uint64_t count = detail::parse_number<std::uint64_t>(*given).value_or(0);
    if (count >= least && count <= 1'000'000) return count;
    return argument_error(
        detail::concat(option, " `", *given, "` is out of range"),
        detail::concat("Give a whole number from ", std::to_string(least), " to 1000000"));
  }

  result<serve::broker_settings> read_settings() const {
    serve::broker_settings settings{.socket = socket_, .shares_clients = shares_clients_};
    if (group_) {
      const result<std::uint32_t> found = serve::find_group(*group_);
      if (!found) return found.error();
      settings.group = *found;
    }
    serve::limits& most = settings.most;
    const auto connections = count_or("--max-connections", connections_, most.connections, 4);
    if (!connections) return connections.error();
    most.connections = static_cast<std::size_t>(*connections);
    most.connections_per_user = most.connections / 2;
    // The broker's own dumps, twice a second, keep the counters from filling.
    const auto rate = count_or("--max-dump-rate", dump_rate_,
                               static_cast<std::uint64_t>(most.dumps_per_second), 2);
    if (!rate) return rate.error();
    most.dumps_per_second = static_cast<double>(*rate);
    return settings;
  }

  void announce(const std::optional<std::string>& url, bool is_simulated) const {
    if (json_) {
      const json line{{"event", "listening"},
                      {"socket", socket_},
                      {"metrics", or_null(url)},
                      {"simulated", is_simulated}};
      return write_log_line(STDOUT_FILENO, to_ascii(line) + "\n");
    }
    write_log_line(STDERR_FILENO,
                   detail::concat(is_simulated ? simulated_notice : "", "gputap: listening on ",
                                  detail::printable(socket_), url ? ", and at " + *url : "", "\n"));
  }

  void write(const serve::log_entry& entry) const {
    if (json_) {
      const json line{{"event", entry.event},
                      {"who", entry.who},
                      {"reason", entry.reason},
                      {"left_out", entry.left_out}};
      return write_log_line(STDOUT_FILENO, to_ascii(line) + "\n");
    }
    const std::string left_out =
        entry.left_out == 0 ? "" : " (" + std::to_string(entry.left_out) + " lines were left out)";
    write_log_line(STDERR_FILENO, detail::concat("gputap: ", entry.event, " ", entry.who, ": ",
                                                 detail::printable(entry.reason), left_out, "\n"));
  }

  kernel_choice machine_;
  std::string socket_{detail::broker::standard_socket};
  std::optional<std::string> group_;
  std::optional<std::string> metrics_;
  std::optional<std::string> connections_;
  std::optional<std::string> dump_rate_;
  std::optional<std::string> series_;
  bool shares_clients_ = false;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<subcommand> make_serve() { return std::make_unique<serve_command>(); }

}  // namespace gputap::command
