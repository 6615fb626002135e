// Draws Dear ImGui's triangles with OpenGL ES 3. An app that uses ImGui has a backend for this.
#pragma once

#include "gl_program.hpp"

#include <imgui.h>

class imgui_painter {
 public:
  // An ImGui context and a GL context are current.
  imgui_painter() {
    unsigned char* pixels = nullptr;
    int width = 0;
    int height = 0;
    ImGui::GetIO().Fonts->GetTexDataAsRGBA32(&pixels, &width, &height);
    glGenTextures(1, &font_);
    glBindTexture(GL_TEXTURE_2D, font_);
    glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_MIN_FILTER, GL_LINEAR);
    glTexImage2D(GL_TEXTURE_2D, 0, GL_RGBA, width, height, 0, GL_RGBA, GL_UNSIGNED_BYTE, pixels);
  }

  void paint(const ImDrawData& data) const {
    glUseProgram(program_);
    glUniform2f(glGetUniformLocation(program_, "size"), data.DisplaySize.x, data.DisplaySize.y);
    glBindTexture(GL_TEXTURE_2D, font_);
    glEnable(GL_SCISSOR_TEST);
    for (GLuint input = 0; input < 3; ++input) glEnableVertexAttribArray(input);
    for (int at = 0; at < data.CmdListsCount; ++at) paint(*data.CmdLists[at], data.DisplaySize.y);
    for (GLuint input = 0; input < 3; ++input) glDisableVertexAttribArray(input);
    glDisable(GL_SCISSOR_TEST);
  }

 private:
  static void paint(const ImDrawList& list, float height) {
    const ImDrawVert& first = list.VtxBuffer[0];
    glVertexAttribPointer(0, 2, GL_FLOAT, GL_FALSE, sizeof first, &first.pos);
    glVertexAttribPointer(1, 2, GL_FLOAT, GL_FALSE, sizeof first, &first.uv);
    glVertexAttribPointer(2, 4, GL_UNSIGNED_BYTE, GL_TRUE, sizeof first, &first.col);
    for (const ImDrawCmd& draw : list.CmdBuffer) {
      const ImVec4& clip = draw.ClipRect;
      glScissor(static_cast<GLint>(clip.x), static_cast<GLint>(height - clip.w),
                static_cast<GLsizei>(clip.z - clip.x), static_cast<GLsizei>(clip.w - clip.y));
      glDrawElements(GL_TRIANGLES, static_cast<GLsizei>(draw.ElemCount), GL_UNSIGNED_SHORT,
                     list.IdxBuffer.Data + draw.IdxOffset);
    }
  }

  static constexpr const char* vertex_shader = R"(#version 300 es
uniform vec2 size;
layout(location = 0) in vec2 place;
layout(location = 1) in vec2 texel_in;
layout(location = 2) in vec4 tint_in;
out vec2 texel;
out vec4 tint;
void main() {
  texel = texel_in;
  tint = tint_in;
  gl_Position = vec4((2.0 * place / size - 1.0) * vec2(1, -1), 0, 1);
})";

  static constexpr const char* fragment_shader = R"(#version 300 es
precision mediump float;
uniform sampler2D font;
in vec2 texel;
in vec4 tint;
out vec4 colour;
void main() { colour = tint * texture(font, texel); })";

  GLuint program_ = link_program(vertex_shader, fragment_shader);
  GLuint font_ = 0;
};
