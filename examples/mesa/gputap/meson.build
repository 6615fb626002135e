# Copy this folder into a driver's tree, and add idep_gputap to each target that calls gputap.
gputap_include = include_directories(get_option('gputap-include'), is_system : true)

# A target of its own, since the rest of the tree may be older than C++20.
libgputap_c = static_library(
  'gputap_c',
  'gputap_c.cpp',
  include_directories : gputap_include,
  dependencies : dependency('threads'),
  override_options : ['cpp_std=c++20'],
  gnu_symbol_visibility : 'hidden',
)

idep_gputap = declare_dependency(
  include_directories : gputap_include,
  link_with : libgputap_c,
  # Otherwise the driver would export templates of the standard library.
  link_args : '-Wl,--exclude-libs,libgputap_c.a',
  dependencies : [dependency('threads'), meson.get_compiler('c').find_library('dl', required : false)],
)
