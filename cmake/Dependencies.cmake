# The programs must need only libc, so the libraries' own CMake packages, which link shared objects,
# are not wanted. All but libyaml are used as headers only.
function(gpufence_find_header variable header package)
  find_path(${variable} "${header}")
  if(NOT ${variable})
    message(FATAL_ERROR "${header} was not found. Install ${package}, or add its prefix to CMAKE_PREFIX_PATH.")
  endif()
  include_directories(SYSTEM "${${variable}}")
endfunction()

gpufence_find_header(FMT_INCLUDE_DIR fmt/format.h "fmt (libfmt-dev, fmt-devel)")
gpufence_find_header(JSON_INCLUDE_DIR nlohmann/json.hpp "nlohmann/json (nlohmann-json3-dev, json-devel)")
gpufence_find_header(TOML_INCLUDE_DIR toml++/toml.h "toml++ (libtomlplusplus-dev, tomlplusplus-devel)")
gpufence_find_header(YAML_INCLUDE_DIR yaml.h "libyaml (libyaml-dev, libyaml-devel)")
# Some distributions ship only the shared library.
find_library(YAML_LIBRARY NAMES libyaml.a yaml REQUIRED)
