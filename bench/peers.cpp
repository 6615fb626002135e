// Other profilers' scopes, measured as gputap's are, and the time to compile one scope or start.
#include <net/if.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <sstream>

#include "harness.hpp"

namespace gputap::bench {
namespace {

// Peers open servers on every interface.
void require_isolation() {
  struct if_nameindex* const interfaces = if_nameindex();
  bool isolated = interfaces != nullptr;
  for (auto* each = interfaces; isolated && each->if_index != 0; ++each) {
    isolated = std::string_view{each->if_name} == "lo";
  }
  if (interfaces != nullptr) if_freenameindex(interfaces);
  if (!isolated) {
    throw std::runtime_error{"peers run only with no network: use ./dev bench, or --no-peers"};
  }
}

outcome run_peer(const std::vector<std::string>& command) {
  require_isolation();
  const std::string output = run_child(command).output;
  cost measured;
  const std::size_t at = output.rfind("cost ");
  std::istringstream numbers{at == std::string::npos ? "" : output.substr(at + 5)};
  if (!(numbers >> measured.ns >> measured.floors)) throw std::runtime_error{"no cost: " + output};
  return measured;
}

outcome compile(const std::string& file, const std::vector<std::string>& flags) {
  std::vector<std::string> command{
      GPUTAP_COMPILER,        "-std=c++20", "-O2", "-c", GPUTAP_SOURCE_DIR "/bench/" + file, "-o",
      scratch_path("scope.o")};
  command.insert(command.end(), flags.begin(), flags.end());
  const double ns = run_child(command).cpu_ns;
  return {ns, ns / 1e6};
}

#ifdef GPUTAP_TRACY
// Given a port that is taken, Tracy neither listens nor broadcasts, and keeps emptying its queue.
int hold_loopback_port() {
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  socklen_t size = sizeof address;
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (fd < 0 || bind(fd, generic, size) != 0 || listen(fd, 1) != 0 ||
      getsockname(fd, generic, &size) != 0) {
    throw std::system_error{errno, std::generic_category(), "listen on loopback"};
  }
  return ntohs(address.sin_port);
}

outcome tracy_scope() {
  static const int port = hold_loopback_port();
  return run_peer({"env", "TRACY_NO_SYS_TRACE=1", "TRACY_NO_SAMPLING=1", "TRACY_ONLY_LOCALHOST=1",
                   "TRACY_ONLY_IPV4=1", "TRACY_PORT=" + std::to_string(port), GPUTAP_TRACY});
}
#endif

bool add_compile(const std::string& name, const std::string& file, std::vector<std::string> flags,
                 int repetitions = 5) {
  flags.emplace_back("-I" GPUTAP_SOURCE_DIR "/include");
  return add("compile/" + name, [file, flags] { return compile(file, flags); }, repetitions);
}

[[maybe_unused]] const bool compile_benchmarks =
    add_compile("gputap", "one_scope.cpp", {}) &&
    add_compile("standard", "standard_headers.cpp", {}) &&
    add_compile("start", "one_start.cpp", {}, 3) &&
    add_compile("start_separate", "one_start.cpp", {"-DGPUTAP_SEPARATE_COMPILATION"}, 3) &&
    add_compile("start_separate_profiler", "one_start.cpp",
                {"-DGPUTAP_SEPARATE_COMPILATION", "-DPROFILER_HEADER_ALONE"});

}  // namespace

void add_peers() {
  add("peer/microprofile", [] { return run_peer({GPUTAP_MICROPROFILE}); }, 7);
#ifdef GPUTAP_TRACY
  add("peer/tracy", tracy_scope, 7);
  add(
      "compile/tracy",
      [] {
        return compile("peers/tracy_scope.cpp", {"-DTRACY_ENABLE", "-I" GPUTAP_TRACY_INCLUDE});
      },
      5);
#endif
}

}  // namespace gputap::bench
