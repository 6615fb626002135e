gputap_add_test(graphics SOURCES clocks.cpp gl_passes.cpp gl_timer.cpp meters.cpp polling.cpp
  spans.cpp
  LIBS gputap_test_recording gputap::mock)

if(TARGET example-gles-frames)
  gputap_add_test_program(gl-statistics SOURCES real_statistics.cpp
    LIBS gputap_test_recording ${EGL_LIBRARY} ${GLES_LIBRARY})
  target_include_directories(test-gl-statistics PRIVATE ${PROJECT_SOURCE_DIR}/examples)
  target_include_directories(test-gl-statistics SYSTEM PRIVATE ${GLES3_INCLUDE_DIR})
  foreach(driver softpipe llvmpipe)
    gputap_add_test_command(${driver}-statistics COMMAND test-gl-statistics NEEDS test-gl-statistics)
    set_tests_properties(${driver}-statistics PROPERTIES LABELS outside TIMEOUT 300
      ENVIRONMENT "LIBGL_ALWAYS_SOFTWARE=1;GALLIUM_DRIVER=${driver}")
  endforeach()
  # The case that is left out starts a profiler of its own.
  gputap_add_test_command(recorded-statistics NEEDS test-gl-statistics gputap_command
    COMMAND gputap_command record -o statistics.gputap -- $<TARGET_FILE:test-gl-statistics>
            --test-case-exclude=nested*)
  set_tests_properties(recorded-statistics PROPERTIES LABELS outside TIMEOUT 300
    ENVIRONMENT LIBGL_ALWAYS_SOFTWARE=1)
endif()
