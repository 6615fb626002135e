# What `gputap record` preloads. It needs only the C library, for which it is optimised in every build.
add_library(gputap_preload MODULE call_hooks.cpp frame_hooks.cpp gl_libraries.cpp hooks.cpp loader.cpp
  pass_hooks.cpp)
target_include_directories(gputap_preload PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_compile_features(gputap_preload PRIVATE cxx_std_20)
target_compile_options(gputap_preload PRIVATE -O2 -fno-exceptions -fno-rtti)
target_compile_definitions(gputap_preload PRIVATE
  GPUTAP_WATCHER_FILE="$<TARGET_FILE_NAME:gputap_gl_watcher>")
target_link_libraries(gputap_preload PRIVATE ${CMAKE_DL_LIBS})
target_link_options(gputap_preload PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/preload.map)

# What that loads into a process that uses GL, or has scopes.
add_library(gputap_gl_watcher MODULE watcher.cpp)
target_link_libraries(gputap_gl_watcher PRIVATE gputap_compiled_unsanitized)
gputap_use_stacks(gputap_gl_watcher)
target_link_options(gputap_gl_watcher PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/watcher.map)

add_dependencies(gputap_command gputap_preload gputap_gl_watcher)

# Both go into other people's programs, which have no sanitizer's runtime.
foreach(library gputap_preload gputap_gl_watcher)
  target_compile_options(${library} PRIVATE -fno-sanitize=all)
  target_link_options(${library} PRIVATE -fno-sanitize=all LINKER:--as-needed LINKER:--no-undefined)
  set_target_properties(${library} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/gputap
    CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  install(TARGETS ${library} LIBRARY DESTINATION lib/gputap)
endforeach()
