gputap_add_test(mock
  SOURCES kernel_test.cpp model_test.cpp property_test.cpp scenario_test.cpp
  LIBS gputap::mock)
