# Checks by other people's tools, which may fetch themselves on first use: `ctest -L outside`.
gputap_add_test(perfetto SOURCES perfetto_test.cpp LIBS gputap_test_recording gputap::mock)
set_tests_properties(perfetto PROPERTIES LABELS outside)
add_dependencies(test-perfetto gputap_command)
set(gles_example "")
if(TARGET example-gles-frames)
  add_dependencies(test-perfetto example-gles-frames)
  set(gles_example $<TARGET_FILE:example-gles-frames>)
endif()
target_compile_definitions(test-perfetto PRIVATE
  GPUTAP_COMMAND="$<TARGET_FILE:gputap_command>"
  GLES_EXAMPLE="${gles_example}"
  PERFETTO_SQL="${CMAKE_CURRENT_SOURCE_DIR}/perfetto-sql")
