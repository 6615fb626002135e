gputap_add_test(mock
  SOURCES drivers_test.cpp habits_test.cpp kernel_test.cpp model_test.cpp property_test.cpp
    scenario_test.cpp system_calls_test.cpp tracefs_test.cpp usage_test.cpp
  LIBS gputap::mock)
