// Makes an OpenGL ES 3 program from its two shaders.
#pragma once

#include <GLES3/gl3.h>

#include <initializer_list>
#include <utility>

inline GLuint link_program(const char* vertex_shader, const char* fragment_shader) {
  const GLuint program = glCreateProgram();
  for (const auto& [kind, source] :
       {std::pair<GLenum, const char*>{GL_VERTEX_SHADER, vertex_shader},
        {GL_FRAGMENT_SHADER, fragment_shader}}) {
    const GLuint shader = glCreateShader(kind);
    glShaderSource(shader, 1, &source, nullptr);
    glCompileShader(shader);
    glAttachShader(program, shader);
  }
  glLinkProgram(program);
  return program;
}
