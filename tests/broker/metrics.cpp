// The metrics' text, their endpoint, and what Prometheus itself makes of them.
#include <command/serve/metrics_ledger.hpp>

#include <netinet/in.h>

#include "rig.hpp"

namespace gputap::test {
namespace {

const std::string awkward_name = "a\"b\\c\n\x1b\xff é";

gpu_client client_with(std::uint64_t id, std::optional<double> busy, std::string process = "game") {
  return {.driver = "xe",
          .device = "gpu",
          .id = id,
          .user_pid = 7,
          .process = std::move(process),
          .engines = {{"rcs", 1, busy}},
          .memory = {{.resident_bytes = 4096}}};
}

command::monitoring::record look_of(std::optional<double> busy,
                                    std::vector<gpu_client> clients = {}) {
  return {.interval_ns = 2'000'000'000,
          .devices = {{.driver = "xe", .name = "gpu", .busy = {busy}}},
          .clients = std::move(clients)};
}

bool names_all(const gpu_client& /*client*/) { return true; }

TEST_CASE("totals grow by what is known, and what is unknown has no series") {
  serve::metrics_ledger ledger{names_all, 100};
  ledger.add(look_of(0.25, {client_with(1, 0.125)}));
  CHECK_CONTAINS(ledger.text(), "\ngputap_device_busy_seconds_total{device=\"gpu\"} 0.5\n");
  CHECK_CONTAINS(ledger.text(), R"(client="1",pid="7",process="game",engine="rcs"} 0.25)");
  CHECK_FALSE(contains(ledger.text(), "power"));
  ledger.add(look_of(std::nullopt, {client_with(1, std::nullopt)}));
  CHECK_FALSE(contains(ledger.text(), "seconds_total"));
  ledger.add(look_of(0.5));
  CHECK_CONTAINS(ledger.text(), "\ngputap_device_busy_seconds_total{device=\"gpu\"} 1.5\n");
  CHECK_CONTAINS(ledger.text(), "\ngputap_device_observed_seconds_total{device=\"gpu\"} 4\n");
  CHECK_FALSE(contains(ledger.text(), "game"));
}

TEST_CASE("each limit that is known has a series, as has the memory's budget") {
  serve::metrics_ledger ledger{names_all, 100};
  command::monitoring::record look = look_of(1);
  look.devices[0].throttles[detail::throttle_reason::heat] = {1};
  look.devices[0].memory_budget_bytes = {4096};
  ledger.add(look);
  CHECK_CONTAINS(ledger.text(), R"(gputap_device_throttled{device="gpu",reason="heat"} 1)");
  CHECK_CONTAINS(ledger.text(), R"(gputap_device_memory_budget_bytes{device="gpu"} 4096)");
  CHECK_FALSE(contains(ledger.text(), "power"));
}

TEST_CASE("an engine's total goes on from where it was, after a time with no client") {
  serve::metrics_ledger ledger{names_all, 100};
  command::monitoring::record used = look_of(0.25);
  used.devices[0].engines = {{"rcs", {0.25}}};
  ledger.add(used);
  for (int i = 0; i < 2; ++i) ledger.add(look_of(std::nullopt));
  CHECK_FALSE(contains(ledger.text(), "rcs"));
  ledger.add(used);
  CHECK_CONTAINS(ledger.text(), "engine_busy_seconds_total{device=\"gpu\",engine=\"rcs\"} 1\n");
}

TEST_CASE("labels are escaped, and clients beyond the cap or of other users are only counted") {
  serve::metrics_ledger ledger{[](const gpu_client& one) { return one.process != "secret"; }, 4};
  const gpu_client veteran = client_with(9, 0.5, awkward_name);
  ledger.add(look_of(1, {veteran}));
  ledger.add(look_of(1, {client_with(1, 0.5, "secret"), client_with(2, 0.5, "second"),
                         client_with(3, 0.5, "third"), veteran}));
  CHECK_CONTAINS(ledger.text(), R"(process="a\"b\\c\\x0a\\x1b\\xff é",engine="rcs"} 2)");
  CHECK_CONTAINS(ledger.text(), "second");
  CHECK_FALSE(contains(ledger.text(), "secret"));
  CHECK_FALSE(contains(ledger.text(), "third"));
  CHECK_CONTAINS(ledger.text(), "\ngputap_omitted_clients 2\n");
  CHECK_CONTAINS(ledger.text(), "\ngputap_device_clients{device=\"gpu\"} 4\n");
}

// Connected to that port of the loopback, or with none bound to a free one.
raw_socket on_loopback(std::uint16_t& port) {
  raw_socket made{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (port != 0) {
    REQUIRE(connect(made.fd(), generic, size) == 0);
  } else {
    REQUIRE((bind(made.fd(), generic, size) == 0 && getsockname(made.fd(), generic, &size) == 0));
    port = ntohs(address.sin_port);
  }
  return made;
}

struct metrics_process : serve_process {
  explicit metrics_process(const std::string& options) : serve_process{"--metrics 0 " + options} {
    const std::string url = announced.at("metrics");
    REQUIRE(url.starts_with("http://127.0.0.1:"));
    port = static_cast<std::uint16_t>(std::stoi(url.substr(url.rfind(':') + 1)));
  }

  std::string ask(const std::string& request) {
    const raw_socket client = on_loopback(port);
    client.send(request + " HTTP/1.1\r\nHost: test\r\n\r\n");
    return client.receive_all();
  }

  std::string page() {
    const std::string response = ask("GET /metrics");
    REQUIRE(response.starts_with("HTTP/1.1 200"));
    return response.substr(response.find("\r\n\r\n") + 4);
  }

  std::uint16_t port = 0;
};

TEST_CASE("the endpoint serves one page, whatever other connections do") {
  metrics_process server{"--mock desktop"};
  std::vector<raw_socket> idle;
  while (idle.size() < 40) idle.push_back(on_loopback(server.port));
  wait_until([&] { return contains(server.page(), "gputap_client_engine_busy_seconds_total"); });
  CHECK_CONTAINS(server.page(), "\ngputap_simulated 1\n");
  CHECK(server.ask("GET /").starts_with("HTTP/1.1 404"));
  CHECK(server.ask("POST /metrics").starts_with("HTTP/1.1 405"));
  CHECK(server.ask("HEAD /metrics?x=1").ends_with("\r\n\r\n"));
  CHECK(server.ask("GET /" + std::string(20'000, 'x')) == "");
  CHECK(server.ask("\x01") == "");
  check_refused(server.folder,
                "gputap serve --mock idle --socket other --metrics " + std::to_string(server.port),
                "Address already in use");
  const std::string log = server.child.finish(SIGTERM);
  CHECK_CONTAINS(log, "too many scrapers");
  CHECK_CONTAINS(log, "its request failed");
}

TEST_CASE("promtool accepts the metrics, and Prometheus finds the true busy rate" *
          doctest::test_suite("outside") * doctest::skip()) {
  const scratch_folder folder;
  const outcome fetched = shell(folder, "'" FETCH_PROMETHEUS "'");
  if (fetched.status != 0) return skip("it needs Debian's prometheus: " + fetched.err);
  const std::string tools{detail::trim(fetched.out)};
  const auto check_page = [&](const std::string& page) {
    write_file(folder / "page", page);
    const outcome checked = shell(folder, tools + "/promtool check metrics <page");
    CHECK_MESSAGE(checked.status == 0, checked.out, checked.err, page);
  };
  serve::metrics_ledger ledger{names_all, 100};
  ledger.add(look_of(1, {client_with(1, 0.5, awkward_name)}));
  check_page(ledger.text());

  write_file(folder / "steady.json", R"({"clients": [{"name": "steady", "memory": "1 MiB",
      "jobs": [{"name": "draw", "fixed": "3ms", "period": "10ms"}]}]})");
  metrics_process server{"--mock " + folder / "steady.json"};
  write_file(folder / "config",
             "scrape_configs: [{job_name: gpu, scrape_interval: 500ms, "
             "static_configs: [{targets: ['127.0.0.1:" +
                 std::to_string(server.port) + "']}]}]");
  std::uint16_t port = 0;
  on_loopback(port);
  const std::string address = "127.0.0.1:" + std::to_string(port);
  child_process prometheus{
      detail::concat(tools, "/prometheus --log.level=error --config.file=", folder / "config",
                     " --storage.tsdb.path=", folder / "data", " --web.listen-address=", address)};
  const auto query = [&](const std::string& expression) {
    const outcome asked =
        shell(folder, detail::concat(tools, "/promtool query instant -o json http://", address,
                                     " '", expression, "'"));
    const json found = json::parse(asked.out, nullptr, /*allow_exceptions=*/false);
    return found.size() != 1 || !found.is_array()
               ? NAN
               : std::stod(found.at(0).at("value").at(1).get<std::string>());
  };
  wait_until([&] {
    std::this_thread::sleep_for(1s);
    return query(
               "count_over_time(gputap_client_engine_busy_seconds_total{engine=\"render\"}[1m])") >=
           24;
  });
  const double device = query("rate(gputap_device_busy_seconds_total[10s])");
  const double client =
      query("rate(gputap_client_engine_busy_seconds_total{engine=\"render\"}[10s])");
  MESSAGE("of a simulated 0.3, Prometheus gives ", device, " and ", client);
  CHECK(std::abs(device - 0.3) < 0.015);
  CHECK(std::abs(client - 0.3) < 0.015);
  check_page(server.page());
  prometheus.finish(SIGTERM);
}

}  // namespace
}  // namespace gputap::test
