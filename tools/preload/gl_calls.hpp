// The GL calls that can hitch on the CPU. The preload hooks them, and the watcher reads their
// arguments. Each of those is an integer or a pointer, so it is passed on as one machine word.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <utility>

namespace gputap::preload {

using gl_word = std::uintptr_t;

enum class gl_work : std::uint8_t {
  compile,
  upload,
  allocate,
  fill,      // It allocates, and is an upload if it is given data.
  map,       // A readback if it is for reading, and otherwise an upload.
  readback,  // Some drivers spin in these, so each call is a scope, however short.
};

// The arguments have a letter each:
//
//   p        A shader or a program          w h d    Width, height and depth
//   b t r    A buffer, a texture or a       f y      The pixels' format and type
//            renderbuffer                   i        The internal format
//   B T R    The target that one of those   l n      How many levels, and samples
//            is bound to                    *        The data, which may be null
//   S s      Bytes, as a word or in 32 bits A a      A map's access, as an enum or as bits
//   .        Any other
struct gl_call {
  const char* name;
  gl_work work;
  std::string_view arguments;
};

namespace gl_call_table {

using enum gl_work;

inline constexpr auto all = std::to_array<gl_call>({
    {"glCompileShader", compile, "p"},
    {"glCompileShaderARB", compile, "p"},
    {"glCompileShaderIncludeARB", compile, "p..."},
    {"glSpecializeShader", compile, "p...."},
    {"glSpecializeShaderARB", compile, "p...."},
    {"glShaderBinary", compile, "....s"},
    {"glLinkProgram", compile, "p"},
    {"glLinkProgramARB", compile, "p"},
    {"glValidateProgram", compile, "p"},
    {"glCreateShaderProgramv", compile, "..."},
    {"glCreateShaderProgramvEXT", compile, "..."},
    {"glProgramBinary", compile, "p..s"},
    {"glProgramBinaryOES", compile, "p..s"},
    {"glProgramStringARB", compile, "..s."},
    // A driver that compiles on its own threads waits for them in these.
    {"glGetShaderiv", compile, "p.."},
    {"glGetProgramiv", compile, "p.."},
    {"glGetObjectParameterivARB", compile, "p.."},
    {"glGetShaderInfoLog", compile, "p..."},
    {"glGetProgramInfoLog", compile, "p..."},
    {"glGetProgramBinary", compile, "p...."},
    {"glGetProgramBinaryOES", compile, "p...."},

    {"glBufferData", fill, "BS*."},
    {"glBufferDataARB", fill, "BS*."},
    {"glBufferStorage", fill, "BS*."},
    {"glBufferStorageEXT", fill, "BS*."},
    {"glNamedBufferData", fill, "bS*."},
    {"glNamedBufferDataEXT", fill, "bS*."},
    {"glNamedBufferStorage", fill, "bS*."},
    {"glNamedBufferStorageEXT", fill, "bS*."},
    {"glBufferSubData", upload, "B.S."},
    {"glBufferSubDataARB", upload, "B.S."},
    {"glNamedBufferSubData", upload, "b.S."},
    {"glNamedBufferSubDataEXT", upload, "b.S."},
    {"glMapBuffer", map, "BA"},
    {"glMapBufferARB", map, "BA"},
    {"glMapBufferOES", map, "BA"},
    {"glMapNamedBuffer", map, "bA"},
    {"glMapNamedBufferEXT", map, "bA"},
    {"glMapBufferRange", map, "B.Sa"},
    {"glMapBufferRangeEXT", map, "B.Sa"},
    {"glMapNamedBufferRange", map, "b.Sa"},
    {"glMapNamedBufferRangeEXT", map, "b.Sa"},
    {"glFlushMappedBufferRange", upload, "B.S"},
    {"glFlushMappedNamedBufferRange", upload, "b.S"},
    {"glUnmapBuffer", upload, "B"},
    {"glUnmapBufferARB", upload, "B"},
    {"glUnmapBufferOES", upload, "B"},
    {"glUnmapNamedBuffer", upload, "b"},
    {"glDeleteBuffers", allocate, ".."},
    {"glDeleteBuffersARB", allocate, ".."},

    {"glTexImage1D", fill, "T..w.fy*"},
    {"glTexImage2D", fill, "T..wh.fy*"},
    {"glTexImage3D", fill, "T..whd.fy*"},
    {"glTexImage3DEXT", fill, "T..whd.fy*"},
    {"glTexImage3DOES", fill, "T..whd.fy*"},
    {"glTextureImage2DEXT", fill, "t...wh.fy*"},
    {"glTexSubImage1D", upload, "T..wfy."},
    {"glTexSubImage2D", upload, "T...whfy."},
    {"glTexSubImage3D", upload, "T....whdfy."},
    {"glTexSubImage3DEXT", upload, "T....whdfy."},
    {"glTexSubImage3DOES", upload, "T....whdfy."},
    {"glTextureSubImage1D", upload, "t..wfy."},
    {"glTextureSubImage2D", upload, "t...whfy."},
    {"glTextureSubImage2DEXT", upload, "t....whfy."},
    {"glTextureSubImage3D", upload, "t....whdfy."},
    {"glCompressedTexImage2D", fill, "T.....s*"},
    {"glCompressedTexImage2DARB", fill, "T.....s*"},
    {"glCompressedTexImage3D", fill, "T......s*"},
    {"glCompressedTexImage3DARB", fill, "T......s*"},
    {"glCompressedTextureImage2DEXT", fill, "t......s*"},
    {"glCompressedTexSubImage2D", upload, "T......s."},
    {"glCompressedTexSubImage2DARB", upload, "T......s."},
    {"glCompressedTexSubImage3D", upload, "T........s."},
    {"glCompressedTextureSubImage2D", upload, "t......s."},
    {"glCompressedTextureSubImage3D", upload, "t........s."},
    {"glGenerateMipmap", upload, "T"},
    {"glGenerateMipmapEXT", upload, "T"},
    {"glGenerateTextureMipmap", upload, "t"},
    {"glGenerateTextureMipmapEXT", upload, "t."},
    {"glTexStorage1D", allocate, "Tliw"},
    {"glTexStorage2D", allocate, "Tliwh"},
    {"glTexStorage2DEXT", allocate, "Tliwh"},
    {"glTexStorage3D", allocate, "Tliwhd"},
    {"glTexStorage3DEXT", allocate, "Tliwhd"},
    {"glTexStorage2DMultisample", allocate, "Tniwh."},
    {"glTexImage2DMultisample", allocate, "Tniwh."},
    // These do not say whether the texture is a cube or an array, so their sizes are unknown.
    {"glTextureStorage2D", allocate, "t...."},
    {"glTextureStorage3D", allocate, "t....."},
    {"glTextureStorage1D", allocate, "tliw"},
    {"glTextureStorage2DMultisample", allocate, "tniwh."},
    {"glDeleteTextures", allocate, ".."},
    {"glRenderbufferStorage", allocate, "Riwh"},
    {"glRenderbufferStorageEXT", allocate, "Riwh"},
    {"glRenderbufferStorageMultisample", allocate, "Rniwh"},
    {"glRenderbufferStorageMultisampleEXT", allocate, "Rniwh"},
    {"glNamedRenderbufferStorage", allocate, "riwh"},
    {"glNamedRenderbufferStorageMultisample", allocate, "rniwh"},

    {"glReadPixels", readback, "..whfy."},
    {"glReadnPixels", readback, "..whfy.."},
    {"glGetTexImage", readback, "T...."},
    {"glGetTextureImage", readback, "t....."},
    {"glGetTextureSubImage", readback, "t....whdfy.."},
    {"glGetCompressedTexImage", readback, "T.."},
    {"glGetBufferSubData", readback, "B.S."},
    {"glGetBufferSubDataARB", readback, "B.S."},
    {"glGetNamedBufferSubData", readback, "b.S."},
});

}  // namespace gl_call_table

inline constexpr const auto& gl_calls = gl_call_table::all;

template <std::size_t Index>
using argument_places = std::make_index_sequence<gl_calls[Index].arguments.size()>;
template <std::size_t Place>
using gl_word_at = gl_word;

}  // namespace gputap::preload
