find_package(PkgConfig REQUIRED)
find_package(tomlplusplus 3.3 REQUIRED)
pkg_check_modules(yaml_cpp REQUIRED IMPORTED_TARGET GLOBAL yaml-cpp)

reprise_library(reprise_training_configs
  decoder_config.cc
  document.cc
  flava.cc
  frameworks.cc
  interpolation.cc
  nemo.cc
  olmo.cc
  prime.cc
  toml.cc
  training_config.cc
  yaml.cc)
target_link_libraries(reprise_training_configs
  PUBLIC reprise_frontend_config
  PRIVATE PkgConfig::yaml_cpp tomlplusplus::tomlplusplus)
