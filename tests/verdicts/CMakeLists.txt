gputap_add_test(verdicts
  SOURCES evidence.cpp examples.cpp game.cpp live.cpp recorded.cpp rules.cpp scenarios.cpp
          slowdowns.cpp threads.cpp
  LIBS gputap_test_recording gputap::mock)
target_compile_definitions(test-verdicts PRIVATE GPUTAP_DATA="${PROJECT_SOURCE_DIR}/tests/data")

# These cases are skipped in the run above, for their time or because they load Mesa.
gputap_add_test_command(verdicts-outside
  COMMAND test-verdicts --no-skip --test-suite=outside NEEDS test-verdicts)
set_tests_properties(verdicts-outside PROPERTIES LABELS "outside;serial" TIMEOUT 600 RUN_SERIAL ON)
foreach(example gles-frames slow-frame)
  set(program "")
  if(TARGET example-${example})
    add_dependencies(test-verdicts example-${example})
    set(program $<TARGET_FILE:example-${example}>)
  endif()
  string(MAKE_C_IDENTIFIER "${example}_EXAMPLE" macro)
  string(TOUPPER ${macro} macro)
  target_compile_definitions(test-verdicts PRIVATE ${macro}="${program}")
endforeach()
