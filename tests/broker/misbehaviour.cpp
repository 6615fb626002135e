// Clients that break the rules, brokers that do, and what may be at the socket's path.
#include <command/serve/access.hpp>
#include <command/serve/protocol.hpp>

#include <atomic>

#include "rig.hpp"

namespace gputap::test {
namespace {

using protocol::framed;

TEST_CASE_FIXTURE(two_gpus,
                  "a client that breaks the rules is dropped, and another is undisturbed") {
  settings.most.timeout = 1s;
  start();
  any_source bystander = open({"mali/triangles"});
  const std::string hello =
      encode(protocol::greeting{protocol::service::pmu, protocol::action::open, {"gpu.busy"}});
  const std::string read = framed(protocol::read_request);
  std::string newer = hello;
  newer[4] = 2;
  std::string unknown_service = hello;
  unknown_service[8] = 9;

  struct offence {
    bool greets;
    std::string bytes, reason;
  };
  const offence offences[]{
      {false, "GET / HTTP/1.1\r\n\r\n", "over 64 KiB"},
      {false, framed("hello"), "not a greeting"},
      {false, framed(""), "not a greeting"},
      {false, framed(newer), "the client speaks version 2, and the broker version 1"},
      {false, framed(unknown_service), "greeting is malformed"},
      {false, framed(hello.substr(0, hello.size() - 1)), "greeting is malformed"},
      {false, "", "stalled before its greeting"},
      {false, framed(hello).substr(0, 9), "stalled before its greeting"},
      {true, framed("X"), "a request is malformed"},
      {true, "\xff\xff\xff\xff", "over 64 KiB"},
      {true, read.substr(0, 3), "stalled in the middle"},
      {true, read + read + read, "it flooded"}};
  const measurement cost = measure(bystander, [&] {
    std::vector<raw_socket> offenders;
    for (const offence& each : offences) {
      const raw_socket& client = offenders.emplace_back(settings.socket);
      if (each.greets) REQUIRE((client.send(framed(hello)) && !client.receive().empty()));
      client.send(each.bytes);
      CHECK(triangles_seen_by(bystander) == 500);
    }
    for (std::size_t i = 0; i < offenders.size(); ++i) {
      CHECK_CONTAINS(offenders[i].receive_all(), offences[i].reason);
      CHECK_CONTAINS(logged(), offences[i].reason);
    }
  });
  CHECK(cost["mali/triangles"] == 500 * std::size(offences));
  CHECK_CONTAINS(logged(), "dropped pid " + std::to_string(getpid()));
  CHECK(machine.open_descriptors() == 1);  // The Mali's node.
}

TEST_CASE_FIXTURE(two_gpus, "a client that takes no replies is dropped once its socket is full") {
  settings.most.timeout = 1s;
  start();
  const raw_socket client{settings.socket};
  client.send(framed(encode(protocol::greeting{protocol::service::pmu, protocol::action::open})));
  client.receive();
  // It waits for each reply to arrive, so it never floods.
  const auto unread = [&] {
    int bytes = 0;
    ioctl(client.fd(), FIONREAD, &bytes);
    return bytes;
  };
  while (logged().empty()) {
    const int before = unread();
    client.send(framed(protocol::read_request));
    wait_until([&] { return unread() != before || !logged().empty(); });
  }
  CHECK_CONTAINS(logged(), "does not take its replies");
  wait_until([&] { return machine.open_descriptors() == 0; });
}

TEST_CASE_FIXTURE(two_gpus, "a connection beyond the limit is told so") {
  settings.most.connections_per_user = 2;
  start();
  std::optional<any_source> first = open({});
  const any_source second = open({});
  CHECK_CONTAINS(all_problems(open({})), "this user has 2 connections");
  CHECK_CONTAINS(logged(), "refused pid");
  first.reset();
  wait_until([&] { return open({}).problems().empty(); });
}

TEST_CASE("only the owner, root and the group are let in, each within its share") {
  const auto refusal = [](serve::gate& door, const serve::peer& who) {
    const auto place = door.admit(who);
    return place ? "" : place.error().message();
  };
  serve::gate closed{100, std::nullopt, {}};
  CHECK(refusal(closed, {1, 100, {100}}) == "");
  CHECK(refusal(closed, {1, 0, {0}}) == "");
  CHECK_CONTAINS(refusal(closed, {1, 101, {100, 0}}), "user 101 is not its owner");

  serve::gate door{
      100, 50, {.connections = 3, .connections_per_user = 2, .arrivals_per_second = 1}};
  CHECK(refusal(door, {1, 101, {50}}) == "");
  CHECK_CONTAINS(refusal(door, {1, 50, {100, 7}}), "user 50 is not in group 50");
  {
    const serve::peer member{1, 102, {102, 7, 50}};
    const std::array places{door.admit(member), door.admit(member), door.admit({1, 103, {50}})};
    CHECK((places[0] && places[1] && places[2]));
    CHECK_CONTAINS(refusal(door, {1, 104, {50}}), "it has 3 connections");
  }
  wait_until([&] { return contains(refusal(door, {1, 105, {50}}), "connects too often"); });
  CHECK(refusal(door, {1, 106, {50}}) == "");
}

TEST_CASE("a flood of entries is counted, and not written") {
  std::vector<serve::log_entry> written;
  serve::event_log log{[&](const serve::log_entry& entry) { written.push_back(entry); }};
  std::uint64_t added = 0;
  wait_until([&] {
    for (int i = 0; i < 200; ++i, ++added) log.add("refused", "someone", "a reason");
    return written.back().left_out != 0;
  });
  CHECK(written.size() + written.back().left_out <= added);
}

TEST_CASE_FIXTURE(two_gpus, "a stale socket is replaced, and nothing else is") {
  namespace fs = std::filesystem;
  const std::string& path = settings.socket;
  {
    const raw_socket live = raw_socket::listening(path);
    CHECK_CONTAINS(try_start().error().message(), "another program listens there");
    const raw_socket still_there{path};
  }
  start();
  CHECK(fs::status(path).permissions() == fs::perms{0600});
  CHECK_CONTAINS(try_start().error().message(), "another program listens there");
  CHECK(all_problems(open({})) == "");
  CHECK(logged() == "");
  stop();
  CHECK_FALSE(fs::exists(path));

  settings.group = getegid();
  start();
  CHECK(fs::status(path).permissions() == fs::perms{0660});
  fs::rename(path, folder / "moved");
  write_file(path, "precious");
  stop();
  CHECK_CONTAINS(try_start().error().message(), "another kind of file is there");
  CHECK(read_file(path) == "precious");
  fs::remove(path);
  fs::create_symlink(folder / "moved", path);
  CHECK_CONTAINS(try_start().error().message(), "another kind of file is there");
  CHECK(fs::is_symlink(path));

  settings.socket = folder / "missing/broker";
  CHECK_CONTAINS(try_start().error().message(), "a folder that exists");
  settings.socket = folder / std::string(120, 'x');
  CHECK_CONTAINS(try_start().error().message(), "107 bytes");
}

TEST_CASE("a client makes no number of what is no broker's reply") {
  const std::string one_counter = framed(encode(protocol::grant{{{.name = "x"}}}));
  const std::string bad_ratio =
      framed(encode(protocol::grant{{{.kind = counter_kind::ratio, .terms = {{{7}}}}}}));
  const std::vector<std::pair<std::vector<std::string>, std::string>> cases{
      {{"HTTP/1.1 400 Bad Request\r\n"}, "too large"},
      {{framed("?")}, "reply is malformed"},
      {{bad_ratio}, "counters is malformed"},
      {{one_counter.substr(0, 9)}, "closed the connection"},
      {{one_counter, framed(encode(protocol::answer{.body = "short"}))}, "lacks some counters"}};
  for (const auto& each : cases) {
    const scratch_folder folder;
    const std::jthread server{[&, door = raw_socket::listening(folder / "fake")] {
      const raw_socket client{accept(door.fd(), nullptr, nullptr)};
      unlink((folder / "fake").c_str());
      for (const std::string& reply : each.first) {
        client.receive();
        client.send(reply);
      }
    }};
    any_source source = broker_source{{folder / "fake"}};
    CHECK(measure(source, [] {})["x"] == std::nullopt);
    CHECK_CONTAINS(all_problems(std::move(source)), each.second);
  }
}

TEST_CASE("an error's kind and counter cross the protocol, and a broker may leave them out") {
  const error sent{std::make_error_code(std::errc::no_such_device),
                   "read",
                   "it is gone",
                   "Retry",
                   error_kind::would_disturb,
                   "gpu.busy"};
  const std::string message = protocol::encode_failure(sent);
  const error received = protocol::decode_reply(message).error();
  CHECK(received == sent);
  CHECK(received.kind == sent.kind);
  CHECK(received.counter == sent.counter);

  const std::string four_fields =
      detail::field_writer{}(std::int32_t{ENODEV}, sent.operation, sent.cause, sent.remedy).bytes();
  CHECK(protocol::encode_error(sent).starts_with(four_fields));
  const std::string reply =
      detail::field_writer{}(std::uint64_t{1}, framed(four_fields), std::string_view{}).bytes();
  const result<protocol::answer> given = protocol::decode_answer(reply);
  REQUIRE(given);
  REQUIRE(given->problems.size() == 1);
  CHECK(given->problems[0] == sent);
  CHECK(given->problems[0].kind == error_kind::stale_counters);
}

std::atomic<bool> is_paused;

TEST_CASE("a client that is paused while it waits takes the reply that came meanwhile") {
  struct sigaction pause{};
  struct sigaction before{};
  pause.sa_handler = [](int) {
    is_paused = true;
    poll(nullptr, 0, protocol::link::timeout_s * 1000 + 50);
  };
  REQUIRE(sigaction(SIGUSR1, &pause, &before) == 0);
  const scratch_folder folder;
  {
    const std::jthread server{
        [waiter = pthread_self(), door = raw_socket::listening(folder / "fake")] {
          const raw_socket client{accept(door.fd(), nullptr, nullptr)};
          client.receive();
          pthread_kill(waiter, SIGUSR1);
          wait_until([] { return is_paused.load(); });
          client.send(framed(encode(protocol::grant{})));
        }};
    CHECK(protocol::list(folder / "fake", protocol::service::pmu));
  }
  sigaction(SIGUSR1, &before, nullptr);
}

}  // namespace
}  // namespace gputap::test
