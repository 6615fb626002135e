// One connection to the broker: a request, then its reply.
#pragma once

#include <gputap/os/files.hpp>
#include <gputap/os/linux_kernel.hpp>
#include <gputap/sources/broker/protocol.hpp>

#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>

#include <cstdlib>

namespace gputap::inline v2::detail::broker {

// Empty if the user wants no broker.
inline std::string socket_from_environment() {
  const char* const chosen = ::secure_getenv("GPUTAP_BROKER");
  if (chosen == nullptr || chosen[0] == '\0') return std::string{standard_socket};
  return chosen == std::string_view{"none"} ? "" : chosen;
}

inline std::optional<sockaddr_un> socket_address(const std::string& path) {
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  if (path.empty() || path.size() >= sizeof address.sun_path ||
      path.find('\0') != std::string::npos) {
    return std::nullopt;
  }
  path.copy(address.sun_path, path.size());
  return address;
}

// It cannot be used again after an error. It raises no SIGPIPE.
class link {
 public:
  // A Mali dump may block for a second, and is tried twice.
  static constexpr int timeout_s = 3;

  // Connecting, and each request, may take `patience_ns`, however many signals arrive meanwhile.
  static result<link> connect(const std::string& path,
                              std::uint64_t patience_ns = timeout_s * ns_per_second) {
    const std::optional<sockaddr_un> address = socket_address(path);
    if (!address) {
      return make_error(
          std::errc::invalid_argument, "reach the broker",
          path.empty() ? "GPUTAP_BROKER is `none`" : path + " cannot be a socket's path",
          "Give a path of at most 107 bytes", error_kind::broker_unavailable);
    }
    link made{path, patience_ns};
    const int fd = made.fd_.get();
    if (fd < 0) return made.failure(-fd);
    const std::uint64_t deadline_ns = monotonic_ns() + patience_ns;
    made.set_timeouts(patience_ns);
    while (::connect(fd, reinterpret_cast<const sockaddr*>(&*address), sizeof *address) != 0) {
      if (errno != EINTR) return made.failure(errno);
      if (!made.shorten_timeouts(deadline_ns)) return made.failure(EAGAIN);
    }
    return made;
  }

  link(link&&) noexcept = default;
  link& operator=(link&&) noexcept = default;

  // A forked child may hold a copy, which would otherwise keep the monitor alive.
  ~link() {
    if (fd_ && !is_inherited()) ::shutdown(fd_.get(), SHUT_RDWR);
  }

  bool is_inherited() const noexcept { return pid_ != ::getpid(); }

  // Returns the reply after its status byte. The view is valid until the next call.
  result<std::string_view> ask(std::string_view request) {
    const std::uint64_t deadline_ns = monotonic_ns() + patience_ns_;
    if (timeout_ns_ != patience_ns_) set_timeouts(patience_ns_);
    // A broker that refuses a connection says why, and may have closed it before the request.
    if (const int number = send(framed(request), deadline_ns); number != 0 && number != EPIPE) {
      return failure(number);
    }
    std::size_t wanted = sizeof(std::uint32_t);
    std::size_t received = 0;
    // What has arrived is taken even after the deadline: this process may have been stopped.
    for (int flags = 0; received < wanted;) {
      if (buffer_.size() < wanted) buffer_.resize(std::max<std::size_t>(wanted, 4096));
      const long count = ::recv(fd_.get(), &buffer_[received], buffer_.size() - received, flags);
      if (count == 0 || (count < 0 && errno != EINTR)) return failure(count == 0 ? EPIPE : errno);
      received += static_cast<std::size_t>(std::max(count, 0L));
      if (std::uint32_t size = 0; field_reader{{buffer_.data(), received}}(size)) {
        if (size > largest_reply) return protocol_error("its reply is too large");
        wanted = sizeof size + size;
      }
      if (received < wanted && !shorten_timeouts(deadline_ns)) flags = MSG_DONTWAIT;
    }
    return decode_reply(std::string_view{buffer_.data(), wanted}.substr(sizeof(std::uint32_t)));
  }

 private:
  link(std::string path, std::uint64_t patience_ns)
      : path_{std::move(path)}, fd_{{}, new_socket()}, patience_ns_{patience_ns} {}

  void set_timeouts(std::uint64_t timeout_ns) noexcept {
    const std::uint64_t us = timeout_ns / 1000 + 1;  // 0 would mean for ever.
    const timeval limit{static_cast<time_t>(us / 1'000'000),
                        static_cast<suseconds_t>(us % 1'000'000)};
    ::setsockopt(fd_.get(), SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    ::setsockopt(fd_.get(), SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
    timeout_ns_ = timeout_ns;
  }

  // A call that is made again would start its timeout afresh. False once the deadline has passed.
  bool shorten_timeouts(std::uint64_t deadline_ns) noexcept {
    const std::uint64_t now_ns = monotonic_ns();
    if (now_ns < deadline_ns) set_timeouts(deadline_ns - now_ns);
    return now_ns < deadline_ns;
  }

  static int new_socket() noexcept {
    const int fd = ::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return fd < 0 ? -errno : fd;
  }

  // 0 or an errno.
  int send(std::string_view bytes, std::uint64_t deadline_ns) noexcept {
    for (int flags = MSG_NOSIGNAL; !bytes.empty();) {
      const long count = ::send(fd_.get(), bytes.data(), bytes.size(), flags);
      if (count < 0 && errno != EINTR) return errno;
      bytes.remove_prefix(static_cast<std::size_t>(std::max(count, 0L)));
      if (!bytes.empty() && !shorten_timeouts(deadline_ns)) flags |= MSG_DONTWAIT;
    }
    return 0;
  }

  error failure(int number) const {
    error out = errno_error(number == EAGAIN ? ETIMEDOUT : number, "reach the broker at " + path_,
                            "Start `gputap serve`, or name its socket in GPUTAP_BROKER");
    out.kind = error_kind::broker_unavailable;
    if (number == EACCES) out.remedy = "Join the group that it serves, and log in again";
    if (number == EMFILE || number == ENFILE) out.remedy = "Raise the limit (`ulimit -n`)";
    if (number == EAGAIN || number == EPIPE || number == ECONNRESET) {
      out.cause = number == EAGAIN ? "it does not answer" : "it closed the connection";
      out.remedy = "Look at its log";
    }
    return out;
  }

  std::string path_;
  descriptor<linux_kernel> fd_;
  std::uint64_t patience_ns_;
  std::uint64_t timeout_ns_ = 0;  // The socket's, now.
  int pid_ = ::getpid();
  std::string buffer_;
};

inline result<grant> greet(link& to, const greeting& hello) {
  const result<std::string_view> reply = to.ask(encode(hello));
  if (!reply) return reply.error();
  return decode_grant(*reply);
}

inline result<std::vector<counter_info>> list(const std::string& socket, service which) {
  result<link> made = link::connect(socket);
  if (!made) return made.error();
  result<grant> offer = greet(*made, {which, action::list});
  if (offer) return std::move(offer->counters);
  error refusal = offer.error();
  refusal.kind = error_kind::broker_unavailable;
  return refusal;
}

}  // namespace gputap::inline v2::detail::broker
