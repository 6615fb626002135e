// What one context draws to, followed through the app's calls. Nothing here calls GL.
#pragma once

#include "watcher.hpp"

#include <array>
#include <span>
#include <unordered_map>

namespace gputap::preload {

class gl_targets {
 public:
  static constexpr std::uint32_t first_color = 0x8ce0;
  static constexpr std::uint32_t colors = 8;

  // The framebuffer that is bound for drawing.
  std::uint32_t framebuffer() const { return drawn_; }

  // It stands for that framebuffer with its attachments, and is 0 for the window.
  std::uint64_t key() const { return key_; }

  bool would_change(std::uint32_t target, std::uint32_t framebuffer) const {
    return is_for_drawing(target) && framebuffer != drawn_;
  }

  void bind(std::uint32_t target, std::uint32_t framebuffer) {
    if (target == both || target == read) read_ = framebuffer;
    if (!would_change(target, framebuffer)) return;
    drawn_ = framebuffer;
    update_key();
  }

  bool would_change(const gl_attachment& given) const {
    if (drawn_ == 0 || framebuffer_of(given) != drawn_) return false;
    const auto found = attached_.find(drawn_);
    const images before = found == attached_.end() ? images{} : found->second;
    return with(before, given) != before;
  }

  void attach(const gl_attachment& given) {
    const std::uint32_t framebuffer = framebuffer_of(given);
    if (framebuffer == 0) return;
    if (attached_.size() >= most_framebuffers && !attached_.contains(framebuffer))
      attached_.clear();
    images& own = attached_[framebuffer];
    own = with(own, given);
    if (framebuffer == drawn_) update_key();
  }

  // Deleting a bound framebuffer binds the window.
  void remove(std::uint32_t framebuffer) {
    attached_.erase(framebuffer);
    if (read_ == framebuffer) read_ = 0;
    if (drawn_ == framebuffer) bind(draw, 0);
  }

  // A deleted texture may stay attached, while its name goes to one of another target.
  void forget_target_of(std::uint32_t texture) {
    for (auto& [framebuffer, all] : attached_) {
      for (gl_image& each : all) {
        if (each.name == texture && each.target != renderbuffer) each.target = 0;
      }
    }
  }

  // The target with which that texture was attached to the bound framebuffer, or 0.
  std::uint32_t target_of(std::uint32_t texture) const {
    const auto found = attached_.find(drawn_);
    if (found == attached_.end()) return 0;
    for (const gl_image& each : found->second) {
      if (each.name == texture && each.target != renderbuffer) return each.target;
    }
    return 0;
  }

  enum : std::uint32_t {
    depth_and_stencil = 0x821a,
    read = 0x8ca8,
    draw = 0x8ca9,
    depth = 0x8d00,
    stencil = 0x8d20,
    both = 0x8d40,
    renderbuffer = 0x8d41,
  };

 private:
  static constexpr std::size_t most_framebuffers = 4096;

  using images = std::array<gl_image, colors + 2>;  // Depth and stencil are last.

  static bool is_for_drawing(std::uint32_t target) { return target == both || target == draw; }

  static images with(images all, const gl_attachment& given) {
    const gl_image image = given.image.name == 0 ? gl_image{} : given.image;
    if (given.point - first_color < colors) all[given.point - first_color] = image;
    if (given.point == depth || given.point == depth_and_stencil) all[colors] = image;
    if (given.point == stencil || given.point == depth_and_stencil) all[colors + 1] = image;
    return all;
  }

  std::uint32_t framebuffer_of(const gl_attachment& given) const {
    if (given.is_by_name) return given.framebuffer_or_target;
    if (given.framebuffer_or_target == read) return read_;
    return is_for_drawing(given.framebuffer_or_target) ? drawn_ : 0;
  }

  void update_key() {
    key_ = drawn_;
    const auto found = attached_.find(drawn_);
    if (found == attached_.end()) return;
    const std::string_view bytes{reinterpret_cast<const char*>(found->second.data()),
                                 sizeof(images)};
    const std::uint64_t hash = std::hash<std::string_view>{}(bytes);
    key_ |= (hash ^ hash << 32) & ~std::uint64_t{UINT32_MAX};
  }

  std::unordered_map<std::uint32_t, images> attached_;
  std::uint32_t drawn_ = 0;
  std::uint32_t read_ = 0;
  std::uint64_t key_ = 0;
};

}  // namespace gputap::preload
