// What the OpenGL ES examples draw: translucent triangles, with a shader as long as is asked for.
#pragma once

#include <gputap/scope.hpp>

#include "gl_program.hpp"

inline GLuint load_layers() {
  GPUTAP_SCOPE("load shaders");
  constexpr const char* vertex_shader = R"(#version 300 es
uniform float angle;
out vec3 tint;
void main() {
  float corner = angle + float(gl_VertexID) * 2.094 + float(gl_InstanceID) * 0.3;
  tint = vec3(gl_VertexID == 0, gl_VertexID == 1, gl_VertexID == 2);
  gl_Position = vec4(cos(corner), sin(corner), 0, 1);
})";

  constexpr const char* fragment_shader = R"(#version 300 es
precision highp float;
uniform int ripples;
in vec3 tint;
out vec4 colour;
void main() {
  float wave = tint.x;
  for (int i = 0; i < ripples; ++i) wave = sin(wave * 3.0 + tint.y);
  colour = vec4(tint, 0.25 + 0.1 * wave);
})";

  const GLuint program = link_program(vertex_shader, fragment_shader);
  glUseProgram(program);
  glEnable(GL_BLEND);
  glBlendFunc(GL_SRC_ALPHA, GL_ONE_MINUS_SRC_ALPHA);
  return program;
}

inline void draw_layers(GLuint program, int layers, int ripples) {
  glUniform1i(glGetUniformLocation(program, "ripples"), ripples);
  glDrawArraysInstanced(GL_TRIANGLES, 0, 3, layers);
}
