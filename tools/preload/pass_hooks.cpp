// What goes around the functions at which a frame is cut into passes. No draw is among them.
#include "loader.hpp"
#include "stand_ins.hpp"

namespace gputap::preload {
namespace {

using gl_name = std::uint32_t;
using gl_enum = std::uint32_t;
using gl_int = std::int32_t;

template <auto Member, class... Arguments>
void tell(Arguments... arguments) {
  if (const watcher* const watching = watcher_if_loaded()) (watching->passes.*Member)(arguments...);
}

void see_label(const char* text, gl_int length) {
  if (const watcher* const watching = watcher_if_loaded()) watching->see_label(text, length);
}

// A negative length is for a terminated text. GL refuses any other source than these two.
void push_group(void (*real)(gl_enum, gl_name, gl_int, const char*), gl_enum source, gl_name id,
                gl_int length, const char* text) {
  constexpr gl_enum third_party = 0x8249;
  constexpr gl_enum application = 0x824a;
  if ((source == third_party || source == application) && (text != nullptr || length == 0)) {
    see_label(text, length);
    tell<&pass_watcher::push_group>(group_form::debug, length == 0 ? "" : text, length);
  }
  real(source, id, length, text);
}

// Here a length of 0 is for a terminated text, and none is as good as an empty one.
void push_marker(void (*real)(gl_int, const char*), gl_int length, const char* text) {
  const bool is_terminated = length <= 0 || text == nullptr;
  see_label(text, is_terminated ? -1 : length);
  tell<&pass_watcher::push_group>(group_form::marker, text == nullptr ? "" : text,
                                  is_terminated ? -1 : length);
  real(length, text);
}

void insert_marker(void (*real)(gl_int, const char*), gl_int length, const char* text) {
  see_label(text, length <= 0 ? -1 : length);
  real(length, text);
}

void insert_message(void (*real)(gl_enum, gl_enum, gl_name, gl_enum, gl_int, const char*),
                    gl_enum source, gl_enum type, gl_name id, gl_enum severity, gl_int length,
                    const char* text) {
  see_label(text, length);
  real(source, type, id, severity, length, text);
}

template <group_form Form>
void pop_group(void (*real)()) {
  tell<&pass_watcher::pop_group>(Form);
  real();
}

void bind_framebuffer(void (*real)(gl_enum, gl_name), gl_enum target, gl_name framebuffer) {
  tell<&pass_watcher::bind_framebuffer>(target, framebuffer);
  real(target, framebuffer);
}

void delete_framebuffers(void (*real)(gl_int, const gl_name*), gl_int count, const gl_name* names) {
  for (gl_int i = 0; names != nullptr && i < count; ++i) {
    tell<&pass_watcher::delete_framebuffer>(names[i]);
  }
  real(count, names);
}

enum attach_traits : unsigned { by_target = 0, by_name_of = 1, with_image_target = 2 };

// The arguments are the framebuffer or its target, the point, the image's target if the function
// takes one, the image, and any of its level and its layer or samples.
template <unsigned Traits, class... Words>
void attach(void (*real)(Words...), Words... arguments) {
  constexpr std::size_t image_at = (Traits & with_image_target) != 0 ? 3 : 2;
  const std::array<std::uint32_t, 7> words{arguments...};
  const gl_image image{image_at == 3 ? words[2] : 0, words[image_at], words[image_at + 1],
                       words[image_at + 2]};
  tell<&pass_watcher::attach>(gl_attachment{(Traits & by_name_of) != 0, words[0], words[1], image});
  real(arguments...);
}

template <class... Arguments>
void work(void (*real)(Arguments...), Arguments... arguments) {
  tell<&pass_watcher::note_work>();
  real(arguments...);
}

template <pass_kind Kind, class... Arguments>
void make_pass(void (*real)(Arguments...), Arguments... arguments) {
  tell<&pass_watcher::begin_call>(Kind);
  real(arguments...);
  tell<&pass_watcher::end_call>();
}

void dispatch(void (*real)(gl_name, gl_name, gl_name), gl_name x, gl_name y, gl_name z) {
  as_frame_call(injected::frame_call::gl_dispatch_compute,
                [&] { make_pass<pass_kind::compute>(real, x, y, z); });
}

void flush(void (*real)()) {
  as_frame_call(injected::frame_call::gl_flush, [&] {
    tell<&pass_watcher::note_flush>();
    real();
  });
}

void begin_list(void (*real)(gl_name, gl_enum), gl_name list, gl_enum mode) {
  tell<&pass_watcher::set_compiling_list>(true);
  real(list, mode);
}

void end_list(void (*real)()) {
  real();
  tell<&pass_watcher::set_compiling_list>(false);
}

// Each of these would find our query of that target, which is their first argument.
template <class... More>
void use_query_target(void (*real)(gl_enum, More...), gl_enum target, More... more) {
  tell<&pass_watcher::yield_query_target>(target);
  real(target, more...);
}

template <class... Index>
struct query_state {
  static void get(void (*real)(gl_enum, Index..., gl_enum, gl_int*), gl_enum target, Index... index,
                  gl_enum what, gl_int* out) {
    constexpr gl_enum current_query = 0x8865;
    if (what == current_query) tell<&pass_watcher::yield_query_target>(target);
    real(target, index..., what, out);
  }
};

template <std::size_t Place>
using word_at = std::uint32_t;

// These are for functions whose arguments are all integers of 32 bits.
template <unsigned Traits, std::size_t Count>
constexpr hook attaching(const char* name) {
  return [&]<std::size_t... Places>(std::index_sequence<Places...> /*of_arguments*/) {
    return around<attach<Traits, word_at<Places>...>>(name);
  }(std::make_index_sequence<Count>{});
}

template <pass_kind Kind, std::size_t Count>
constexpr hook passing(const char* name) {
  return [&]<std::size_t... Places>(std::index_sequence<Places...> /*of_arguments*/) {
    return around<make_pass<Kind, word_at<Places>...>>(name);
  }(std::make_index_sequence<Count>{});
}

using enum pass_kind;

constexpr auto hooks = by_name(std::to_array<hook>({
    around<push_group>("glPushDebugGroup"),
    around<push_group>("glPushDebugGroupKHR"),
    around<pop_group<group_form::debug>>("glPopDebugGroup"),
    around<pop_group<group_form::debug>>("glPopDebugGroupKHR"),
    around<push_marker>("glPushGroupMarkerEXT"),
    around<pop_group<group_form::marker>>("glPopGroupMarkerEXT"),
    around<insert_marker>("glInsertEventMarkerEXT"),
    around<insert_marker>("glStringMarkerGREMEDY"),
    around<insert_message>("glDebugMessageInsert"),
    around<insert_message>("glDebugMessageInsertARB"),
    around<insert_message>("glDebugMessageInsertKHR"),

    around<bind_framebuffer>("glBindFramebuffer"),
    around<bind_framebuffer>("glBindFramebufferEXT"),
    around<bind_framebuffer>("glBindFramebufferOES"),
    around<delete_framebuffers>("glDeleteFramebuffers"),
    around<delete_framebuffers>("glDeleteFramebuffersEXT"),
    around<delete_framebuffers>("glDeleteFramebuffersOES"),
    attaching<with_image_target, 4>("glFramebufferRenderbuffer"),
    attaching<with_image_target, 4>("glFramebufferRenderbufferEXT"),
    attaching<with_image_target, 5>("glFramebufferTexture1D"),
    attaching<with_image_target, 5>("glFramebufferTexture2D"),
    attaching<with_image_target, 5>("glFramebufferTexture2DEXT"),
    attaching<with_image_target, 6>("glFramebufferTexture3D"),
    attaching<with_image_target, 6>("glFramebufferTexture2DMultisampleEXT"),
    attaching<by_target, 4>("glFramebufferTexture"),
    attaching<by_target, 4>("glFramebufferTextureEXT"),
    attaching<by_target, 4>("glFramebufferTextureOES"),
    attaching<by_target, 5>("glFramebufferTextureLayer"),
    attaching<by_target, 5>("glFramebufferTextureLayerEXT"),
    attaching<by_target, 6>("glFramebufferTextureMultiviewOVR"),
    attaching<by_name_of | with_image_target, 4>("glNamedFramebufferRenderbuffer"),
    attaching<by_name_of | with_image_target, 5>("glNamedFramebufferTexture2DEXT"),
    attaching<by_name_of, 4>("glNamedFramebufferTexture"),
    attaching<by_name_of, 5>("glNamedFramebufferTextureLayer"),

    around<dispatch>("glDispatchCompute"),
    passing<compute, 6>("glDispatchComputeGroupSizeARB"),
    around<make_pass<compute, std::intptr_t>>("glDispatchComputeIndirect"),
    passing<blit, 10>("glBlitFramebuffer"),
    passing<blit, 10>("glBlitFramebufferEXT"),
    passing<blit, 10>("glBlitFramebufferNV"),
    passing<blit, 12>("glBlitNamedFramebuffer"),

    around<work<gl_enum>>("glClear"),
    around<work<gl_enum>>("glBeginTransformFeedback"),
    around<work<gl_enum, gl_int, const float*>>("glClearBufferfv"),
    around<work<gl_enum, gl_int, const gl_int*>>("glClearBufferiv"),
    around<work<gl_enum, gl_int, const gl_name*>>("glClearBufferuiv"),
    around<work<gl_enum, gl_int, float, gl_int>>("glClearBufferfi"),
    around<flush>("glFlush"),
    around<begin_list>("glNewList"),
    around<end_list>("glEndList"),

    around<use_query_target<gl_name>>("glBeginQueryEXT"),
    around<use_query_target<>>("glEndQuery"),
    around<use_query_target<>>("glEndQueryARB"),
    around<use_query_target<>>("glEndQueryEXT"),
    around<use_query_target<gl_name>>("glEndQueryIndexed"),
    around<query_state<>::get>("glGetQueryiv"),
    around<query_state<>::get>("glGetQueryivARB"),
    around<query_state<>::get>("glGetQueryivEXT"),
    around<query_state<gl_name>::get>("glGetQueryIndexediv"),
}));

}  // namespace

std::span<const hook> pass_hooks() { return hooks; }

}  // namespace gputap::preload
