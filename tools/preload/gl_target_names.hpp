// Names what a context draws to, by its labels, size and formats. Asking the driver makes a
// threaded one catch up, so answers are kept. No question here raises a GL error.
#pragma once

#include "gl_labels.hpp"
#include "gl_targets.hpp"

#include <gputap/graphics/gl_queries.hpp>

#include <atomic>
#include <memory>
#include <numeric>

namespace gputap::preload {

struct target_name {
  std::string description;
  std::string label;
};
using shared_target_name = std::shared_ptr<const target_name>;

// Counts the app's calls, in any context, after which a name may be out of date.
inline std::atomic<std::uint32_t> target_changes{0};

// The width and height of the current surface, or zeros.
using surface_size = std::array<std::int32_t, 2>;

class gl_target_names {
 public:
  gl_target_names(void* (*load)(const char*), const detail::gl_queries& gl)
      : labels_{load}, knows_formats_{gl.offers(30, 30)} {
    const detail::gl_loader loader{load};
    const detail::gl_finder find{loader};
    find(get_integer_, "glGetIntegerv");
    can_ask_ = gl.offers(30, 20, "GL_ARB_framebuffer_object") &&
               find(check_, "glCheckFramebufferStatus") &&
               find(get_attachment_, "glGetFramebufferAttachmentParameteriv") &&
               find(bind_renderbuffer_, "glBindRenderbuffer") &&
               find(get_renderbuffer_, "glGetRenderbufferParameteriv") &&
               find(bind_texture_, "glBindTexture");
    if (gl.offers(10, 31)) find(get_level_, "glGetTexLevelParameteriv");
    if (gl.offers(45, 0, "GL_ARB_direct_state_access")) {
      find(get_level_by_name_, "glGetTextureLevelParameteriv");
    }
    if (can_ask_ && knows_formats_) colors_ = std::min(integer(most_colors), gl_targets::colors);
  }

  // Of the bound framebuffer, and null for the window. It corrects `targets` if a bind has failed.
  shared_target_name of_framebuffer(gl_targets& targets, std::optional<label_form> form) {
    if (targets.framebuffer() == 0) return nullptr;
    if (const std::uint32_t changes = target_changes.load(std::memory_order_relaxed);
        (changes != changes_seen_ && may_ask_again(framebuffer_credit_)) ||
        framebuffers_.size() >= most_names) {
      changes_seen_ = changes;
      framebuffers_.clear();
    }
    if (const auto found = framebuffers_.find(targets.key()); found != framebuffers_.end()) {
      return found->second;
    }
    if (can_ask_) targets.bind(gl_targets::draw, integer(framebuffer_binding));
    if (targets.framebuffer() == 0) return nullptr;
    return framebuffers_[targets.key()] = std::make_shared<target_name>(describe(targets, form));
  }

  // Once for each frame, just before the swap. A new viewport is the sign of a resized window.
  template <class Measure>
  shared_target_name of_window(std::uintptr_t surface, Measure measure) {
    for (unsigned* credit : {&framebuffer_credit_, &window_credit_})
      *credit = std::min(*credit + 1, most_credit);
    std::array<std::int32_t, 4> viewport{};
    if (can_ask_) get_integer_(viewport_box, viewport.data());
    if (windows_.size() >= most_names) windows_.clear();
    window& known = windows_[surface];
    if (known.name == nullptr || (known.viewport != viewport && may_ask_again(window_credit_))) {
      known = {viewport, std::make_shared<target_name>(
                             target_name{"draw to window" + size_text(measure()), ""})};
    }
    return known.name;
  }

 private:
  static constexpr std::size_t most_names = 4096;
  // An app that changes something in every frame is asked about again in one of this many.
  static constexpr unsigned frames_for_asking = 32;
  static constexpr unsigned most_credit = 8 * frames_for_asking;

  enum : std::uint32_t {
    viewport_box = 0x0ba2,
    texture_width = 0x1000,
    texture = 0x1702,
    samples = 0x80a9,
    color_encoding = 0x8210,
    component_type = 0x8211,
    red_bits = 0x8212,
    depth_bits = 0x8216,
    stencil_bits = 0x8217,
    cube_map = 0x8513,
    srgb = 0x8c40,
    framebuffer_binding = 0x8ca6,
    object_type = 0x8cd0,
    object_name = 0x8cd1,
    texture_level = 0x8cd2,
    complete = 0x8cd5,
    most_colors = 0x8cdf,
    renderbuffer_width = 0x8d42,
  };

  struct window {
    std::array<std::int32_t, 4> viewport{};
    shared_target_name name;
  };

  static bool may_ask_again(unsigned& credit) {
    if (credit < frames_for_asking) return false;
    credit -= frames_for_asking;
    return true;
  }

  std::uint32_t integer(std::uint32_t what) const {
    std::int32_t value = 0;
    get_integer_(what, &value);
    return static_cast<std::uint32_t>(value);
  }

  std::uint32_t attached(std::uint32_t point, std::uint32_t what) const {
    std::int32_t value = 0;
    get_attachment_(gl_targets::both, point, what, &value);
    return static_cast<std::uint32_t>(value);
  }

  static std::string size_text(surface_size size) {
    if (size[0] <= 0 || size[1] <= 0) return {};
    return detail::concat(" ", std::to_string(size[0]), "x", std::to_string(size[1]));
  }

  // As "draw 512x512 RGBA16F+D24", less whatever the context cannot say.
  target_name describe(const gl_targets& targets, std::optional<label_form> form) const {
    target_name name{"draw", form ? labels_.of({'f', targets.framebuffer()}, *form) : ""};
    if (!can_ask_) return name;
    std::vector<std::uint32_t> points(colors_);
    std::iota(points.begin(), points.end(), gl_targets::first_color);
    points.insert(points.end(), {gl_targets::depth, gl_targets::stencil});
    std::erase_if(points, [&](std::uint32_t point) { return attached(point, object_type) == 0; });
    // Mesa tells the app's debug callback of a framebuffer that is found to be incomplete.
    if (points.empty() || check_(gl_targets::both) != complete) return name;
    const gl_object first{attached(points[0], object_type) == texture ? 't' : 'r',
                          attached(points[0], object_name)};
    if (form && name.label.empty()) name.label = labels_.of(first, *form);
    if (labels_.exists(first)) name.description += size_text(size_of(first, points[0], targets));
    for (std::size_t i = 0; knows_formats_ && i < points.size(); ++i) {
      const char* const joint = i == 0 ? " " : points[i - 1] == gl_targets::depth ? "" : "+";
      name.description += joint + format_of(points[i]);
    }
    if (const std::uint32_t count = integer(samples); count > 1) {
      name.description += detail::concat(" ", std::to_string(count), "x");
    }
    return name;
  }

  // A binding that it changes is put back. In each pair of questions, the height's follows.
  surface_size size_of(gl_object image, std::uint32_t point, const gl_targets& targets) const {
    surface_size size{};
    const auto ask = [&](auto get, std::uint32_t width, auto... subject) {
      for (std::uint32_t i = 0; i < size.size(); ++i) get(subject..., width + i, &size[i]);
    };
    const std::uint32_t name = image.name_or_target;
    if (image.letter == 'r') {
      const gl_object before = labels_.bound_to({'R', gl_targets::renderbuffer});
      bind_renderbuffer_(gl_targets::renderbuffer, name);
      ask(get_renderbuffer_, renderbuffer_width, gl_targets::renderbuffer);
      bind_renderbuffer_(gl_targets::renderbuffer, before.name_or_target);
      return size;
    }
    const auto level = static_cast<std::int32_t>(attached(point, texture_level));
    const std::uint32_t target = targets.target_of(name);
    if (get_level_by_name_ != nullptr) {
      ask(get_level_by_name_, texture_width, name, level);
    } else if (const gl_object before = labels_.bound_to({'T', target});
               get_level_ != nullptr && before.letter != 0) {
      const bool is_face = target - cube_map < 8;
      bind_texture_(is_face ? cube_map : target, name);
      ask(get_level_, texture_width, target, level);
      bind_texture_(is_face ? cube_map : target, before.name_or_target);
    }
    return size;
  }

  std::string format_of(std::uint32_t point) const {
    if (point == gl_targets::stencil) return "S" + std::to_string(attached(point, stencil_bits));
    const char* const type = suffix_of(attached(point, component_type));
    if (point == gl_targets::depth) return "D" + std::to_string(attached(point, depth_bits)) + type;
    std::array<std::uint32_t, 5> bits{};
    for (std::uint32_t i = 0; i < 4; ++i) bits[i] = attached(point, red_bits + i);
    if (bits == decltype(bits){5, 6, 5}) return "RGB565";
    std::string name = attached(point, color_encoding) == srgb ? "s" : "";
    for (std::size_t i = 0; i < 4; ++i) {
      if (bits[i] != 0) name += "RGBA"[i];
      if (bits[i] != 0 && bits[i] != bits[i + 1]) name += std::to_string(bits[i]);
    }
    return name + type;
  }

  static const char* suffix_of(std::uint32_t type) {
    switch (type) {
      case 0x1404: return "I";
      case 0x1405: return "UI";
      case 0x1406: return "F";
      case 0x8f9c: return "S";
      default: return "";
    }
  }

  using level_getter = void(std::uint32_t, std::int32_t, std::uint32_t, std::int32_t*);

  void (*get_integer_)(std::uint32_t, std::int32_t*) = nullptr;
  std::uint32_t (*check_)(std::uint32_t) = nullptr;
  void (*get_attachment_)(std::uint32_t, std::uint32_t, std::uint32_t, std::int32_t*) = nullptr;
  void (*bind_renderbuffer_)(std::uint32_t, std::uint32_t) = nullptr;
  void (*get_renderbuffer_)(std::uint32_t, std::uint32_t, std::int32_t*) = nullptr;
  void (*bind_texture_)(std::uint32_t, std::uint32_t) = nullptr;
  level_getter* get_level_ = nullptr;
  level_getter* get_level_by_name_ = nullptr;

  gl_labels labels_;
  bool knows_formats_;
  bool can_ask_ = false;
  std::uint32_t colors_ = 1;
  std::unordered_map<std::uint64_t, shared_target_name> framebuffers_;  // By `gl_targets::key`.
  std::unordered_map<std::uintptr_t, window> windows_;
  std::uint32_t changes_seen_ = target_changes;
  unsigned framebuffer_credit_ = most_credit;
  unsigned window_credit_ = most_credit;
};

}  // namespace gputap::preload
