gputap_add_test(sources
  SOURCES event_syntax.cpp ground_truth.cpp perf_faults.cpp perf_pmu.cpp real_kernel.cpp
  LIBS gputap::mock)
gputap_add_test(panfrost
  SOURCES panfrost.cpp panfrost_faults.cpp
  LIBS gputap::mock gputap::mali_xml gputap_test_recording)
gputap_add_test(tracefs SOURCES trace_pages.cpp tracefs.cpp LIBS gputap::mock)
