# These run in a guest, by `./dev test-kernel`, so CTest does not know them and `all` omits them.
add_custom_target(kernel-tests)

function(gputap_add_guest_test name)
  gputap_add_test_program(kernel-${name} ${ARGN})
  set_target_properties(test-kernel-${name} PROPERTIES EXCLUDE_FROM_ALL ON)
  target_include_directories(test-kernel-${name} SYSTEM PRIVATE ${PROJECT_SOURCE_DIR}/mock/module)
  target_compile_definitions(test-kernel-${name} PRIVATE
    GPUTAP_COMMAND_FOLDER="$<TARGET_FILE_DIR:gputap_command>")
  add_dependencies(test-kernel-${name} gputap_command)
  add_dependencies(kernel-tests test-kernel-${name})
endfunction()

add_subdirectory(sources)
add_subdirectory(interfaces)
