#include "downloads.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <memory>

namespace gputap::command {
namespace {

// It is loaded only on request, since it brings libcurl and some thirty more libraries.
template <class Function>
Function* client_function(const char* name) {
  static void* const library = ::dlopen("libdebuginfod.so.1", RTLD_NOW | RTLD_LOCAL);
  return library == nullptr ? nullptr : reinterpret_cast<Function*>(::dlsym(library, name));
}

}  // namespace

result<> check_downloads() {
  const char* const servers = std::getenv("DEBUGINFOD_URLS");
  if (servers == nullptr || detail::trim(servers).empty()) {
    return detail::make_error(std::errc::invalid_argument, "download debug files",
                              "DEBUGINFOD_URLS names no server",
                              "Set it to your distribution's debuginfod server");
  }
  if (client_function<void*()>("debuginfod_begin") == nullptr) {
    return detail::make_error(std::errc::not_supported, "download debug files",
                              "libdebuginfod.so.1 cannot be loaded",
                              "Install it (libdebuginfod1 on Debian)");
  }
  return {};
}

std::string download(const std::string& build_id, served_file kind) {
  auto* const begin = client_function<void*()>("debuginfod_begin");
  auto* const end = client_function<void(void*)>("debuginfod_end");
  auto* const find = client_function<int(void*, const char*, int, char**)>(
      kind == served_file::debug_file ? "debuginfod_find_debuginfo" : "debuginfod_find_executable");
  if (begin == nullptr || end == nullptr || find == nullptr) return {};
  const std::unique_ptr<void, void (*)(void*)> client{begin(), end};
  char* path = nullptr;
  // A length of 0 says that the id is in hexadecimal.
  const int fd = client == nullptr ? -1 : find(client.get(), build_id.c_str(), 0, &path);
  if (fd < 0) return {};
  ::close(fd);
  const std::unique_ptr<char, void (*)(void*)> owned{path, std::free};
  return path;
}

}  // namespace gputap::command
