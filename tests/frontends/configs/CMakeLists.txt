reprise_test(configs_test
  SOURCES document_test.cc training_config_test.cc
  LIBRARIES reprise_training_configs reprise_testing)
