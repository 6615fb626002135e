// Finds GL's functions through the caller's loader, and says what the current context offers.
#pragma once

#include <gputap/core/result.hpp>

#include <functional>

namespace gputap::inline v2::detail {

using gl_loader = std::function<void*(const char*)>;

// It refers to `load`.
template <class Loader>
gl_loader as_gl_loader(Loader& load) {
  return [&load](const char* name) {
    if constexpr (std::is_invocable_v<Loader&, const char*>) {
      return reinterpret_cast<void*>(load(name));
    } else {  // GLX's takes unsigned characters.
      return reinterpret_cast<void*>(load(reinterpret_cast<const unsigned char*>(name)));
    }
  };
}

// Sets a function pointer from its name, and says whether there is one.
struct gl_finder {
  const gl_loader& load;

  template <class Function>
  bool operator()(Function*& function, std::string_view name, std::string_view suffix = {}) const {
    function = reinterpret_cast<Function*>(load(concat(name, suffix).c_str()));
    return function != nullptr;
  }
};

// It raises no GL error. Ask it nothing else unless `is_current`.
class gl_features {
 public:
  gl_features() = default;
  explicit gl_features(const gl_finder& find) {
    if (!find(get_string_, "glGetString") || !find(get_integer_, "glGetIntegerv")) return;
    std::string_view text = version_text();
    is_current_ = !text.empty();
    is_es_ = text.starts_with("OpenGL ES");
    text.remove_prefix(std::min(text.find_first_of("0123456789"), text.size()));
    const unsigned major = parse_number<unsigned>(take_until(text, '.')).value_or(0);
    version_ = 10 * major + parse_number<unsigned>(text.substr(0, 1)).value_or(0);
    if (version_ >= 30) find(get_string_at_, "glGetStringi");
  }

  static error no_context(std::string_view operation) {
    return make_error(std::errc::not_supported, operation,
                      "no GL context is current, or the loader does not find glGetString",
                      "Make the context current, and pass eglGetProcAddress or the like");
  }

  bool is_current() const noexcept { return is_current_; }
  bool is_es() const noexcept { return is_es_; }
  std::string_view version_text() const { return text_of(version_name); }
  std::string_view renderer() const { return text_of(renderer_name); }
  bool draws_in_calls() const { return renderer().starts_with("softpipe"); }

  // Versions are as 33 for 3.3, and 0 if none has the feature.
  bool offers(unsigned desktop, unsigned es, std::string_view extension = {}) const {
    const unsigned since = is_es_ ? es : desktop;
    return (since != 0 && version_ >= since) || (!extension.empty() && has(extension));
  }

  bool has(std::string_view extension) const {
    if (get_string_at_ == nullptr) {
      for (std::string_view rest = text_of(extensions); !rest.empty();) {
        if (take_until(rest, ' ') == extension) return true;
      }
      return false;
    }
    std::int32_t count = 0;
    get_integer_(extension_count, &count);
    for (std::int32_t i = 0; i < count; ++i) {
      const char* const name = get_string_at_(extensions, static_cast<std::uint32_t>(i));
      if (name != nullptr && name == extension) return true;
    }
    return false;
  }

 private:
  enum : std::uint32_t {
    renderer_name = 0x1f01,
    version_name = 0x1f02,
    extensions = 0x1f03,
    extension_count = 0x821d,
  };

  std::string_view text_of(std::uint32_t name) const {
    const char* const text = get_string_(name);
    return text == nullptr ? "" : text;
  }

  const char* (*get_string_)(std::uint32_t) = nullptr;
  const char* (*get_string_at_)(std::uint32_t, std::uint32_t) = nullptr;
  void (*get_integer_)(std::uint32_t, std::int32_t*) = nullptr;
  unsigned version_ = 0;
  bool is_current_ = false;
  bool is_es_ = false;
};

}  // namespace gputap::inline v2::detail
