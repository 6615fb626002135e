// The app's names for its objects. The driver is asked for them, since only it knows which contexts
// share an object, and when a name has gone to a new one.
#pragma once

#include "../injected/longest_label.hpp"
#include "gl_arguments.hpp"
#include "watcher.hpp"

#include <string>

namespace gputap::preload {

// One library's functions for that.
class gl_labels {
 public:
  gl_labels() = default;
  explicit gl_labels(void* (*load)(const char*)) {
    const auto find = [&]<class Function>(Function*& function, const char* name) {
      function = reinterpret_cast<Function*>(load(name));
    };
    find(get_integer_, "glGetIntegerv");
    find(get_label_[0], "glGetObjectLabel");
    find(get_label_[1], "glGetObjectLabelKHR");
    find(get_label_[2], "glGetObjectLabelEXT");
    for (std::size_t i = 0; i < kinds.size(); ++i) find(exists_[i], kinds[i].test);
  }

  // Empty if it has none. It raises no error: the app has used that form of label in the current
  // context, and has just used the object's target. A name is tested before it is asked about.
  std::string of(gl_object object, label_form form) const {
    label_getter* const get_label = get_label_[static_cast<std::size_t>(form)];
    if (object.letter >= 'A' && object.letter <= 'Z') object = bound_to(object);
    const object_kind* const kind = get_label == nullptr ? nullptr : kind_of(object);
    if (kind == nullptr) return {};
    std::array<char, injected::longest_label + 1> text{};
    get_label(form == label_form::ext ? kind->ext_identifier : kind->identifier,
              object.name_or_target, text.size(), nullptr, text.data());
    return text.data();
  }

  bool exists(gl_object object) const { return kind_of(object) != nullptr; }

  // Its letter is 0 for a target that is not known.
  gl_object bound_to(gl_object target) const {
    for (const binding& each : bindings) {
      if (each.letter != target.letter || target.name_or_target < each.first_target ||
          target.name_or_target > each.last_target || get_integer_ == nullptr)
        continue;
      std::int32_t name = 0;
      get_integer_(each.query, &name);
      return {static_cast<char>(each.letter - 'A' + 'a'), static_cast<std::uint32_t>(name)};
    }
    return {};
  }

 private:
  struct object_kind {
    char letter;
    std::uint32_t identifier;
    std::uint32_t ext_identifier;
    const char* test;
  };
  static constexpr std::array<object_kind, 6> kinds{{{'p', 0x82e2, 0x8b40, "glIsProgram"},
                                                     {'p', 0x82e1, 0x8b48, "glIsShader"},
                                                     {'b', 0x82e0, 0x9151, "glIsBuffer"},
                                                     {'t', 0x1702, 0x1702, "glIsTexture"},
                                                     {'r', 0x8d41, 0x8d41, "glIsRenderbuffer"},
                                                     {'f', 0x8d40, 0x8d40, "glIsFramebuffer"}}};

  struct binding {
    char letter;
    std::uint32_t first_target;
    std::uint32_t last_target;
    std::uint32_t query;
  };
  static constexpr binding bindings[]{
      {'B', 0x8892, 0x8892, 0x8894},  // ARRAY_BUFFER
      {'B', 0x8893, 0x8893, 0x8895},  // ELEMENT_ARRAY_BUFFER
      {'B', 0x88eb, 0x88eb, 0x88ed},  // PIXEL_PACK_BUFFER
      {'B', 0x88ec, 0x88ec, 0x88ef},  // PIXEL_UNPACK_BUFFER
      {'B', 0x8a11, 0x8a11, 0x8a28},  // UNIFORM_BUFFER
      {'B', 0x8c8e, 0x8c8e, 0x8c8f},  // TRANSFORM_FEEDBACK_BUFFER
      {'B', 0x8f36, 0x8f36, 0x8f36},  // COPY_READ_BUFFER
      {'B', 0x8f37, 0x8f37, 0x8f37},  // COPY_WRITE_BUFFER
      {'B', 0x8f3f, 0x8f3f, 0x8f43},  // DRAW_INDIRECT_BUFFER
      {'B', 0x90d2, 0x90d2, 0x90d3},  // SHADER_STORAGE_BUFFER
      {'T', 0x0de0, 0x0de0, 0x8068},  // TEXTURE_1D
      {'T', 0x0de1, 0x0de1, 0x8069},  // TEXTURE_2D
      {'T', 0x806f, 0x806f, 0x806a},  // TEXTURE_3D
      {'T', 0x84f5, 0x84f5, 0x84f6},  // TEXTURE_RECTANGLE
      {'T', 0x8513, 0x851a, 0x8514},  // TEXTURE_CUBE_MAP, and its faces
      {'T', 0x8c1a, 0x8c1a, 0x8c1d},  // TEXTURE_2D_ARRAY
      {'T', 0x9009, 0x9009, 0x900a},  // TEXTURE_CUBE_MAP_ARRAY
      {'T', 0x9100, 0x9100, 0x9104},  // TEXTURE_2D_MULTISAMPLE
      {'R', 0x8d41, 0x8d41, 0x8ca7},  // RENDERBUFFER
  };

  const object_kind* kind_of(gl_object object) const {
    for (std::size_t i = 0; i < kinds.size() && object.name_or_target != 0; ++i) {
      if (kinds[i].letter == object.letter && exists_[i] != nullptr &&
          exists_[i](object.name_or_target) != 0)
        return &kinds[i];
    }
    return nullptr;
  }

  using label_getter = void(std::uint32_t, std::uint32_t, std::int32_t, std::int32_t*, char*);

  void (*get_integer_)(std::uint32_t, std::int32_t*) = nullptr;
  std::array<label_getter*, 3> get_label_{};  // By `label_form`.
  std::array<unsigned char (*)(std::uint32_t), kinds.size()> exists_{};
};

}  // namespace gputap::preload
